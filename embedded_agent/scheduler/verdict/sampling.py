"""The verdict where no proof holds: many runs, each with other random choices."""

from collections import Counter
from dataclasses import dataclass, field, replace

from embedded_agent.model.notice import Notice
from embedded_agent.model.plan import GroupOutcome, Plan
from embedded_agent.scheduler.simulation import Run, ShouldStop
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.verdict.caveats import doubts
from embedded_agent.scheduler.verdict.report import verdict_of
from embedded_agent.scheduler.verdict.runs import plan_of, trial

FEWEST_RUNS, MOST_RUNS = 16, 200
# Counted in nodes looked at, and not in seconds, so that every machine gives the same answer.
_MOST_WORK = 200_000
_WORK_FOR_ACTION, _WORK_FOR_GROUP = 10, 50

Outcome = frozenset[GroupOutcome]


@dataclass
class _Sample:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    seeds: dict[Outcome, int] = field(default_factory=dict)  # the first that gave each
    failing_seeds: list[int] = field(default_factory=list)
    doubts: list[Notice] = field(default_factory=list)  # the warnings that decide


def sampled_plan(
    stage: Stage, first: Plan, most_failures: int, should_stop: ShouldStop | None
) -> Plan:
    """The plan with the most common outcome, under the verdict of all the runs."""
    sample = _sample(stage, most_failures, should_stop)
    runs, failing = sample.outcomes.total(), sample.failing_seeds
    ((commonest, _),) = sample.outcomes.most_common(1)
    if sample.seeds[commonest] == first.seed and not sample.doubts:
        shown = replace(first, verdict=verdict_of(first.failures, first.notices))
    else:
        shown = plan_of(stage, sample.seeds[commonest], should_stop)
    shown = replace(shown, checking=False, runs=runs, failed_runs=len(failing))
    if failing:
        shown = replace(shown, failing_seed=failing[0])
    elif shown.verdict == "fits" and sample.doubts:
        shown = _in_doubt(shown, sample.doubts[0])
    if 0 < len(failing) < runs:
        worst = shown if shown.failures else plan_of(stage, failing[0], should_stop)
        share = f"{len(failing)} of {runs} simulated runs fail"
        return replace(shown, verdict="may-not-fit", headline=f"{share}. Then: {worst.headline}")
    if len(sample.outcomes) > 1:
        varies = "Nomad's random choices decide the counts; this is the most common outcome."
        return shown.with_notice(Notice("counts-vary", varies))
    return shown


def runs_like(run: Run) -> int:
    """How many runs a sample has, if each is as much work as this one."""
    return max(FEWEST_RUNS, min(MOST_RUNS, _MOST_WORK // max(1, _work(run)) + 1))


def _sample(stage: Stage, most_failures: int, should_stop: ShouldStop | None) -> _Sample:
    sample, work = _Sample(), 0
    for seed in range(MOST_RUNS):
        run, groups, short = trial(stage, seed, should_stop)
        outcome = frozenset(groups)
        sample.outcomes[outcome] += 1
        if short:
            sample.failing_seeds.append(seed)
        if outcome not in sample.seeds:
            sample.seeds[outcome] = seed
            # Another outcome may touch other groups, such as other victims, with their own doubts.
            if not (sample.failing_seeds or sample.doubts):
                sample.doubts = doubts(run)
        work += _work(run)
        has_tried_enough = seed + 1 >= FEWEST_RUNS and work > _MOST_WORK
        if has_tried_enough or len(sample.failing_seeds) >= most_failures:
            break
    return sample


def _in_doubt(plan: Plan, doubt: Notice) -> Plan:
    for action in plan.actions:
        action.certain = False
    return replace(plan.with_notice(doubt), verdict="may-not-fit")


def _work(run: Run) -> int:
    placers = [placer for queue in run.queues for placer in queue.placers.values()]
    listed = sum(_WORK_FOR_GROUP + len(queue.live) for queue in run.queues)
    return sum(each.steps for each in placers) + _WORK_FOR_ACTION * len(run.world.actions) + listed
