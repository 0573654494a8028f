"""The nodes that the cluster could do without: those that a rebalance would empty."""

from collections.abc import Collection
from operator import attrgetter
from typing import NamedTuple

from msgspec import structs

from embedded_agent.analysis.maintenance.drain_search import Batch, drains
from embedded_agent.analysis.node_sets import NODE, by_name
from embedded_agent.analysis.rebalance.improvement import Improvement
from embedded_agent.analysis.rebalance.layout import Layout
from embedded_agent.analysis.rebalance.survival import Losses, without
from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.analysis.trials import Progress, Trials, unreported
from embedded_agent.model.draft import Draft
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner
from embedded_agent.scheduler.simulation import ShouldStop

# A drain spares nothing, so neither does this.
PACKING = Terms("pack", steer=True, survive=0, include=("lone", "stateful", "batch"))
_LOSSES_TRIED = 16
_MOST_MOVES_PROVED = 1000  # the verdict on a larger drain takes too long to wait for


class NextLoss(NamedTuple):
    """The worst of the losses of one more node that were tried, the hardest first."""

    node: Node
    unplaced: int
    tried: int
    possible: int


class Spare(NamedTuple):
    nodes: tuple[Node, ...] = ()
    moves: int = 0
    evictions: int = 0
    by_draining: bool = True  # their drain is proved to fit; else it may take a steered rebalance
    next_loss: NextLoss | None = None  # once they have gone
    drainable: Batch = Batch()  # the largest set known whose drain is proved to fit

    @property
    def batch(self) -> Batch:
        return Batch(self.nodes, self.moves, self.evictions)


def spare_nodes(
    state: ClusterState,
    nodes: Collection[Node],
    known: Batch,
    should_stop: ShouldStop | None = None,
    progress: Progress = unreported,
    *,
    quick: bool = False,
) -> Spare:
    """A set of the nodes that could all go for good. It is no smaller than one `known` to."""
    layout = Layout(state, structs.replace(PACKING, quick=quick), Draft(), should_stop)
    packing = Improvement(layout, progress, among={node.id for node in nodes})
    packed = sorted((state.nodes[each] for each in packing.spare), key=by_name)
    if len(packed) <= len(known.nodes):
        plan = planner.plan(state, drains(known.nodes), should_stop=should_stop)
        return _drained(known, plan, should_stop)
    if quick:  # without asking whether a drain would do, or what one more loss would cost
        return Spare(tuple(packed), len(packing.hops), 0, False, None, known)
    if len(packing.hops) <= _MOST_MOVES_PROVED:
        progress("trying to drain the spare nodes", 0, 0)
        if proved := Trials(state, should_stop).proof(drains(packed)):
            return _drained(Batch.of(packed, proved), proved, should_stop)
    rest = without(packing.outcome, packing.spare)
    return Spare(tuple(packed), len(packing.hops), 0, False, _next_loss(rest, should_stop), known)


def _drained(batch: Batch, plan: Plan, should_stop: ShouldStop | None) -> Spare:
    if not batch.nodes:
        return Spare()
    rest = without(plan.after, [node.id for node in batch.nodes])
    return Spare(*batch, True, _next_loss(rest, should_stop), batch)


def _next_loss(state: ClusterState, should_stop: ShouldStop | None) -> NextLoss | None:
    losses = Losses(state, 1, NODE, should_stop)
    tried = [losses.of(lost) for lost in losses.hardest[:_LOSSES_TRIED]]
    if not tried:
        return None
    worst = max(tried, key=attrgetter("unplaced"))
    return NextLoss(
        state.nodes[worst.lost[0]], worst.unplaced, len(tried), losses.coverage.possible
    )
