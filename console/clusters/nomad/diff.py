"""The diff of Nomad's plan as lines of text, with no secret values in them."""

import re
from collections.abc import Iterator

from console.clusters.nomad.wire import Record
from embedded_agent.jobspec.concealing import Visibility
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.model.secrets import HIDDEN, SECRET_MAPS, SECRET_VALUES, shown_image
from embedded_agent.model.text import clean

LONGEST_VALUE = 60
_SIGNS = {"Added": "+", "Deleted": "-", "Edited": "~"}
# The diff spells every value as text, so only the schema tells which are numbers and switches.
_FIELDS = [field for kind in KINDS.values() for field in kind.fields.values()]
_NOT_TEXT = {each.name for each in _FIELDS if each.item not in ("string", "any")}
_NUMBER = re.compile("-?[0-9]+|true|false")


class _Field(Record, frozen=True):
    type: str
    name: str
    old: str = ""
    new: str = ""


class Diff(Record, frozen=True):
    """Of a job, a group, a task or a block."""

    type: str
    id: str = ""  # of a job
    name: str = ""
    fields: list[_Field] | None = None
    objects: "list[Diff] | None" = None
    task_groups: "list[Diff] | None" = None
    tasks: "list[Diff] | None" = None
    annotations: list[str] | None = None


def changed_lines(diff: Diff, visibility: Visibility) -> list[str]:
    return [clean(line) for line in _owner(f'job "{diff.id}"', diff, 0, visibility)]


def _owner(title: str, diff: Diff, depth: int, visibility: Visibility) -> list[str]:
    """Nomad calls some blocks edited, such as `scaling`, although no field of theirs is."""
    inside: list[str] = []
    if diff.type == "Edited":
        for place, field in _changed_fields(diff, ()):
            values = _values(field, place, visibility)
            inside.append(_line(field.type, depth + 1, f"{'.'.join(place)}: {values}"))
        for noun, children in (("group", diff.task_groups), ("task", diff.tasks)):
            for child in children or ():
                inside += _owner(f'{noun} "{child.name}"', child, depth + 1, visibility)
    if not inside and diff.type not in ("Added", "Deleted"):
        return []
    effect = f" ({', '.join(diff.annotations)})" if diff.annotations else ""
    return [_line(diff.type, depth, title + effect), *inside]


def _changed_fields(diff: Diff, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _Field]]:
    for each in diff.fields or ():
        if each.type in _SIGNS:
            yield (*path, each.name), each
    for inner in diff.objects or ():
        yield from _changed_fields(inner, (*path, inner.name))


def _values(field: _Field, place: tuple[str, ...], visibility: Visibility) -> str:
    sides = {"Added": [field.new], "Deleted": [field.old]}.get(field.type, [field.old, field.new])
    shown = [_shown(each, place, visibility) for each in sides]
    if shown[-1] is None:
        return HIDDEN
    return " → ".join(HIDDEN if each is None else _quoted(each) for each in shown)


def _shown(text: str, place: tuple[str, ...], visibility: Visibility) -> str | None:
    if place[-2:] == ("Config", "image"):
        return shown_image(text)
    names = [name.partition("[")[0] for name in place]  # an entry of a map is as in Env[KEY]
    if any(name in SECRET_MAPS or name in SECRET_VALUES for name in names):
        return None
    is_number = names[-1] in _NOT_TEXT and _NUMBER.fullmatch(text)
    return text if is_number or not text or visibility.allows(names[-1], text) else None


def _quoted(text: str) -> str:
    return f'"{text[:LONGEST_VALUE]}…"' if len(text) > LONGEST_VALUE else f'"{text}"'


def _line(kind: str, depth: int, text: str) -> str:
    return f"{_SIGNS[kind]} {'  ' * depth}{text}"
