"""Giving a move its target. Nomad takes none, so every other node that would do is closed."""

from collections.abc import Sequence

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Draft, RescheduleAllocation, SetEligibility
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.world import World


def stops(allocations: Sequence[Allocation]) -> Draft:
    return Draft(tuple(RescheduleAllocation(each.job, each.id) for each in allocations))


def steered(state: ClusterState, allocations: Sequence[Allocation], node_id: str) -> Draft:
    """Stops them with no other node to go to. Room that is about to be freed counts as room."""
    world, leaving = World(staging.stage(state, Draft())), {each.id for each in allocations}
    placers = []
    for key, name in dict.fromkeys((each.job, each.group) for each in allocations):
        if group := state.jobs[key].group(name):
            placers.append(Placer(world, state.jobs[key], group))
    closed = []
    for node in state.nodes.values():
        suited = [each for each in placers if node.id in each.candidates.ids]
        if suited and node.id != node_id:
            here = state.allocations_on(node.id)
            staying = [each for each in here if each.desired == "run" and each.id not in leaving]
            usage = Usage.of(node, staying, state.rules)
            if any(each.demand.fits(usage) for each in suited):
                closed.append(SetEligibility(node.id, False))
    return Draft((*closed, *stops(allocations).changes))


def arrive(state: ClusterState, draft: Draft, node_id: str) -> bool:
    """Whether all that the draft stops starts again on this node, and evicts nothing there."""
    ids = {each.alloc_id for each in draft.changes if isinstance(each, RescheduleAllocation)}
    actions = planner.plan(state, draft).actions
    arrivals = [a for a in actions if a.old and a.old.id in ids and a.new and a.node]
    evicts = any(a.kind == "evict" and a.allocation.node_id == node_id for a in actions)
    return not evicts and [each.allocation.node_id for each in arrivals] == [node_id] * len(ids)
