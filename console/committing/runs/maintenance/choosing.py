"""Choosing a batch that fits as the run will empty it: closed, surged, and then drained."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from console.committing.runs import health
from console.committing.runs.health import Waiting
from embedded_agent.analysis.maintenance.batches import next_batch, stuck_reason
from embedded_agent.analysis.maintenance.steering import steering
from embedded_agent.analysis.trials import GroupKey, doubt, judged
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Draft, DrainNode, ScaleGroup, SetEligibility
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Drain, Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import ShouldStop

_NO_ROOM = "there is no room for a second instance"


class Choice(NamedTuple):
    nodes: tuple[Node, ...]
    steered: tuple[Node, ...] = ()  # closed while the batch's work moves


def lone_instances(state: ClusterState, node_ids: Iterable[str]) -> list[Allocation]:
    """Those that are all of their service's group, which is down while they move."""
    lone = []
    for each in health.services_on(state, node_ids):
        group = health.service_group(state, (each.job, each.group))
        if group and group.count == 1 and health.is_serving(each):
            lone.append(each)
    return lone


def surge(groups: Iterable[GroupKey]) -> list[ScaleGroup]:
    """The first round: Nomad scales only one group of a job at a time."""
    return list({key: ScaleGroup(key, name, 2) for key, name in groups}.values())


def batch_work_on(state: ClusterState, node_ids: Iterable[str]) -> list[Allocation]:
    live = [each for node_id in node_ids for each in state.allocations_on(node_id) if each.live]
    return [a for a in live if a.job in state.jobs and state.jobs[a.job].runs_to_completion]


def as_drains_find_it(state: ClusterState, nodes: Iterable[Node], drain: Drain) -> ClusterState:
    """With no deadline, a node's batch work has finished by the time that its drain has."""
    running = batch_work_on(state, [node.id for node in nodes]) if drain.deadline_s == 0 else []
    if not running:
        return state
    return state.derive(allocations=[structs.replace(a, status="complete") for a in running])


def without_evictions(state: ClusterState) -> ClusterState:
    """Nomad evicts only for what fits nowhere, so what fits here evicts nothing there either."""
    preempting = tuple(each for each in state.rules.preempting if each in ("system", "sysbatch"))
    if preempting == state.rules.preempting:
        return state
    return state.with_rules(structs.replace(state.rules, preempting=preempting))


def hindrance_on(state: ClusterState, node: Node) -> Waiting | None:
    """A service on the node that can spare no allocation, and will not by waiting."""
    for each in filter(health.is_serving, health.services_on(state, [node.id])):
        found = health.hindrance(state, (each.job, each.group))
        if found and found.hopeless:
            return Waiting(f"{node.name} cannot be drained now: {found.text}", hopeless=True)
    return None


class Chooser:
    def __init__(
        self,
        state: ClusterState,
        drain: Drain,
        outages: Collection[GroupKey] | None,
        should_stop: ShouldStop | None = None,
    ) -> None:
        """Every lone instance is surged but the `outages`, and with None, none is."""
        self._state, self._drain, self._outages = state, drain, outages
        self._should_stop = should_stop

    def surged(self, node_ids: Iterable[str]) -> list[GroupKey]:
        if self._outages is None:
            return []
        groups = [(each.job, each.group) for each in lone_instances(self._state, node_ids)]
        return [each for each in dict.fromkeys(groups) if each not in self._outages]

    def choose(self, among: Sequence[Node], to_do: Collection[Node], at_most: int) -> Choice | None:
        """None if none of the nodes can be drained."""
        among, supposed = list(among), as_drains_find_it(self._state, among, self._drain)
        while found := next_batch(supposed, among, at_most, self._should_stop):
            batch, _ = found
            steered = steering(supposed, batch, to_do, self._should_stop)
            if steered and not self.obstacle(choice := Choice(batch.nodes, steered.closed)):
                return choice
            is_proved = supposed is self._state and not self.surged(n.id for n in batch.nodes)
            if is_proved or not self.obstacle(Choice(batch.nodes)):
                return Choice(batch.nodes)
            if len(batch.nodes) > 1:
                at_most = len(batch.nodes) // 2
            else:
                among.remove(batch.nodes[0])
        return None

    def why_stuck(self, node: Node) -> str:
        supposed = as_drains_find_it(self._state, [node], self._drain)
        return stuck_reason(supposed, node, self._should_stop) or self.obstacle(Choice((node,)))

    def obstacle(self, choice: Choice, surged: Sequence[GroupKey] | None = None) -> str:
        """Why the choice does not fit. Empty if it does."""
        state, to_surge = self._state, surged or self.surged(n.id for n in choice.nodes)
        closing = [SetEligibility(node.id, False) for node in (*choice.steered, *choice.nodes)]
        while scalings := surge(to_surge):
            try:
                plan = judged(state, Draft((*closing, *scalings)), self._should_stop)
            except NomadtuiError as refusal:
                return str(refusal)
            if plan.verdict != "fits":
                return f"{_NO_ROOM}: {_reason(plan)}"
            if plan.restarts:
                return "scaling it would replace its outdated allocation"
            state = plan.after
            to_surge = [each for each in to_surge if ScaleGroup(*each, 2) not in scalings]
        drains = [DrainNode(node.id, self._drain) for node in choice.nodes]
        draft = Draft((*closing[: len(choice.steered)], *drains))
        plan = judged(state, draft, self._should_stop)
        if plan.verdict == "fits":
            return ""
        return _reason(plan) if state is self._state else f"{_NO_ROOM}: {_reason(plan)}"


def _reason(plan: Plan) -> str:
    return plan.failures[0].reason if plan.failures else doubt(plan)
