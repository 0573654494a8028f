"""The way in: what a draft would do to a state. No I/O, no clock, and a seed for all chance."""

from dataclasses import replace
from functools import reduce

from embedded_agent.model.draft import Draft
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.rollout.broker import is_jumbled
from embedded_agent.scheduler.simulation import ShouldStop, Stopped
from embedded_agent.scheduler.verdict.proofs.evicting_edit import evicting_edit_has_room
from embedded_agent.scheduler.verdict.proofs.evicting_group import evicting_group_has_room
from embedded_agent.scheduler.verdict.proofs.evictions import evicted_work_has_room
from embedded_agent.scheduler.verdict.report import report, verdict_of
from embedded_agent.scheduler.verdict.runs import Trial, plan_of, trial
from embedded_agent.scheduler.verdict.sampling import MOST_RUNS, runs_like, sampled_plan

__all__ = ["Stopped", "Trial", "check", "plan", "preview", "seeds_of_verdict", "trial"]

_DEARER_PROOFS = (evicted_work_has_room, evicting_group_has_room, evicting_edit_has_room)


def preview(state: ClusterState, draft: Draft, should_stop: ShouldStop | None = None) -> Plan:
    """The final answer, with simulated runs where the verdict needs them."""
    final = check(plan(state, draft, should_stop=should_stop), draft, should_stop)
    return reduce(Plan.with_notice, draft.notices, final)


def plan(
    state: ClusterState, draft: Draft, seed: int = 0, should_stop: ShouldStop | None = None
) -> Plan:
    """One run. If it cannot speak for all, the plan is `checking` and at first `may-not-fit`."""
    found = plan_of(staging.stage(state, draft), seed, should_stop)
    if found.failures:
        found = replace(found, failing_seed=seed)
    return replace(found, verdict="may-not-fit") if found.checking else found


def check(
    first: Plan, draft: Draft, should_stop: ShouldStop | None = None, most_failures: int = MOST_RUNS
) -> Plan:
    """Settle a `checking` plan's verdict by a dearer proof, or else by many runs.

    It makes no more runs once `most_failures` have failed, which cannot change what `fits`.
    """
    if not first.checking:
        return first
    stage = staging.stage(first.state, draft)
    if _is_proved(stage, first):
        return replace(first, checking=False, verdict=verdict_of(first.failures, first.notices))
    return sampled_plan(stage, first, most_failures, should_stop)


def seeds_of_verdict(first: Trial) -> list[int]:
    """The runs that `check` would ask of this trial's stage, the likeliest to fail first.

    It is for a caller that makes many runs anyway, of a draft that leaves no canary waiting.
    """
    found = report(first.run)
    if not found.checking or _is_proved(first.run.stage, found):
        return []
    return sorted(range(runs_like(first.run)), key=is_jumbled, reverse=True)


def _is_proved(stage: staging.Stage, first: Plan) -> bool:
    return any(proof(stage, first) for proof in _DEARER_PROOFS)
