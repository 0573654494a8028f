"""Nomad places nothing on a node while an allocation holds a core or port that it now reserves."""

from collections.abc import Collection, Iterable

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.placement import ports

ReservationConflicts = dict[str, set[str]]  # by node, the IDs of those allocations


def reservation_conflicts(state: ClusterState, changed: Iterable[Node]) -> ReservationConflicts:
    if not state.rules.quirks:
        return {}
    suspects = dict(state.search_nodes(_on_what_is_reserved))
    nodes = {node_id: state.nodes[node_id] for node_id in suspects}
    for node in changed:
        nodes[node.id] = node
        suspects[node.id] = _on_what_is_reserved(node, state.allocations_on(node.id))
    found: ReservationConflicts = {}
    for node_id in sorted(suspects):
        node = nodes[node_id]
        for each in suspects[node_id]:
            shared = ports.shared_by(each, state.job_of(each))
            if _reserved_cores(node, each) or _reserved_ports(node, each) - shared:
                found.setdefault(node_id, set()).add(each.id)
    return found


def _on_what_is_reserved(node: Node, allocations: Collection[Allocation]) -> list[Allocation]:
    """A port among these is no conflict if its holder's job has `ignore_collision` for it."""
    suspects = [each for each in allocations if each.cores and _reserved_cores(node, each)]
    if node.reserved_ports or any(address.reserved_ports for address in node.addresses):
        suspects += [each for each in allocations if each.ports and _reserved_ports(node, each)]
    return [each for each in suspects if each.holds_resources]


def _reserved_cores(node: Node, holder: Allocation) -> CoreSet:
    return holder.cores & ~node.topology.usable


def _reserved_ports(node: Node, holder: Allocation) -> set[int]:
    return {
        port.number
        for address in node.addresses
        for port in holder.ports
        if port.ip == address.ip and port.number in node.reserved_on(address)
    }
