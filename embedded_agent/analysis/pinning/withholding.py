"""Which cores a node should stop offering, so that the lowest free IDs are good ones."""

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.pinning import Problem, gpu_numa_nodes
from embedded_agent.model.topology import Topology
from embedded_agent.model.usage import Usage


def cores_to_withhold(problem: Problem, usage: Usage) -> CoreSet:
    """None if no such setting would help."""
    hardware, usable = hardware_of(usage.node).topology, usage.node.topology.usable
    if problem.kind == "shared-core":
        return _second_threads(hardware, usable)
    if problem.kind == "efficiency-cores":
        return hardware.efficiency & usable
    (allocation,) = problem.allocations
    homes = gpu_numa_nodes(usage.node, allocation.devices) or hardware.numa_cores
    free, count = usage.free_cores | allocation.cores & usable, problem.cores.bit_count()
    options = (_in_the_way(free, hardware.numa_cores.get(each, 0), count) for each in homes)
    return min(filter(None, options), key=int.bit_count, default=0)


def _second_threads(hardware: Topology, usable: CoreSet) -> CoreSet:
    """The threads to withhold so that each physical core has only one to give."""
    threads = {cpuset.of(core.siblings) & usable for core in hardware.cores}
    return sum(each & ~cpuset.lowest(each, 1) for each in threads)


def _in_the_way(free: CoreSet, home: CoreSet, count: int) -> CoreSet:
    """The free cores that would be given out before `count` cores of one NUMA node."""
    wanted = cpuset.lowest(free & home, count)
    if wanted.bit_count() < count:
        return 0
    return free & ~wanted & (1 << wanted.bit_length()) - 1
