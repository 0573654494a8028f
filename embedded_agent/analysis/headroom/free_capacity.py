"""What is free in each pool and datacenter, against the most that one allocation can have."""

from typing import Literal, NamedTuple, get_args

from embedded_agent.model.job import EphemeralDisk, Task, TaskGroup
from embedded_agent.model.resources import MINIMUM_CPU_MHZ, MINIMUM_MEMORY_MB, Resources
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import RESOURCES
from embedded_agent.scheduler.placement.fit import ResourceRequest
from embedded_agent.scheduler.placement.reservations import reservation_conflicts

Resource = Literal["cpu", "cores", "memory", "disk"]
_SMALLEST_DISK = EphemeralDisk(size_mb=MINIMUM_MEMORY_MB)


class Supply(NamedTuple):
    total: int
    free: int
    largest: int  # that one allocation can still have, if it asks for little else
    node: str  # where, by name


class Capacity(NamedTuple):
    pool: str
    datacenter: str
    nodes: int  # that take work; no other counts
    supplies: dict[Resource, Supply]


def capacity(state: ClusterState) -> list[Capacity]:
    places: dict[tuple[str, str], list[Usage]] = {}
    conflicts = reservation_conflicts(state, ())
    for node in state.nodes.values():
        holders = conflicts.get(node.id, ())
        usage = state.usage(node.id)
        if node.accepts_work and not (holders and any(a.id in holders for a in usage.allocations)):
            places.setdefault((node.pool, node.datacenter), []).append(usage)
    demands = _Requests(state)
    return [
        Capacity(*place, len(usages), _supplies(usages, demands))
        for place, usages in sorted(places.items())
    ]


class _Requests(dict[int, ResourceRequest]):
    """By a number of cores, the request of the smallest allocation that has so many."""

    def __init__(self, state: ClusterState) -> None:
        self._rules = state.rules

    def __missing__(self, cores: int) -> ResourceRequest:
        asked = Resources(0 if cores else MINIMUM_CPU_MHZ, cores, MINIMUM_MEMORY_MB)
        group = TaskGroup("", tasks=(Task("", resources=asked),), disk=_SMALLEST_DISK)
        demand = self[cores] = ResourceRequest(group, self._rules)
        return demand


def _supplies(usages: list[Usage], demands: _Requests) -> dict[Resource, Supply]:
    open_ones = list(filter(demands[0].fits, usages))

    def supply(name: Resource) -> Supply:
        resource = RESOURCES[name]
        total = sum(map(resource.capacity, usages))
        free = sum([max(0, resource.free(each)) for each in usages])
        if name == "cores":
            return Supply(total, free, *_most_cores(open_ones, demands))
        best = max(open_ones, key=resource.free, default=None)
        return Supply(
            total, free, resource.free(best) if best else 0, best.node.name if best else ""
        )

    return {name: supply(name) for name in get_args(Resource)}


def _most_cores(usages: list[Usage], demands: _Requests) -> tuple[int, str]:
    """A free core is of no use once shared tasks have booked its MHz."""
    most, name = 0, ""
    for usage in usages:
        while most < usage.free_cores.bit_count() and demands[most + 1].fits(usage):
            most, name = most + 1, usage.node.name
    return most, name
