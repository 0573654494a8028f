"""Each family fills in a case at random. Between them they cover the scheduler's rules."""

from tests.differential.families import (
    attachments,
    changes,
    disruptions,
    history,
    mixtures,
    placement,
)

FAMILIES = tuple(
    family
    for module in (placement, changes, disruptions, history, mixtures, attachments)
    for family in module.FAMILIES
)
