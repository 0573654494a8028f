"""How a staged job differs from the cluster's, as plain text that is safe to show."""

import difflib
import json
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from console.reports.masking import MASK, looks_sensitive, masked_lines
from embedded_agent.hcl.durations import show_duration
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.model.diff import FieldChange, diff_jobs
from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.job import Job
from embedded_agent.model.secrets import DIGEST_PREFIX, redact
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean
from embedded_agent.scheduler.replacement import forces_replacement

# "names" withholds whatever may be secret, and is for reports that get passed around.
# "masked" withholds what looks secret, and is for a screen.
Values = Literal["names", "masked", "all"]
Sign = Literal["+", "-", "~", " "]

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
    return [
        _with_values(_bare(change, forces_replacement(change, state.rules)), change, values, run)
        for change in diff_jobs(current, run.job, state.salt)
    ]


def changed_fields(old: Job, new: Job) -> list[str]:
    return [_bare(change, False).label for change in diff_jobs(old, new)]


def _bare(change: FieldChange, forces: bool) -> FieldDiff:
    sign: Sign = "+" if change.old is None else "-" if change.new is None else "~"
    names = (change.group, change.task, ".".join(change.path))
    return FieldDiff(clean(names[0]), clean(names[1]), clean(names[2]), sign, forces)


def _with_values(diff: FieldDiff, change: FieldChange, values: Values, run: RunJob) -> FieldDiff:
    if not change.path:
        return diff
    old, new = (_text(each, change) for each in (change.old, change.new))
    texts = [each for each in (old, new) if each is not None]
    if any(DIGEST_PREFIX in each for each in texts) or _withheld(change, values, run.source):
        return structs.replace(diff, withheld=True)
    mask = values == "masked" and change.secret
    if any("\n" in each for each in texts):
        return structs.replace(diff, lines=tuple(_line_diff(old or "", new or "", mask)))
    if mask and any(map(looks_sensitive, texts)):
        return structs.replace(diff, withheld=True)
    return structs.replace(diff, old=old and clean(old), new=new and clean(new))


def _withheld(change: FieldChange, values: Values, source: JobSource | None) -> bool:
    sides = [change.old, change.new]
    if values == "all":
        return False
    if values == "masked":
        given = {**source.environment, **source.variables} if source else {}
        hidden = [value for name, value in given.items() if value and looks_sensitive(name)]
        return (change.secret and looks_sensitive(change.path[-1])) or any(
            value in str(side) for value in hidden for side in sides if "\n" not in str(side)
        )
    # A variable's value can end up in any string of the job.
    has_variables = source is not None and "variable" in source.text
    is_text = not all(isinstance(each, int | float | None) for each in sides)
    holds_secrets = redact({"": sides}, "") != {"": sides}
    return change.secret or holds_secrets or (has_variables and is_text)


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


def _line_diff(old: str, new: str, mask: bool) -> Iterator[Line]:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)

    def shown(lines: list[str]) -> list[str]:
        bare = [line.rstrip("\r\n").expandtabs(4) for line in lines]
        return [clean(line) for line in (masked_lines(bare) if mask else bare)]

    shown_before, shown_after = shown(before), shown(after)
    for number, hunk in enumerate(_hunks(before, after)):
        if number:
            yield Line(" ", "…")
        for tag, start, end, new_start, new_end in hunk:
            # A line that is hidden on either side stays hidden.
            old_lines, new_lines = shown_before[start:end], shown_after[new_start:new_end]
            if tag == "equal":
                pairs = zip(old_lines, new_lines, strict=True)
                yield from (Line(" ", a if MASK in a else b) for a, b in pairs)
            else:
                yield from (Line("-", each) for each in old_lines)
                yield from (Line("+", each) for each in new_lines)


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
