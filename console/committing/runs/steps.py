"""What a run can do to a cluster. Each change is previewed, journaled, committed and waited for."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping

from msgspec import structs

from console.clusters.protocol import Cluster, Unsupported
from console.clusters.specs import analysis_state, answer_on, preview_on
from console.clusters.writes import Rescheduled
from console.committing.review import Reviewed, review
from console.committing.runs import health, undoing
from console.committing.runs.attending import Abort, Leave, Mark, Operator, Standing
from console.committing.runs.health import DoesNotFit, Stop, Waiting
from console.committing.runs.journal import Awaited, HeldCount, RunRecord
from console.committing.runs.keeper import Keeper, patiently
from console.committing.runs.report import step_words
from console.committing.service import Commit
from console.reports.document import capped
from embedded_agent.model.draft import Draft, SetEligibility
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

LOOK_S = 0.1
HOPELESS_S = 2.0  # an evaluation still reads as blocked for a moment after room has appeared


class Overtaken(NomadtuiError):
    """Nothing was written, since the cluster moved on. The step is decided again."""


class Steps:
    def __init__(
        self,
        cluster: Cluster,
        keeper: Keeper,
        operator: Operator,
        marks: Callable[[], Mapping[str, Mark]],
    ) -> None:
        self.cluster, self.operator = cluster, operator
        self._keeper, self._marks = keeper, marks
        self._support = cluster.run_support()

    @property
    def record(self) -> RunRecord:
        return self._keeper.record

    @property
    def is_simulated(self) -> bool:
        """Nothing really runs, so a commit takes effect at once and waiting changes nothing."""
        return self._support is None

    def state(self) -> ClusterState:
        """The cluster as it is now, whole enough for the planner."""
        self._catch_up()
        return analysis_state(self.cluster)

    def save(self) -> None:
        """Journal the work's fields. Every commit does so too, before it writes."""
        self._keeper.save()
        patiently(self._keeper.share, self.show)

    def tell(self, text: str) -> None:
        self.operator.tell(text)

    def leave_as_is(self, sentence: str) -> None:
        """Tell of something that is skipped or not put back. The run's last report repeats it."""
        self._keeper.save(left=tuple(dict.fromkeys((*self.record.left, sentence))))
        self.tell(sentence)

    def show(self, activity: str) -> None:
        """Say what the run is doing. It may end here, if the operator wishes that."""
        if self.operator.wish == "abort":
            raise Abort
        if self.operator.wish == "leave":
            raise Leave
        self.operator.show(self.standing(activity))

    def should_stop(self) -> bool:
        """For the planner."""
        return self.operator.wish in ("abort", "leave")

    def standing(self, activity: str = "") -> Standing:
        return Standing.of(self.record, self._marks(), self._keeper.worked_s, activity)

    def carry_out(self, draft: Draft, *, steering: bool = False, wait: bool = True) -> Plan:
        """Commit a draft, and wait until every group that it disturbs is healthy again.

        Closed nodes, drains and counts are journaled first, and put back at the run's end. Raises
        `DoesNotFit`, with nothing written, unless it fits and keeps to every `migrate` block.
        Without `wait`, the waiting comes before the next step, or in `finish_last_step`.
        """
        reviewed = self._review(draft)
        plan = reviewed.plan
        if reviewed.risk:
            raise DoesNotFit(f"the next step was not taken, since {_why_not(reviewed)}")
        health.require_within_limits(plan)
        before = self.record
        record = undoing.with_holds(before, draft, plan.state, steering)
        self._keeper.save(record, awaited=(*record.awaited, *health.to_await(draft, plan)))
        try:
            self._commit(reviewed)
        except Overtaken:  # or the run would undo the same change, if someone else has made it
            self._keeper.save(nodes=before.nodes, counts=before.counts, awaited=before.awaited)
            raise
        if wait and not steering:
            self._await_health()
        return plan

    def close(self, node_ids: Iterable[str], *, steering: bool = False) -> None:
        """Make nodes ineligible until `reopen`. One that is so already stays so afterwards too."""
        nodes = self.cluster.state.nodes
        if open_ones := [each for each in node_ids if each in nodes and nodes[each].eligible]:
            draft = Draft(tuple(SetEligibility(each, False) for each in open_ones))
            self.carry_out(draft, steering=steering)

    def steered(self) -> list[str]:
        return [node_id for node_id, held in self.record.nodes.items() if held.steering]

    def steer(self, node_ids: Collection[str]) -> None:
        """Keep work off just these nodes. They reopen whenever the run pauses, stops or ends."""
        self.reopen(set(self.steered()).difference(node_ids))
        self.close([each for each in node_ids if each not in self.record.nodes], steering=True)

    def reopen(self, node_ids: Iterable[str]) -> None:
        """Put nodes back as they were, unless they are unsafe or someone else has changed them."""
        held = self.record.nodes
        if not (ours := sorted(each for each in node_ids if each in held)):
            return
        self._catch_up()
        self._put_back(undoing.of_nodes(self.cluster, self.record, ours))
        self._keeper.save(nodes={each: held[each] for each in held.keys() - set(ours)})

    def set_unsafe(self, node_id: str, unsafe: bool) -> None:
        """No run puts a node back in service while it is unsafe."""
        if held := self.record.nodes.get(node_id):
            nodes = self.record.nodes | {node_id: structs.replace(held, unsafe=unsafe)}
            self._keeper.save(nodes=nodes)
        self.save()

    def restore_counts(self) -> None:
        for held in reversed(self.record.counts):
            self._restore_count(held)
            self._keeper.save(counts=self.record.counts[:-1])

    def wait(self, check: Callable[[ClusterState], Waiting | None]) -> None:
        """Until `check` gives None. Raises `Stop` if it is hopeless, or the timeout passes."""
        began = hopeful_at = time.monotonic()
        while True:
            waiting, now = answer_on(self.cluster, check), time.monotonic()
            if waiting and not waiting.hopeless:
                hopeful_at = now
            is_hopeless = now - hopeful_at > HOPELESS_S or self.is_simulated
            is_overdue = 0 < self.record.timeout_s < now - began
            if not waiting or is_hopeless or is_overdue:
                self._catch_up()  # a last word is never spoken on a state that lags
                waiting = answer_on(self.cluster, check)
                if not waiting:
                    return
                if self.is_simulated or (is_hopeless and waiting.hopeless):
                    raise Stop(waiting.text)
                if is_overdue:
                    raise Stop(f"after {self.record.timeout_s:g} s of waiting, {waiting.text}")
            self.show(waiting.text)
            time.sleep(LOOK_S)

    def finish_last_step(self) -> None:
        """Wait for as much of it as was written before the run was cut short."""
        if self.record.awaited:
            state = self.state()
            awaited = tuple(self._as_written(each, state) for each in self.record.awaited)
            self._keeper.save(awaited=awaited)
            self._await_health()

    def _as_written(self, awaited: Awaited, state: ClusterState) -> Awaited:
        leaving, excused = [], list(awaited.excused)
        for each in health.members(state, (awaited.job, awaited.group)):
            if each.id in awaited.leaving:
                node = state.nodes.get(each.node_id)
                is_told = not each.live or bool(node and node.drain)
                if is_told or self.cluster.has_landed(Rescheduled(each.job, each.id)):
                    leaving.append(each.id)
            elif health.has_failed(each) and (each.replaced or each.desired != "run"):
                excused.append(each.id)  # its successor gets a chance
        return structs.replace(awaited, leaving=tuple(leaving), excused=tuple(set(excused)))

    def _await_health(self) -> None:
        if awaited := self.record.awaited:
            self.wait(lambda state: health.recovery(state, awaited))
            self._keeper.save(awaited=())

    def _restore_count(self, held: HeldCount) -> None:
        self.wait(lambda state: undoing.before_scaling_back(state, held))
        state = self.state()
        found = undoing.of_counts(state, [held])
        if found.changes and (revert := undoing.past_failed_scaling(state, held)):
            found = found._replace(changes=[revert])
        self._put_back(found)

    def _put_back(self, found: undoing.Undoing) -> None:
        """Whatever the verdict: a job that was short of room before may be so afterwards too."""
        if found.changes:
            self._commit(self._review(Draft(tuple(found.changes))))
        for sentence in found.left:
            self.leave_as_is(sentence)

    def _review(self, draft: Draft) -> Reviewed:
        self.show("previewing the next step")
        try:
            plan = preview_on(self.cluster, draft, self.should_stop)
        except Unsupported:
            raise
        except NomadtuiError as error:  # as when an allocation has ended since it was chosen
            raise Overtaken(str(error)) from None
        reviewed = review(self.cluster, draft, plan)
        if reviewed.refusal:
            raise Unsupported(reviewed.refusal)
        return reviewed

    def _commit(self, reviewed: Reviewed) -> None:
        patiently(self._keeper.share, self.show)
        commit = Commit(self.cluster, reviewed, force=True, warn=self.tell, run=self.record.id)
        try:
            receipt = commit.run()
        except Unsupported:
            raise
        except NomadtuiError as error:
            raise Overtaken(str(error)) from None
        words = step_words(receipt.done, commit.plan.state)
        if words:
            self.tell(words)
        if receipt.error:
            raise NomadtuiError(receipt.error)
        self._catch_up()
        if self.is_simulated:
            self.operator.show(self.standing(words))
            time.sleep(self.operator.dwell_s)

    def _catch_up(self) -> None:
        if self._support:
            patiently(self._support.catch_up, self.show)


def _why_not(reviewed: Reviewed) -> str:
    plan = reviewed.plan
    reasons = [
        f"{each.name or health.group_name((each.job, each.group))}: {each.reason}"
        for each in plan.failures
    ]
    reasons = reasons or [each.text for each in plan.notices if each.decides]
    reasons = reasons or list(reviewed.review.disagreements) or [plan.headline]
    return f"{reviewed.risk}: {'; '.join(capped(reasons, health.NAMED, str))}"
