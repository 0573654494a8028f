"""Allocations on cores that their node no longer offers, and the changes that repair them."""

from collections.abc import Iterator

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import RepairNode
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState

_NOW = {
    "reserved": "reserved",
    "not-reservable": "outside reservable_cores",
    "outside-cpuset": "outside the cpuset",
    "offline": "offline",
}


def repairs(state: ClusterState) -> tuple[RepairNode, ...]:
    """To stage after a draft's other changes. A real Nomad has no such repair."""
    if state.rules.quirks:
        return ()
    return tuple(map(RepairNode, dict.fromkeys(node.id for node, _ in _conflicts(state))))


def conflict_warnings(state: ClusterState) -> Iterator[str]:
    for node, allocation in _conflicts(state):
        by_fate: dict[str, int] = {}
        for core_id in cpuset.ids(allocation.cores & ~node.topology.usable):
            core = node.topology.by_id.get(core_id)
            fate = _NOW[core.state] if core else "gone"
            by_fate[fate] = by_fate.get(fate, 0) | 1 << core_id
        held = " and ".join(
            f"{cpuset.named(cores)} (now {fate})" for fate, cores in by_fate.items()
        )
        yield f"Conflict: {allocation.name} holds {held}, and has to move."


def _conflicts(state: ClusterState) -> Iterator[tuple[Node, Allocation]]:
    for node in state.nodes.values():
        unusable = ~node.topology.usable
        for allocation in state.allocations_on(node.id):
            if allocation.cores & unusable and allocation.live:
                yield node, allocation
