"""What validation finds, and the small checks that its rules share."""

from collections.abc import Iterator
from typing import NamedTuple

from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.model.errors import near_miss
from embedded_agent.model.job import Spec


class Problem(NamedTuple):
    path: SpecPath  # of the field to blame
    message: str


Problems = Iterator[Problem]


def listed(owner: Spec, key: str, path: SpecPath) -> Iterator[tuple[Spec, SpecPath]]:
    """The blocks under `key`, each with its path."""
    for position, block in enumerate(owner.get(key, ())):
        yield block, (*path, key, position)


def one_of(value: str, allowed: tuple[str, ...], what: str, path: SpecPath) -> Problems:
    if value not in allowed:
        choices = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
        yield Problem(path, f'{what} must be {choices}, not "{value}"{near_miss(value, allowed)}')


def within(value: int, least: int, most: int | None, what: str, path: SpecPath) -> Problems:
    if value < least or (most is not None and value > most):
        bounds = f"at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        yield Problem(path, f"{what} must be {bounds}, not {value:,}")


def named_once(owner: Spec, key: str, what: str, path: SpecPath) -> Problems:
    seen = set()
    for block, at in listed(owner, key, path):
        if not block["Name"]:
            yield Problem(at, f"a {what} needs a name")
        elif block["Name"] in seen:
            yield Problem(at, f'there is already a {what} named "{block["Name"]}"')
        seen.add(block["Name"])
    if not seen:
        yield Problem(path, f"it needs at least one {what}")
