"""The way in: what a draft would do to a state. No I/O, no clock, and a seed for all chance."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from embedded_agent.model.draft import Draft
from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import Notice
from embedded_agent.model.plan import GroupOutcome, Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run, ShouldStop, Stopped
from embedded_agent.scheduler.verdict import outcome
from embedded_agent.scheduler.verdict.evictions import evicted_work_has_room
from embedded_agent.scheduler.verdict.promotion import past_promotion, promoted_stage
from embedded_agent.scheduler.verdict.report import report, verdict_of

__all__ = ["Stopped", "Trial", "check", "plan", "preview", "trial"]

FEWEST_RUNS, MOST_RUNS = 16, 200
# Counted in nodes looked at, and not in seconds, so that every machine gives the same answer.
_WORK_FOR_CHECK = 200_000
_WORK_FOR_ACTION, _WORK_FOR_GROUP = 10, 50


class Trial(NamedTuple):
    """One of the runs that a verdict rests on. A single one that is `short` rules out `fits`."""

    run: Run
    groups: tuple[GroupOutcome, ...]
    short: dict[Queue, int]  # how many allocations each group is left short of


def preview(state: ClusterState, draft: Draft, should_stop: ShouldStop | None = None) -> Plan:
    """The final answer, with simulated runs where the verdict needs them."""
    return check(plan(state, draft, should_stop=should_stop), draft, should_stop)


def plan(
    state: ClusterState, draft: Draft, seed: int = 0, should_stop: ShouldStop | None = None
) -> Plan:
    """One run. If it cannot speak for all, the plan is `checking` and at first `may-not-fit`."""
    found = _report(staging.stage(state, draft), seed, should_stop)
    if found.failures:
        found = replace(found, failing_seed=seed)
    return replace(found, verdict="may-not-fit") if found.checking else found


def check(
    first: Plan, draft: Draft, should_stop: ShouldStop | None = None, most_failures: int = MOST_RUNS
) -> Plan:
    """Settle a `checking` plan's verdict by many runs, and show their most common outcome.

    It makes no more runs once `most_failures` have failed, which cannot change what `fits`.
    """
    if not first.checking:
        return first
    stage = staging.stage(first.state, draft)
    if evicted_work_has_room(stage, first):
        return replace(first, checking=False, verdict=verdict_of(first.failures, first.notices))
    seen: Counter[frozenset[GroupOutcome]] = Counter()
    seeds: dict[frozenset[GroupOutcome], int] = {}
    failing: list[int] = []
    work = 0
    for seed in range(MOST_RUNS):
        if len(failing) >= most_failures or (seed >= FEWEST_RUNS and work > _WORK_FOR_CHECK):
            break
        run, groups, short = trial(stage, seed, should_stop)
        seen[frozenset(groups)] += 1
        seeds.setdefault(frozenset(groups), seed)
        if short:
            failing.append(seed)
        work += _work(run)

    runs = seen.total()
    shown = _report(stage, seeds[seen.most_common(1)[0][0]], should_stop)
    shown = replace(shown, checking=False, runs=runs, failed_runs=len(failing))
    if failing:
        shown = replace(shown, failing_seed=failing[0])
    if 0 < len(failing) < runs:
        worst = shown if shown.failures else _report(stage, failing[0], should_stop)
        share = f"{len(failing)} of {runs} simulated runs fail"
        return replace(shown, verdict="may-not-fit", headline=f"{share}. Then: {worst.headline}")
    if len(seen) > 1:
        varies = "Nomad's random choices decide the counts; this is the most common outcome."
        return shown.with_notice(Notice("counts-vary", varies))
    return shown


def trial(stage: staging.Stage, seed: int, should_stop: ShouldStop | None = None) -> Trial:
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


def _trial(stage: staging.Stage, seed: int, should_stop: ShouldStop | None) -> Trial:
    run = Run(stage, seed, should_stop)
    groups = outcome.outcomes(run)
    short = {queue: unplaced for queue, unplaced, _ in outcome.shortfalls(run, groups)}
    return Trial(run, groups, short)


def _work(run: Run) -> int:
    placers = [placer for queue in run.queues for placer in queue.placers.values()]
    listed = sum(_WORK_FOR_GROUP + len(queue.live) for queue in run.queues)
    return sum(each.steps for each in placers) + _WORK_FOR_ACTION * len(run.world.actions) + listed


def _report(stage: staging.Stage, seed: int, should_stop: ShouldStop | None) -> Plan:
    found = report(Run(stage, seed, should_stop))
    if promoted := promoted_stage(stage, found.outcome):
        return past_promotion(found, report(Run(promoted, seed, should_stop)))
    return found
