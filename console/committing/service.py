"""Committing a confirmed plan on a cluster that others may be changing too."""

import random
import time

from console.clusters.protocol import Cluster, Conflict, Receipt
from console.committing.expectation import Expectation
from console.reports.job_diff import changed_fields
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.scheduler.planner import preview

ATTEMPTS = 20


class PlanChanged(NomadtuiError):
    """Nothing was written, and `plan` needs a confirmation of its own."""

    def __init__(self, plan: Plan, reasons: list[str], overtaken: bool) -> None:
        super().__init__("the cluster has changed since the plan: " + "; ".join(reasons))
        self.plan, self.reasons = plan, reasons
        self.overtaken = overtaken  # someone else has changed one of the draft's own jobs


def commit(cluster: Cluster, draft: Draft, confirmed: Plan) -> tuple[Plan, Receipt]:
    """On a conflict, plan again, and go on for as long as the plan is the one that was confirmed.

    Returns the plan that was committed. This blocks.
    """
    plan = confirmed
    for attempt in range(ATTEMPTS):
        if cluster.state is not plan.state:
            plan = preview(cluster.state, draft)
            _require_same(draft, confirmed, plan)
        try:
            return plan, cluster.commit(draft, plan)
        except Conflict:
            time.sleep(random.uniform(0, 0.01 * attempt))  # so that rivals fall out of step
    raise NomadtuiError(
        f"others changed the cluster first, {ATTEMPTS} times over; nothing was committed"
    )


def _require_same(draft: Draft, confirmed: Plan, plan: Plan) -> None:
    expected = Expectation.of(draft, confirmed)
    if reasons := expected.overtaken(plan.state):
        for each in expected.jobs:
            was, now = confirmed.state.jobs.get(each.job), plan.state.jobs.get(each.job)
            if was and now and (fields := changed_fields(was, now)):
                reasons.append(f"changed in {now.id}: {', '.join(fields)}")
        raise PlanChanged(plan, reasons, overtaken=True)
    if reasons := expected.differences(draft, plan):
        raise PlanChanged(plan, reasons, overtaken=False)
    if broken := _promises(confirmed) - _promises(plan):
        reason = f"{min(broken)[0]} no longer gets the node and cores that were certain"
        raise PlanChanged(plan, [reason], overtaken=False)


def _promises(plan: Plan) -> set[tuple[str, str, int]]:
    placed = (action.new for action in plan.actions if action.certain)
    return {(each.name, each.node_id, each.cores) for each in placed if each}
