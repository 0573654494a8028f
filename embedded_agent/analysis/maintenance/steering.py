"""Keeping a batch's work off the nodes that are still to be drained, so that it moves once."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from embedded_agent.analysis.maintenance.drain_search import Batch, drains
from embedded_agent.model.draft import Draft, SetEligibility
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Failure, Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner
from embedded_agent.scheduler.placement.feasibility import Feasibility
from embedded_agent.scheduler.simulation import ShouldStop


class Steering(NamedTuple):
    """It rests on one simulated run. Preview `draft` before committing it."""

    closed: tuple[Node, ...]  # ineligible for as long as the batch drains
    draft: Draft  # closes those, and drains the batch
    plan: Plan


def steering(
    state: ClusterState,
    batch: Batch,
    to_do: Collection[Node],
    should_stop: ShouldStop | None = None,
) -> Steering | None:
    """None where the other nodes lack the room, or would have to evict more to make it."""
    left = {node.id for node in to_do} - {node.id for node in batch.nodes}
    closed = [node for node in state.nodes.values() if node.id in left and node.accepts_work]
    for _ in range(2):
        if not (closed and batch.moves):
            break
        draft = _closing(closed, batch)
        plan = planner.plan(state, draft, should_stop=should_stop)
        if not plan.failures:
            evicts_more = Batch.of(batch.nodes, plan).evictions > batch.evictions
            return None if evicts_more else Steering(tuple(closed), draft, plan)
        # A group that needs such a node, as for its GPUs, need not undo the steering of the rest.
        needs = [_needs(state, each) for each in plan.failures]
        closed = [node for node in closed if not any(each.suits(node) for each in needs)]
    return None


def _needs(state: ClusterState, failure: Failure) -> Feasibility:
    job = state.jobs[failure.job]
    group = job.group(failure.group)
    assert group
    return Feasibility(job, group, state.rules, state.volumes)


def _closing(closed: Sequence[Node], batch: Batch) -> Draft:
    return Draft((*(SetEligibility(n.id, False) for n in closed), *drains(batch.nodes).changes))
