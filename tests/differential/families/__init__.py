"""Each family fills in a case at random. Between them they cover the scheduler's rules."""

from tests.differential.families import changes, disruptions, placement

FAMILIES = (*placement.FAMILIES, *changes.FAMILIES, *disruptions.FAMILIES)
