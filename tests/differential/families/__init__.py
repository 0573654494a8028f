"""Each family fills in a case at random. Between them they cover the scheduler's rules."""

from tests.differential.families import changes, disruptions, history, mixtures, placement

FAMILIES = tuple(
    family
    for module in (placement, changes, disruptions, history, mixtures)
    for family in module.FAMILIES
)
