"""What is known of each core of a node. None is for what is not."""

import difflib

from msgspec import Struct

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.model.topology import Core, CoreState, Grade, Topology

_LONGEST_NAME = 200


class CoreReading(Struct, frozen=True, gc=False):
    id: int
    owner: Allocation | None  # None if nobody holds it
    state: CoreState
    numa_node: int | None
    socket: int | None
    siblings: tuple[int, ...] | None  # the threads of its physical core, itself too
    mhz: int | None
    grade: Grade | None
    l3: int | None
    isolated: bool | None


def read_cores(state: ClusterState, node: Node) -> list[CoreReading]:
    """A core that is passing from one allocation to another is the newcomer's."""
    holders = [
        each for each in state.allocations_on(node.id) if each.cores and each.holds_resources
    ]
    holders.sort(key=lambda each: each.live)
    owners = {core_id: each for each in holders for core_id in cpuset.ids(each.cores)}
    topology = hardware_of(node).topology
    return [_reading(topology, core, owners.get(core.id)) for core in topology.cores]


def _reading(topology: Topology, core: Core, owner: Allocation | None) -> CoreReading:
    is_placed, is_scanned = topology.is_placed(core), topology.knows_siblings
    return CoreReading(
        core.id,
        owner,
        core.state,
        core.numa_node if is_placed else None,
        core.socket if is_placed else None,
        core.siblings or None,
        core.mhz or None,
        core.grade if is_scanned or topology.efficiency else None,
        core.l3,
        core.isolated if is_scanned else None,
    )


def node_named(state: ClusterState, name: str) -> Node:
    """Find a node as `ClusterState.find_node` does, but offer the nearest name however far."""
    nodes = state.nodes.values()
    if nodes and not any(name == node.name or node.id.startswith(name) for node in nodes):
        name, names = name[:_LONGEST_NAME], {node.name for node in nodes}
        (nearest,) = difflib.get_close_matches(name, names, n=1, cutoff=0)
        raise NomadtuiError(f'there is no node "{name}"; the nearest is "{nearest}"')
    return state.find_node(name)


def read_core(state: ClusterState, node: Node, core_id: int) -> CoreReading:
    topology = hardware_of(node).topology
    if not topology.cores:
        raise NomadtuiError(f"{node.name} reports no cores")
    if core_id not in topology.by_id:
        nearest, present = topology.nearest_core(core_id), cpuset.named(topology.present)
        raise NomadtuiError(
            f"{node.name} has no core {core_id}; the nearest is {nearest} (it has {present})"
        )
    return next(each for each in read_cores(state, node) if each.id == core_id)
