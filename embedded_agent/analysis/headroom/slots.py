"""How many allocations of one group a node has room for, without placing each of them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable

from msgspec import structs

from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import devices, ports
from embedded_agent.scheduler.placement.dimensions import AMOUNTS, RESOURCES, Dimension
from embedded_agent.scheduler.placement.fit import ResourceRequest

# How many each dimension alone would allow. One that sets no bound is left out.
Bounds = dict[Dimension, int]
_AMOUNTS: tuple[Dimension, ...] = ("allocations", *(each.name for each in AMOUNTS))


class Slots:
    def __init__(self, demand: ResourceRequest, rules: Rules) -> None:
        self._demand, self._rules = demand, rules
        self._amounts = [
            (name, measure)
            for name, measure in demand.measures.items()
            if name in _AMOUNTS and (name != "cpu" or not demand.cores)
        ]
        self._has_own_port = any(each.value and not each.ignore_collision for each in demand.ports)
        self._dynamic = [each.host_network for each in demand.ports if not each.value]
        self._pinned: dict[tuple[int, CoreSet], list[int]] = {}

    def on(self, usage: Usage) -> tuple[int, Dimension]:
        """How many fit, and what runs out. Cores come before their own MHz."""
        bounds = self.bounds(usage)
        least = min(bounds.values())
        return least, next(name for name in RESOURCES if bounds.get(name) == least)

    def bounds(self, usage: Usage) -> Bounds:
        demand, bounds = self._demand, Bounds()
        for name, measure in self._amounts:
            needed, available = measure(usage)
            if needed:
                bounds[name] = max(0, available // needed)
        if demand.cores:
            totals = self._mhz_as_they_are_pinned(usage)
            bounds["cores"], by_mhz = len(totals), bisect_right(totals, usage.free_mhz)
            if by_mhz < len(totals):
                bounds["cpu"] = by_mhz
        if demand.devices:
            bounds["devices"] = _copies(
                lambda n: isinstance(devices.assign(demand.devices * n, usage), devices.Assignment)
            )
        if self._has_own_port:
            bounds["ports"] = _copies(
                lambda n: isinstance(ports.assign(demand.ports * n, usage, self._rules), tuple)
            )
        elif self._dynamic:
            bounds["ports"] = self._by_dynamic_ports(usage)
        return bounds

    def _mhz_as_they_are_pinned(self, usage: Usage) -> list[int]:
        """The running total, for as many allocations as get their cores. Speeds may differ."""
        key = id(usage.node.topology), usage.free_cores
        if key not in self._pinned:
            totals = self._pinned[key] = []
            while True:
                chosen, mhz = self._demand.pin(usage)
                if chosen.bit_count() < self._demand.cores:
                    break
                totals.append(mhz + (totals[-1] if totals else 0))
                usage = structs.replace(usage, free_cores=usage.free_cores & ~chosen)
        return self._pinned[key]

    def _by_dynamic_ports(self, usage: Usage) -> int:
        node = usage.node
        first, last = node.dynamic_ports
        held = [port for holder in usage.allocations for port in holder.ports]
        spare: dict[str, int] = {}
        wanted: Counter[tuple[str, ...]] = Counter()
        for host_network in self._dynamic:
            addresses = ports.addresses(node, host_network)
            wanted[tuple([each.ip for each in addresses])] += 1
            for address in addresses:
                taken = {port.number for port in held if port.ip == address.ip}
                taken |= node.reserved_on(address)
                spare[address.ip] = last - first + 1 - sum([first <= n <= last for n in taken])
        return min([sum([spare[ip] for ip in ips]) // count for ips, count in wanted.items()])


def _copies(can_have: Callable[[int], bool]) -> int:
    count = 0
    while can_have(count + 1):
        count += 1
    return count
