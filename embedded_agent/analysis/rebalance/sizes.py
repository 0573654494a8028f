"""Arithmetic that picks out the nodes worth asking the scheduler about. It decides nothing.

A search compares millions of sizes, so all the dimensions of one are fields of a single integer.
They add and subtract together. A room has the top bit of each field set, and loses it where more is
taken than there is.
"""

from collections.abc import Collection, Iterable

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import RESOURCES, Resource

Size = int
Room = int

_FIELD_BITS = 48
_TOP_BIT = 1 << (_FIELD_BITS - 1)
_UNLIMITED = 1 << 20  # allocations, on a node that sets no limit


class Sizes:
    """Only in the dimensions that the allocations use."""

    def __init__(self, usages: Collection[Usage], allocations: Collection[Allocation]) -> None:
        limits_allocations = any(each.node.max_allocs for each in usages)
        self._rows = [
            row
            for row in RESOURCES.values()
            if any(map(row.held, allocations)) and (row.name != "allocations" or limits_allocations)
        ]
        self.all_fit = _packed([_TOP_BIT] * len(self._rows))  # the top bits
        speeds = (mhz for each in usages for mhz, _ in each.node.topology.cores_by_speed)
        self._slowest_mhz = min(speeds, default=0)
        # A dimension weighs as much as it is scarce: its share of a mean node, times its use.
        self._weights = []
        for row in self._rows:
            capacity = max(1, sum(_capacity(row, each) for each in usages))
            self._weights.append(sum(map(row.held, allocations)) * len(usages) / capacity**2)

    def room(self, usage: Usage) -> Room:
        free = [_UNLIMITED if _is_unlimited(row, usage) else row.free(usage) for row in self._rows]
        return self.all_fit + _packed(free)

    def held(self, allocation: Allocation) -> Size:
        return _packed([row.held(allocation) for row in self._rows])

    def least(self, allocation: Allocation) -> Size:
        """What it would hold on any node, at the least: cores are faster on some."""
        cores = allocation.cores.bit_count()
        if not cores:
            return self.held(allocation)
        mhz = min(allocation.cpu_mhz, cores * self._slowest_mhz)
        return _packed([mhz if row.name == "cpu" else row.held(allocation) for row in self._rows])

    def bulk(self, allocation: Allocation) -> float:
        """One figure for how hard it is to find room for the allocation."""
        pairs = zip(self._rows, self._weights, strict=True)
        return sum([row.held(allocation) * weight for row, weight in pairs])

    def capacity(self, usage: Usage) -> float:
        """The `bulk` that would fill the node."""
        pairs = zip(self._rows, self._weights, strict=True)
        return sum([row.capacity(usage) * weight for row, weight in pairs])


def _is_unlimited(row: Resource, usage: Usage) -> bool:
    return row.name == "allocations" and not usage.node.max_allocs


def _capacity(row: Resource, usage: Usage) -> int:
    return _UNLIMITED if _is_unlimited(row, usage) else row.capacity(usage)


def _packed(amounts: Iterable[int]) -> int:
    total = 0
    for amount in amounts:
        total = (total << _FIELD_BITS) + amount
    return total
