"""Which cores a task gets."""

from collections.abc import Iterable

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.resources import Resources
from embedded_agent.model.topology import Topology


def choose_each(requests: Iterable[Resources], free: CoreSet, topology: Topology) -> list[CoreSet]:
    """The cores of a group's tasks, which choose in turn."""
    chosen = []
    for request in requests:
        chosen.append(choose(request, free, topology))
        free &= ~chosen[-1]
    return chosen


def choose(request: Resources, free: CoreSet, topology: Topology) -> CoreSet:
    """As many of the requested cores as the task can have, which may be too few."""
    if request.numa.affinity == "none":
        return cpuset.lowest(free, request.cores)
    by_numa_node = sorted((own & free for own in topology.numa_cores.values()), key=int.bit_count)
    # The tightest NUMA node that is enough leaves the roomy ones to larger tasks.
    for own in by_numa_node:
        if own.bit_count() >= request.cores:
            return cpuset.lowest(own, request.cores)
    chosen = 0
    for own in reversed(by_numa_node):
        chosen |= cpuset.lowest(own, request.cores - chosen.bit_count())
        if request.numa.affinity == "require":
            break
    return chosen
