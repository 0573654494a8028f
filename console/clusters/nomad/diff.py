"""The diff of Nomad's plan as lines of text, with no secret values in them."""

from collections.abc import Iterator

from console.clusters.nomad.wire import Record
from embedded_agent.model.secrets import SECRET_MAPS, SECRET_VALUES
from embedded_agent.model.text import clean

LONGEST_VALUE = 60
_SIGNS = {"Added": "+", "Deleted": "-", "Edited": "~"}
_SECRETS = tuple(SECRET_MAPS | SECRET_VALUES)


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


def changed_lines(diff: Diff) -> list[str]:
    return [clean(line) for line in _owner(f'job "{diff.id}"', diff, 0)]


def _owner(title: str, diff: Diff, depth: int) -> list[str]:
    """Nomad calls some blocks edited, such as `scaling`, although no field of theirs is."""
    inside: list[str] = []
    if diff.type == "Edited":
        inside += _block(diff, (), depth + 1)
        for noun, children in (("group", diff.task_groups), ("task", diff.tasks)):
            for child in children or ():
                inside += _owner(f'{noun} "{child.name}"', child, depth + 1)
    if not inside and diff.type not in ("Added", "Deleted"):
        return []
    effect = f" ({', '.join(diff.annotations)})" if diff.annotations else ""
    return [_line(diff.type, depth, title + effect), *inside]


def _block(diff: Diff, path: tuple[str, ...], depth: int) -> Iterator[str]:
    for each in diff.fields or ():
        if each.type in _SIGNS:
            place = (*path, each.name)
            yield _line(each.type, depth, f"{'.'.join(place)}: {_values(each, place)}")
    for inner in diff.objects or ():
        yield from _block(inner, (*path, inner.name), depth)


def _values(field: _Field, place: tuple[str, ...]) -> str:
    # An entry of a map is named as in Env[KEY], and CanaryMeta is as free as Meta.
    if any(name.partition("[")[0].endswith(_SECRETS) for name in place):
        return "(hidden)"
    old, new = _quoted(field.old), _quoted(field.new)
    return {"Added": new, "Deleted": old}.get(field.type, f"{old} → {new}")


def _quoted(text: str) -> str:
    return f'"{text[:LONGEST_VALUE]}…"' if len(text) > LONGEST_VALUE else f'"{text}"'


def _line(kind: str, depth: int, text: str) -> str:
    return f"{_SIGNS[kind]} {'  ' * depth}{text}"
