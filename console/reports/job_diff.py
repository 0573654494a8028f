"""How a staged job differs from the cluster's, as plain text that is safe to show."""

import difflib
import json
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from embedded_agent.hcl.durations import show_duration
from embedded_agent.jobspec.concealing import Visibility
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.model.diff import FieldChange, diff_jobs
from embedded_agent.model.draft import RunJob
from embedded_agent.model.job import Job
from embedded_agent.model.secrets import DIGEST_PREFIX, HIDDEN, shown_image
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean
from embedded_agent.scheduler.replacement import forces_replacement

Values = Literal["allowed", "all"]  # `model/secrets.py` says which are allowed
Sign = Literal["+", "-", "~", " "]

IMAGE = ("Config", "image")
CONTEXT_LINES = 2
MATCHED_LINES = 1000  # matching lines up is quadratic; more than this are shown as one block


class Line(NamedTuple):
    sign: Sign
    text: str


class FieldDiff(Struct, frozen=True):
    group: str
    task: str
    field: str  # as Nomad's API names it; empty if the whole group or task came or went
    sign: Sign
    forces_replacement: bool
    old: str | None = None  # None where there was none, where withheld, and with `lines`
    new: str | None = None
    lines: tuple[Line, ...] = ()  # of a value that has several
    withheld: bool = False

    @property
    def label(self) -> str:
        """Such as `db/pg Resources.Cores`."""
        if not self.field:
            return f"task {self.group}/{self.task}" if self.task else f"group {self.group}"
        owner = f"{self.group}/{self.task}" if self.task else self.group
        return f"{owner} {self.field}".lstrip()


def job_diff(run: RunJob, state: ClusterState, values: Values) -> list[FieldDiff]:
    """Empty for a job that is new to the cluster, or unchanged."""
    current = state.jobs.get(run.job.key)
    if current is None:
        return []
    visibility = None if values == "all" else Visibility(run, state)
    diffs = []
    for change in diff_jobs(current, run.job, state.salt):
        diff = _bare(change, forces_replacement(change, state.rules))
        if change.path == IMAGE:  # a snapshot hides the old one, and need not hide the new
            change = structs.replace(change, new=_image_of(run.job, change))
        diffs.append(_with_values(diff, change, visibility) if change.path else diff)
    return diffs


def changed_fields(old: Job, new: Job) -> list[str]:
    return [_bare(change, False).label for change in diff_jobs(old, new)]


def _bare(change: FieldChange, forces: bool) -> FieldDiff:
    sign: Sign = "~"
    if change.old is None:
        sign = "+"
    elif change.new is None:
        sign = "-"
    names = (change.group, change.task, ".".join(change.path))
    return FieldDiff(clean(names[0]), clean(names[1]), clean(names[2]), sign, forces)


def _image_of(job: Job, change: FieldChange) -> Any:
    group = next(each for each in job.stored["TaskGroups"] if each["Name"] == change.group)
    task = next(each for each in group["Tasks"] if each["Name"] == change.task)
    return (task.get("Config") or {}).get("image")


def _with_values(diff: FieldDiff, change: FieldChange, visibility: Visibility | None) -> FieldDiff:
    """With no `visibility`, all is shown that the state has."""
    old, new = (_shown(each, change, visibility) for each in (change.old, change.new))
    if (new or old) == HIDDEN:
        return structs.replace(diff, withheld=True)
    if "\n" in (old or "") + (new or ""):
        if old == HIDDEN:
            return structs.replace(diff, withheld=True)
        return structs.replace(diff, lines=tuple(_line_diff(old or "", new or "")))
    return structs.replace(diff, old=old and clean(old), new=new and clean(new))


def _shown(value: Any, change: FieldChange, visibility: Visibility | None) -> str | None:
    text = _text(value, change)
    if text is None:
        return None
    if DIGEST_PREFIX in text:
        return HIDDEN
    if visibility is None:
        return text
    if change.path[-2:] == IMAGE:
        image = shown_image(value)
        return json.dumps(image) if image else HIDDEN
    items = value if isinstance(value, list) else [value]
    words = [each for each in items if isinstance(each, str) and each]
    if change.secret or not all(visibility.allows(change.path[-1], each) for each in words):
        return HIDDEN
    return text


def _text(value: Any, change: FieldChange) -> str | None:
    if value is None or (isinstance(value, str) and "\n" in value):
        return value
    if isinstance(value, int) and not change.secret and change.path[-1] in _durations():
        return show_duration(value)
    return json.dumps(value, ensure_ascii=False)


@cache
def _durations() -> frozenset[str]:
    fields = (field for kind in KINDS.values() for field in kind.fields.values())
    return frozenset(field.name for field in fields if field.item == "duration")


def _line_diff(old: str, new: str) -> Iterator[Line]:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)

    def signed(sign: Sign, lines: list[str]) -> Iterator[Line]:
        return (Line(sign, clean(each.rstrip("\r\n").expandtabs(4))) for each in lines)

    for number, hunk in enumerate(_hunks(before, after)):
        if number:
            yield Line(" ", "…")
        for tag, start, end, new_start, new_end in hunk:
            if tag == "equal":
                yield from signed(" ", before[start:end])
            else:
                yield from signed("-", before[start:end])
                yield from signed("+", after[new_start:new_end])


def _hunks(before: list[str], after: list[str]) -> Iterator[list[tuple[str, int, int, int, int]]]:
    """difflib's groups of opcodes, for the stretch between the common start and end."""
    shortest = min(len(before), len(after))
    head = next((i for i in range(shortest) if before[i] != after[i]), shortest)
    tail = next((i for i in range(shortest - head) if before[~i] != after[~i]), shortest - head)
    start, cut = max(0, head - CONTEXT_LINES), max(0, tail - CONTEXT_LINES)
    old, new = before[start : len(before) - cut], after[start : len(after) - cut]
    if max(len(old), len(new)) > MATCHED_LINES:
        yield [("replace", head, len(before) - tail, head, len(after) - tail)]
        return
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        yield [(tag, a + start, b + start, c + start, d + start) for tag, a, b, c, d in group]
