"""The way in: what a draft would do to a state. No I/O, no clock, and a seed for all chance."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from embedded_agent.model.draft import Draft
from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.plan import GroupOutcome, Plan, Verdict
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run, ShouldStop, Stopped
from embedded_agent.scheduler.verdict import outcome, proof
from embedded_agent.scheduler.verdict.caveats import caveats
from embedded_agent.scheduler.verdict.certainty import mark_certain
from embedded_agent.scheduler.verdict.room import has_ample_room
from embedded_agent.scheduler.verdict.settling import settle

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
    found = _report(Run(staging.stage(state, draft), seed, should_stop))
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
    seen: Counter[frozenset[GroupOutcome]] = Counter()
    seeds: dict[frozenset[GroupOutcome], int] = {}
    failing, work = [], 0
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
    shown = _report(Run(stage, seeds[seen.most_common(1)[0][0]], should_stop))
    shown = replace(shown, checking=False, runs=runs, failed_runs=len(failing))
    if failing:
        shown = replace(shown, failing_seed=failing[0])
    if 0 < len(failing) < runs:
        worst = shown if shown.failures else _report(Run(stage, failing[0], should_stop))
        share = f"{len(failing)} of {runs} simulated runs fail"
        return replace(shown, verdict="may-not-fit", headline=f"{share}. Then: {worst.headline}")
    if len(seen) > 1:
        varies = "Nomad's random choices decide the counts; this is the most common outcome."
        return shown.with_notice(Notice("counts-vary", varies))
    return shown


def trial(stage: staging.Stage, seed: int, should_stop: ShouldStop | None = None) -> Trial:
    """One run with no report, for `check` and for the analyses, which try many drafts."""
    run = Run(stage, seed, should_stop)
    groups = outcome.outcomes(run)
    short = {queue: unplaced for queue, unplaced, _ in outcome.shortfalls(run, groups)}
    return Trial(run, groups, short)


def _work(run: Run) -> int:
    placers = [placer for queue in run.queues for placer in queue.placers.values()]
    listed = sum(_WORK_FOR_GROUP + len(queue.live) for queue in run.queues)
    return sum(each.steps for each in placers) + _WORK_FOR_ACTION * len(run.world.actions) + listed


def _report(run: Run) -> Plan:
    groups = outcome.outcomes(run)
    failures = outcome.failures(run, groups)
    notices = caveats(run)
    undecided = any(each.decides for each in notices)
    any_order = proof.order_cannot_matter(run)
    alone = any_order and len(proof.competitors(run)) == 1
    ample = not alone and not failures and has_ample_room(run)
    if undecided or run.stage.state.partial:
        for action in run.world.actions:
            action.certain = False
    else:
        mark_certain(run, ample)
    verdict: Verdict = "does-not-fit" if failures else "may-not-fit" if undecided else "fits"
    return Plan(
        run.stage.state,
        verdict,
        outcome.headline(run.world.actions, groups, failures),
        tuple(run.world.actions),
        failures,
        texts(notices),
        groups,
        checking=run.races_a_drain or run.drains_by_lot or not (any_order or ample),
        failed_runs=int(bool(failures)),
        settle=lambda: _settle(run),
        notices=tuple(notices),
    )


def _settle(run: Run) -> ClusterState:
    """A periodic or parameterized job is previewed as one launch, but only registered."""
    stage = run.stage
    templates = {key: job for key, job in stage.jobs.items() if job.is_template and not job.stopped}
    if not templates:
        return settle(run)
    rest = {key: job for key, job in stage.jobs.items() if key not in templates}
    return settle(Run(replace(stage, jobs=rest), 0)).derive(jobs=templates.values())
