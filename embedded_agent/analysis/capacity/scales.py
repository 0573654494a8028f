"""The growth that `--scale` supposes, as a draft."""

import math
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Literal, NamedTuple

from msgspec import structs

from embedded_agent.jobspec.scaling import is_autoscaled, scaled, scaling_range
from embedded_agent.model.draft import Draft, NewVersion, RunJob, ScaleGroup, job_changed_by
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.job import Job, JobKey, TaskGroup
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.backlog import is_active

EXAMPLE = "web-*=3x"
MOST_ADDED_ALLOCATIONS = 100_000
_AMOUNT = re.compile(
    r"(?P<times>[0-9]{1,9}(\.[0-9]{1,9})?) ?[x×]|\+(?P<more>[0-9]{1,9})|(?P<count>[0-9]{1,9})|max"
)


class Scale(NamedTuple):
    pattern: str
    kind: Literal["times", "more", "count", "max"]
    amount: Fraction = Fraction(0)

    def matches(self, job: Job, group: TaskGroup) -> bool:
        if self.kind == "max" and not is_autoscaled(job, group.name):
            return False
        return any(fnmatchcase(name, self.pattern) for name in _names(job, group))

    def count_of(self, job: Job, group: TaskGroup) -> int:
        match self.kind:
            case "times":
                return math.ceil(group.count * self.amount)
            case "more":
                return group.count + int(self.amount)
            case "count":
                return int(self.amount)
            case "max":
                return _maximum(job, group) or group.count


EVERY_MAXIMUM = Scale("*", "max")


class Scaled(NamedTuple):
    job: JobKey
    group: str
    before: int
    after: int


def parse_scales(texts: Sequence[str]) -> list[Scale]:
    return [_parse(text) for text in texts]


def _parse(text: str) -> Scale:
    pattern, _, amount = (each.strip() for each in text.rpartition("="))
    found = _AMOUNT.fullmatch(amount.lower())
    if not (pattern and found):
        raise NomadtuiError(
            f'--scale "{text[:80]}": expected PATTERN=AMOUNT, as in {EXAMPLE};'
            " an amount is like 3x, 1.5x, +10, 40 or max"
        )
    for kind in ("times", "more", "count"):
        if found[kind]:
            return Scale(pattern, kind, Fraction(found[kind]))
    return Scale(pattern, "max")


def with_scales(
    state: ClusterState, draft: Draft, scales: Sequence[Scale]
) -> tuple[Draft, list[Scaled]]:
    """Of the scales that match a group, the last one counts.

    With no scale and no change, every autoscaled group goes to its maximum.
    """
    jobs = list(_scalable(state, draft))
    for each in scales:
        _require_match(each, jobs)
    if not (scales or draft.changes):
        scales = [EVERY_MAXIMUM]
    changed, notices = list[Scaled](), list(draft.notices)
    for job in jobs:
        grown = job
        for group in job.groups:
            scale = next((each for each in reversed(scales) if each.matches(job, group)), None)
            if scale and (count := scale.count_of(job, group)) != group.count:
                grown = scaled(grown, ScaleGroup(job.key, group.name, count))
                changed.append(Scaled(job.key, group.name, group.count, count))
                notices += _past_maximum(job, group, count)
        if grown is not job:
            draft = draft.stage(RunJob(grown))
    added = sum(max(0, each.after - each.before) for each in changed)
    if added > MOST_ADDED_ALLOCATIONS:
        raise NomadtuiError(
            f"that would add {added:,} allocations, and the limit is {MOST_ADDED_ALLOCATIONS:,}"
        )
    return structs.replace(draft, notices=tuple(notices)), changed


def _scalable(state: ClusterState, draft: Draft) -> Iterator[Job]:
    """The draft's jobs, and those of the cluster that it leaves as they are."""
    changed = {job_changed_by(each) for each in draft.changes if isinstance(each, NewVersion)}
    running = [job for key, job in sorted(state.jobs.items()) if key not in changed]
    for job in (*(each.job for each in draft.jobs), *filter(is_active, running)):
        if not (job.on_every_node or job.stopped):
            yield job


def _names(job: Job, group: TaskGroup) -> list[str]:
    of_job = [job.id, "/".join(job.key)]
    return of_job + [f"{name}.{group.name}" for name in of_job]


def _maximum(job: Job, group: TaskGroup) -> int:
    """0 for a group with no `scaling` block."""
    return (scaling_range(job, group.name) or (0, 0))[1]


def _require_match(scale: Scale, jobs: Sequence[Job]) -> None:
    groups = [(job, group) for job in jobs for group in job.groups]
    if any(scale.matches(*each) for each in groups):
        return
    if any(scale._replace(kind="count").matches(*each) for each in groups):
        raise NomadtuiError(f'no group that "{scale.pattern}" matches has an enabled scaling block')
    hint = near_miss(scale.pattern, [job.id for job in jobs])
    raise NomadtuiError(f'"{scale.pattern}" matches no service or batch job that runs{hint}')


def _past_maximum(job: Job, group: TaskGroup, count: int) -> Iterator[Notice]:
    if 0 < (most := _maximum(job, group)) < count:
        text = f"{job.id}.{group.name}: its scaling block allows {most:,}; raise that to {count:,}."
        yield Notice("past-scaling-max", text, job.key, group.name)
