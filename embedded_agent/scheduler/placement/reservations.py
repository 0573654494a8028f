"""Nomad places nothing on a node while an allocation holds a core or port that it now reserves."""

from collections.abc import Iterable, Iterator

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.placement import ports

ReservationConflicts = dict[str, set[str]]  # by node, the IDs of those allocations


def reservation_conflicts(state: ClusterState, changed: Iterable[Node]) -> ReservationConflicts:
    if not state.rules.quirks:
        return {}
    # Only a change to a node can bring one about, so new allocations need not be looked at.
    known = state.from_nodes("reservation_conflicts", lambda: _on(state.nodes.values(), state))
    now = {node.id: node for node in changed}
    kept = {node_id: held for node_id, held in known.items() if node_id not in now}
    return kept | _on(now.values(), state)


def _on(nodes: Iterable[Node], state: ClusterState) -> ReservationConflicts:
    found: ReservationConflicts = {}
    for node in nodes:
        for each in _holders(node, state):
            if each.holds_resources:
                found.setdefault(node.id, set()).add(each.id)
    return found


def _holders(node: Node, state: ClusterState) -> Iterator[Allocation]:
    here, unusable = state.allocations_on(node.id), ~node.topology.usable
    yield from [each for each in here if each.cores and each.cores & unusable]
    for address in node.addresses:
        if node.reserved_ports or address.reserved_ports:
            reserved = node.reserved_on(address)
            for each in here:
                held = {port.number for port in each.ports if port.ip == address.ip} & reserved
                if held and held - ports.shared_by(each, state.job_of(each)):
                    yield each
