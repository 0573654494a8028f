"""The ways in which an allocation's own cores can be badly placed on a machine."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.hardware import hardware_of, numa_node_of
from embedded_agent.model.node import Node
from embedded_agent.model.topology import Topology

Kind = Literal["numa-split", "shared-core", "far-gpu", "efficiency-cores"]


class Problem(NamedTuple):
    kind: Kind
    node: Node
    allocations: tuple[Allocation, ...]  # two share a core; any other kind has one
    cores: CoreSet  # those at fault
    what: str  # to follow the names of the allocations


def problems_on(node: Node, allocations: Iterable[Allocation]) -> list[Problem]:
    """The pinning problems of a node's allocations. Those on their way out have none."""
    pinned = [each for each in allocations if each.cores and each.live]
    if not pinned:
        return []
    pinned.sort(key=lambda each: each.cores & -each.cores)
    topology = hardware_of(node).topology
    found = [problem for each in pinned for problem in _of_one(node, topology, each)]
    return [*found, *_shared_cores(node, topology, pinned)]


def _of_one(node: Node, topology: Topology, allocation: Allocation) -> Iterator[Problem]:
    for cores in allocation.cores_by_task:
        if is_split(topology, cores):
            parts = [
                f"{cpuset.named(cores & topology.numa_cores[each])} on NUMA {each}"
                for each in topology.numa_nodes_of(cores)
            ]
            yield Problem("numa-split", node, (allocation,), cores, f"has {' and '.join(parts)}")
    if slow := allocation.cores & topology.efficiency:
        what = f"has efficiency {cpuset.named(slow)}"
        yield Problem("efficiency-cores", node, (allocation,), slow, what)
    gpus = gpu_numa_nodes(node, allocation.devices)
    if far := far_from(topology, allocation.cores, gpus):
        where = " and ".join(map(str, topology.numa_nodes_of(allocation.cores)))
        what = f"has {cpuset.named(allocation.cores)} on NUMA {where}, and a GPU on NUMA {min(far)}"
        yield Problem("far-gpu", node, (allocation,), allocation.cores, what)


def _shared_cores(node: Node, topology: Topology, pinned: list[Allocation]) -> Iterator[Problem]:
    for position, first in enumerate(pinned):
        reach = topology.with_siblings(first.cores) & ~first.cores
        for second in pinned[position + 1 :]:
            if theirs := reach & second.cores:
                ours = first.cores & topology.with_siblings(theirs)
                what = f"have sibling threads: {cpuset.named(ours)} beside {cpuset.named(theirs)}"
                yield Problem("shared-core", node, (first, second), ours | theirs, what)


def is_split(topology: Topology, cores: CoreSet) -> bool:
    return len(topology.numa_nodes_of(cores)) > 1


def gpu_numa_nodes(node: Node, instance_ids: Collection[str]) -> frozenset[int]:
    """Where these of the node's GPUs are, as far as that is known."""
    if not instance_ids:
        return frozenset()
    topology = hardware_of(node).topology
    gpus = [each for device in node.devices if device.type == "gpu" for each in device.instances]
    places = (numa_node_of(each, topology) for each in gpus if each.id in instance_ids)
    return frozenset(each for each in places if each is not None)


def far_from(topology: Topology, cores: CoreSet, numa_nodes: Iterable[int]) -> list[int]:
    """The NUMA nodes that have none of these cores.

    One with no cores at all is left out, as no task could be nearer to it.
    """
    return [each for each in numa_nodes if not topology.numa_cores.get(each, cores) & cores]
