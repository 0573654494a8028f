"""One run as a plan: its verdict, what is certain, and whether it speaks for all runs."""

from collections.abc import Sequence
from dataclasses import replace

from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.plan import Failure, Plan, Verdict
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict import outcome
from embedded_agent.scheduler.verdict.caveats import caveats
from embedded_agent.scheduler.verdict.outages import outages, with_outages
from embedded_agent.scheduler.verdict.proofs.any_order import order_cannot_matter
from embedded_agent.scheduler.verdict.proofs.certainty import mark_certain
from embedded_agent.scheduler.verdict.proofs.rivals import competitors
from embedded_agent.scheduler.verdict.proofs.room import has_ample_room
from embedded_agent.scheduler.verdict.settling import settle


def report(run: Run) -> Plan:
    groups = outcome.outcomes(run)
    failures = outcome.failures(run, groups)
    notices = [*outages(run.stage.state, groups), *caveats(run)]
    undecided = any(each.decides for each in notices)
    any_order = order_cannot_matter(run)
    # For one group alone, ample room would prove nothing more.
    alone = any_order and len(competitors(run)) == 1
    ample = not alone and not failures and has_ample_room(run)
    if undecided or run.stage.state.partial or run.stage.wakes_blocked_jobs:
        for action in run.world.actions:
            action.certain = False
    else:
        mark_certain(run, ample)
    return Plan(
        run.stage.unconfigured or run.stage.state,
        verdict_of(failures, notices),
        with_outages(outcome.headline(run.world.actions, groups, failures), notices),
        tuple(run.world.actions),
        failures,
        texts(notices),
        groups,
        checking=run.races_a_drain or run.by_lot or not (any_order or ample),
        failed_runs=int(bool(failures)),
        settle=lambda: _settle(run),
        notices=tuple(notices),
    )


def verdict_of(failures: Sequence[Failure], notices: Sequence[Notice]) -> Verdict:
    """The verdict of a run that speaks for all runs."""
    if failures:
        return "does-not-fit"
    return "may-not-fit" if any(each.decides for each in notices) else "fits"


def _settle(run: Run) -> ClusterState:
    """A periodic or parameterized job is previewed as one launch, but only registered."""
    stage = run.stage
    templates = {key: job for key, job in stage.jobs.items() if job.is_template and not job.stopped}
    if not templates:
        return settle(run)
    rest = {key: job for key, job in stage.jobs.items() if key not in templates}
    return settle(Run(replace(stage, jobs=rest), 0)).derive(jobs=templates.values())
