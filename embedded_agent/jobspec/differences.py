"""The next thing to change in a file, for it to read as an edit wants.

A write-back makes one such change at a time and reads the file again, so no two ever overlap.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from embedded_agent.jobspec.merging import name_of, part_at, path_of
from embedded_agent.jobspec.schema import KINDS, Field
from embedded_agent.model.draft import JobField
from embedded_agent.model.job import Spec

_PORTS = ("ReservedPorts", "DynamicPorts")


class Assignment(NamedTuple):
    block: Spec
    field: Field
    value: Any  # None unsets it
    instead_of: Field | None = None  # as when cores takes the place of cpu


class Insertion(NamedTuple):
    block: Spec
    field: Field
    value: Any  # of the whole field, which may be a list
    new: Spec
    position: int = 0  # among the blocks that the field holds now


class Removal(NamedTuple):
    block: Spec
    field: Field
    value: Any  # of the whole field
    old: Spec


class Setting(NamedTuple):
    """One entry of a map, such as a task's `env`."""

    block: Spec
    field: Field
    value: Any
    key: str


Difference = Assignment | Insertion | Removal | Setting


def next_difference(spec: Spec, target: Spec, edited: JobField) -> Difference | None:
    """The next difference in the edited field. The blocks that it names are parts of `spec`."""
    path, kind = path_of(spec, edited), "Job"
    wanted_path = path_of(target, edited)
    for depth, key in enumerate(path):
        if isinstance(key, int):
            continue
        old, new = part_at(spec, path[:depth]), part_at(target, wanted_path[:depth])
        field = KINDS[kind].fields[key]
        if key in ("CPU", "Cores"):
            return next(_processors(old, new), None)
        if field.type[0] == "{":
            value = part_at(target, wanted_path)
            return (
                None if part_at(spec, path) == value else Setting(old, field, value, str(path[-1]))
            )
        if depth == len(path) - 1 or not old.get(key):
            return next(_in_field(old, new, field), None)
        kind = field.item
    return None


def _processors(old: Spec, new: Spec) -> Iterator[Difference]:
    cpu, cores = (KINDS["Resources"].fields[key] for key in ("CPU", "Cores"))
    for gained, lost in ((cpu, cores), (cores, cpu)):
        is_swap = old[gained.name] is None and new[lost.name] is None
        if is_swap and old[lost.name] and new[gained.name]:
            yield Assignment(old, gained, new[gained.name], instead_of=lost)
    yield from _in_field(old, new, cpu)
    yield from _in_field(old, new, cores)


def _in_block(old: Spec, new: Spec, kind: str) -> Iterator[Difference]:
    if kind == "Network":  # a port that becomes static, or dynamic, keeps its block
        wanted = {port["Label"]: port for key in _PORTS for port in new[key] or ()}
        for port in (port for key in _PORTS for port in old[key] or ()):
            yield from _in_block(port, wanted.get(port["Label"], port), "Port")
    for field in KINDS[kind].fields.values():
        yield from _in_field(old, new, field)


def _in_field(block: Spec, wanted: Spec, field: Field) -> Iterator[Difference]:
    old, new = block.get(field.name), wanted.get(field.name)
    if old == new or (field.type[0] == "[" and not (old or new)):
        return
    if not field.holds_blocks:
        yield Assignment(block, field, None if new == field.zero else new)
    elif field.type[0] == "[":
        yield from _in_list(block, field, old or [], new or [])
    elif old and new:
        yield from _in_block(old, new, field.item)
    elif new:
        yield Insertion(block, field, new, new)
    elif old:
        yield Removal(block, field, None, old)


def _in_list(block: Spec, field: Field, old: list[Spec], new: list[Spec]) -> Iterator[Difference]:
    # A constraint has no name, and may be written in shorthand, so it is replaced as a whole.
    key = repr if field.item in ("Constraint", "Affinity") else name_of
    matcher = SequenceMatcher(None, list(map(key, old)), list(map(key, new)), autojunk=False)
    for verb, start, end, new_start, new_end in matcher.get_opcodes():
        if verb == "equal":
            for before, after in zip(old[start:end], new[new_start:new_end], strict=True):
                yield from _in_block(before, after, field.item)
        elif verb == "insert":
            yield Insertion(block, field, new, new[new_start], start)
        else:
            yield Removal(block, field, new or None, old[start])
