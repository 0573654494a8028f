"""The batches in which nodes can be drained, each back at work before the next."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple

from msgspec import Struct

from embedded_agent.analysis.maintenance.drain_search import Batch, drainable, drains
from embedded_agent.analysis.maintenance.spare_nodes import Spare, spare_nodes
from embedded_agent.analysis.maintenance.steering import steering
from embedded_agent.analysis.node_sets import by_name, kind_of
from embedded_agent.analysis.trials import Progress, Trials, doubt, judged, unreported
from embedded_agent.model.draft import CancelDrain, Draft
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner
from embedded_agent.scheduler.simulation import ShouldStop

_ORDERS_TRIED = 3
# As when a blocked job takes the room of the nodes that come back empty.
_TOO_LATE = "it can be drained now, but not after the batches"


class Stuck(NamedTuple):
    node: Node
    reason: str


class Maintenance(Struct, frozen=True):
    batches: tuple[Batch, ...]  # each fits on the cluster as the earlier ones likely leave it
    stuck: tuple[Stuck, ...] = ()  # their drain leaves work unplaced, even alone
    spare: Spare = Spare()  # all of these could go for good, together


def next_batch(
    state: ClusterState,
    to_do: Collection[Node],
    at_most: int = 0,
    should_stop: ShouldStop | None = None,
) -> tuple[Batch, Plan] | None:
    """The nodes to drain now, and the final plan of `drains(batch.nodes)`, which fits.

    None if none of the nodes can be drained. `at_most` limits the batch, unless it is 0.
    """
    return drainable(Trials(state, should_stop), _mixed(state, to_do), at_most)


def stuck_reason(state: ClusterState, node: Node, should_stop: ShouldStop | None = None) -> str:
    """Why a node cannot be drained alone. Empty if it can."""
    plan = judged(state, drains([node]), should_stop)
    if plan.verdict != "does-not-fit":
        return doubt(plan)
    first, others = plan.failures[0], len(plan.failures) - 1
    more = f" (and {others:,} more)" if others else ""
    return f"{first.job.id}.{first.group}, {first.unplaced:,} unplaced: {first.reason}{more}"


def maintenance(
    state: ClusterState,
    nodes: Collection[Node],
    at_most: int = 0,
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
    on_batch: Callable[[Sequence[Batch]], None] | None = None,
) -> Maintenance:
    """The batches, and the spare nodes."""
    best = in_batches(state, nodes, at_most, progress, should_stop, on_batch)
    progress("finding the spare nodes", 0, 0)
    able = [node for batch in best.batches for node in batch.nodes]
    spare = spare_nodes(state, able, next(iter(best.batches), Batch()), should_stop, progress)
    return Maintenance(best.batches, best.stuck, spare)


def in_batches(
    state: ClusterState,
    nodes: Collection[Node],
    at_most: int = 0,
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
    on_batch: Callable[[Sequence[Batch]], None] | None = None,
) -> Maintenance:
    """The batches are large, though not always the fewest. `on_batch` gets those found so far.

    A node that can be drained now, but not once work has moved, goes first in another attempt.
    """
    attempts: list[Maintenance] = []
    urgent: list[Node] = []
    for _ in range(_ORDERS_TRIED):
        forecast = _Forecast(state, nodes, at_most, should_stop)
        while forecast.to_do:
            progress("forming batches", len(nodes) - len(forecast.to_do), len(nodes))
            if not (forecast.advance(urgent) or forecast.advance(nodes)):
                break
            if on_batch:
                on_batch(tuple(forecast.batches))
        stuck, too_late = [], []
        for done, node in enumerate(sorted(forecast.to_do.values(), key=by_name)):
            progress("trying the other nodes alone", done, len(forecast.to_do))
            if not (reason := stuck_reason(state, node, should_stop)):
                too_late.append(node)
                reason = f"{_TOO_LATE}: {stuck_reason(forecast.state, node, should_stop)}"
            stuck.append(Stuck(node, reason))
        attempts.append(Maintenance(tuple(forecast.batches), tuple(stuck)))
        if not too_late:
            break
        urgent += too_late
    return min(attempts, key=lambda each: len(each.stuck))


class _Forecast:
    """A maintenance played through, a batch at a time."""

    def __init__(
        self,
        state: ClusterState,
        nodes: Collection[Node],
        at_most: int,
        should_stop: ShouldStop | None,
    ) -> None:
        self.state = state  # as the batches so far are likely to leave it
        self.to_do = {node.id: node for node in nodes}
        self.batches: list[Batch] = []
        self._at_most, self._should_stop = at_most, should_stop

    def advance(self, among: Collection[Node]) -> bool:
        """Drain a batch of these nodes, and put it back in service. False if none can go."""
        nodes = {node.id: node for node in among if node.id in self.to_do}
        found = next_batch(self.state, nodes.values(), self._at_most, self._should_stop)
        if not found:
            return False
        batch, plan = found
        self.batches.append(batch)
        for node in batch.nodes:
            del self.to_do[node.id]
        if self.to_do:
            self.state = self._back_in_service(batch, plan)
        return True

    def _back_in_service(self, batch: Batch, plan: Plan) -> ClusterState:
        reopened = [node for node in batch.nodes if node.eligible]  # the others stay as they were
        if steered := steering(self.state, batch, self.to_do.values(), self._should_stop):
            plan = steered.plan
            reopened += steered.closed
        back = Draft(tuple(CancelDrain(node.id) for node in reopened))
        return planner.plan(plan.after, back, should_stop=self._should_stop).after


def _mixed(state: ClusterState, nodes: Collection[Node]) -> list[Node]:
    """In an order of which any start has a like share of each kind of node, the emptiest first.

    Otherwise the kind that is hardest to drain would be left for many small batches at the end.
    """
    kinds: dict[Hashable, list[Node]] = {}
    for node in sorted(nodes, key=lambda n: (state.usage(n.id).fullness, by_name(n))):
        kinds.setdefault(kind_of(node), []).append(node)
    shares = {n.id: at / len(alike) for alike in kinds.values() for at, n in enumerate(alike)}
    return sorted((n for alike in kinds.values() for n in alike), key=lambda n: shares[n.id])
