"""Evictions for what cannot be had from just anyone: ports, bandwidth, devices and cores."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from random import Random

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.resources import Port, RequestedDevice
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import devices, ports
from embedded_agent.scheduler.placement.dimensions import RESOURCES, Dimension
from embedded_agent.scheduler.placement.fit import ResourceRequest

Tiers = dict[int, list[Allocation]]  # allocations by their job's priority


class Victims:
    """Those who are evicted from one node, and those who still could be."""

    def __init__(
        self, usage: Usage, tiers: Tiers, demand: ResourceRequest, rules: Rules, rng: Random
    ) -> None:
        self.usage = usage  # without those that are chosen
        self.chosen: list[Allocation] = []
        self.by_lot = False  # others would have done as well
        self.may_repeat_a_device = False  # Nomad may give two requests the same instance
        self.forgot_devices = False  # it failed only as Nomad overlooks devices that it has freed
        self._tiers, self._demand, self._rules, self._rng = tiers, demand, rules, rng
        self._priority = {each.id: level for level, tier in tiers.items() for each in tier}

    def free_particulars(self) -> bool:
        """Whether the node then has them all. The victims are taken out of the tiers."""
        held_at_first = devices.held(self.usage)
        return (
            self._free("ports", self._for_port)
            and self._free("bandwidth", self._for_bandwidth)
            and self._free_devices(held_at_first)
            and self._free("cores", self._for_cores)
        )

    def _free(self, dimension: Dimension, pick: Callable[[], list[Allocation]]) -> bool:
        measure = self._demand.measures.get(dimension)
        while measure and operator.gt(*measure(self.usage)):
            if not (chosen := pick()):
                return False
            self._evict(chosen)
        return True

    def _evict(self, chosen: list[Allocation]) -> None:
        for each in chosen:
            self.usage = self.usage.minus(each)
            self._tiers[self._priority[each.id]].remove(each)
        self.chosen += chosen

    def _holders(self, holds: Callable[[Allocation], object]) -> list[Allocation]:
        """The holders that may be evicted, from the lowest priority, and otherwise in any order."""
        tiers = [list(filter(holds, self._tiers[level])) for level in sorted(self._tiers)]
        holders = [each for tier in tiers if tier for each in self._rng.sample(tier, len(tier))]
        self.by_lot |= len(holders) > 1
        return holders

    def _priorities(self, allocations: list[Allocation]) -> set[int]:
        return {self._priority[each.id] for each in allocations}

    def _for_port(self) -> list[Allocation]:
        port = self._demand.assign_ports(self.usage)
        assert isinstance(port, Port)
        addresses = ports.addresses(self.usage.node, port.host_network)
        spots = {(each.ip, port.value) for each in addresses}
        return self._holders(lambda each: any(held[:2] in spots for held in each.ports))[:1]

    def _for_bandwidth(self) -> list[Allocation]:
        """The victims for bandwidth: by priority, the nearest in size first, less the needless."""
        asked, mbits = self._demand.mbits, RESOURCES["bandwidth"].held

        def distance(allocation: Allocation) -> int:
            return abs(asked - allocation.mbits)

        holders = sorted(self._holders(mbits), key=lambda a: (self._priority[a.id], distance(a)))
        missing = asked - self.usage.free_mbits
        chosen = _enough(holders, mbits, missing)
        return _enough(sorted(chosen, key=distance, reverse=True), mbits, missing)

    def _free_devices(self, held_at_first: set[str]) -> bool:
        """Request by request. Nomad starts from who held what before anything was evicted."""
        rules, node = self._rules, self.usage.node
        seen_as_held = held_at_first if rules.quirks else devices.held(self.usage)
        given: set[str] = set()
        for request in self._demand.devices:
            offer = devices.offer(request, node, seen_as_held | given)
            if not offer:
                chosen = self._for_device(request, seen_as_held | given)
                self._evict(chosen)
                taken = devices.held(self.usage) | given
                offer = devices.offer(request, node, taken)
                if not (chosen and offer):
                    self.forgot_devices = bool(offer or self._for_device(request, taken))
                    return False
                # For the request that evicts, Nomad forgets what it gave to the earlier ones.
                usable = {
                    i for each in node.devices for i in devices.usable_instances(each, request)
                }
                self.may_repeat_a_device |= rules.quirks and not usable.isdisjoint(given)
                if rules.device_requests_share_evictions or not rules.quirks:
                    seen_as_held = devices.held(self.usage)
            given.update(offer.instance_ids)
        return isinstance(devices.assign(self._demand.devices, self.usage), devices.Assignment)

    def _for_device(self, request: RequestedDevice, taken: set[str]) -> list[Allocation]:
        """The holders of one model: of that whose victims' priorities add up to the least."""
        options = []
        for device in self.usage.node.devices:
            instances = set(devices.usable_instances(device, request))
            held = partial(_count_held, instances)
            chosen = _enough(self._holders(held), held, request.count - len(instances - taken))
            if chosen:  # Nomad spares any that the largest of them make needless
                largest = _enough(sorted(chosen, key=held, reverse=True), held, request.count)
                options.append(largest or chosen)
        return min(options, key=lambda chosen: sum(self._priorities(chosen)), default=[])

    def _for_cores(self) -> list[Allocation]:
        """Nomad never evicts for core IDs. Without its quirks, evict no more than it takes."""
        if self._rules.quirks:
            return []
        demand, usage = self._demand, self.usage

        def enough(gone: list[Allocation]) -> bool:
            after = reduce(Usage.minus, gone, usage)
            return demand.pin(after)[0].bit_count() >= demand.cores

        def fewest(chosen: list[Allocation]) -> list[Allocation]:
            for spared in chosen[::-1]:
                if enough(rest := [each for each in chosen if each is not spared]):
                    chosen = rest
            return chosen

        holders = self._holders(lambda each: each.cores)
        if not enough(holders):
            return []
        # Where the cores must lie together, one NUMA node may be cheaper to clear than another.
        zones = usage.node.topology.numa_cores.values() if demand.needs_one_numa_node else ()
        within = [[each for each in holders if each.cores & zone] for zone in zones]
        options = map(fewest, list(filter(enough, within)) or [holders])
        return min(options, key=lambda chosen: (max(self._priorities(chosen)), len(chosen)))


def _count_held(instances: set[str], allocation: Allocation) -> int:
    return len(instances.intersection(allocation.devices))


def _enough(
    allocations: list[Allocation], held: Callable[[Allocation], int], wanted: int
) -> list[Allocation]:
    """The first few that hold so much between them, or none if all of them do not."""
    for count, total in enumerate(accumulate(map(held, allocations)), 1):
        if total >= wanted:
            return allocations[:count]
    return []
