"""One run of a stage to the end of its rollouts: as a bare trial, or as a plan."""

from dataclasses import replace
from typing import NamedTuple

from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import GroupOutcome, Plan
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run, ShouldStop
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.verdict import outcome
from embedded_agent.scheduler.verdict.promotion import past_promotion, promoted_stage
from embedded_agent.scheduler.verdict.report import report


class Trial(NamedTuple):
    """One of the runs that a verdict rests on. A single one that is `short` rules out `fits`."""

    run: Run
    groups: tuple[GroupOutcome, ...]
    short: dict[Queue, int]  # how many allocations each group is left short of


def plan_of(stage: Stage, seed: int, should_stop: ShouldStop | None) -> Plan:
    found = replace(report(Run(stage, seed, should_stop)), seed=seed)
    if promoted := promoted_stage(stage, found.outcome):
        return past_promotion(found, report(Run(promoted, seed, should_stop)))
    return found


def trial(stage: Stage, seed: int, should_stop: ShouldStop | None = None) -> Trial:
    """One run with no report, for `check` and for the analyses, which try many drafts.

    If more groups fall short once its canaries are promoted, `run` and `short` are those past the
    promotion. `groups` are always those of the plan's outcome.
    """
    first = _trial(stage, seed, should_stop)
    if promoted := promoted_stage(stage, first.groups):
        later = _trial(promoted, seed, should_stop)
        if _short_groups(later) - _short_groups(first):
            return later._replace(groups=first.groups)
    return first


def _short_groups(found: Trial) -> set[tuple[JobKey, str]]:
    return {(queue.key, queue.group.name) for queue in found.short}


def _trial(stage: Stage, seed: int, should_stop: ShouldStop | None) -> Trial:
    run = Run(stage, seed, should_stop)
    groups = outcome.outcomes(run)
    short = {queue: unplaced for queue, unplaced, _ in outcome.shortfalls(run, groups)}
    return Trial(run, groups, short)
