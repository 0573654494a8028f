"""Who is evicted from a node to make room. Nomad's choice is not the smallest, so nor is ours."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from random import Random

from msgspec import Struct

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Port, RequestedDevice
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import devices, ports
from embedded_agent.scheduler.placement.dimensions import Dimension
from embedded_agent.scheduler.placement.fit import Grant, ResourceRequest

PRIORITY_GAP = 10
_CROWDING_PENALTY = 50  # for each eviction from a group beyond its migrate.max_parallel

Amounts = tuple[int, int, int]  # MHz, memory and disk


def may_evict(job: Job, priority: int, rules: Rules) -> bool:
    return job.type in rules.preempting and job.priority - priority >= PRIORITY_GAP


class Eviction(Struct, frozen=True, gc=False):
    victims: tuple[Allocation, ...]
    priorities: tuple[int, ...]
    grant: Grant
    by_lot: bool  # others would have done as well, and Nomad may take those
    may_repeat_a_device: bool = False  # Nomad may give two requests one instance, and be rejected


class Preemptor:
    def __init__(
        self,
        job: Job,
        demand: ResourceRequest,
        job_of: Callable[[Allocation], Job | None],
        rules: Rules,
        rng: Random,
    ) -> None:
        self._job, self._demand, self._job_of = job, demand, job_of
        self._rules, self._rng = rules, rng
        self.evicted: Counter[tuple[JobKey, str]] = Counter()  # in this evaluation
        self._key = job.key
        self._priorities: defaultdict[JobKey, dict[int, int]] = defaultdict(dict)  # by version
        self._may_move_at_once: dict[tuple[JobKey, int, str], int] = {}
        # Of the node that is being cleared:
        self._tiers: dict[int, list[Allocation]] = {}  # those that may still go, by priority
        self._victims: list[Allocation] = []
        self._by_lot = self._may_repeat_a_device = False
        self.forgot_devices = False  # on some node, only that kept it from making room

    def clear(self, node: Usage) -> Eviction | None:
        """For a node that lacks room: whom to evict, or None if no eviction would do."""
        self._tiers, self._victims = self._evictable(node), []
        self._by_lot = self._may_repeat_a_device = False
        if not self._tiers:
            return None
        demand, victims = self._demand, self._victims
        usage = self._free("ports", self._for_port, node)
        usage = usage and self._free("bandwidth", self._for_bandwidth, usage)
        usage = usage and self._free_devices(usage, node)
        usage = usage and self._free("cores", self._for_cores, usage)
        if not usage:
            return None
        grant = demand.grant(usage)  # so cores are chosen before their holders go for their MHz
        if not demand.fits(usage):
            rest = self._for_amounts(usage, (grant.cpu_mhz, demand.memory_mb, demand.disk_mb))
            limit = usage.node.max_allocs
            if not rest or 0 < limit <= len(usage.allocations) - len(rest):
                return None
            victims += rest
        priorities = tuple(map(self._priority, victims))
        return Eviction(tuple(victims), priorities, grant, self._by_lot, self._may_repeat_a_device)

    def _free(
        self, dimension: Dimension, pick: Callable[[Usage], list[Allocation]], usage: Usage
    ) -> Usage | None:
        """The node once it has enough of one dimension, or None if it cannot have."""
        measure = self._demand.measures.get(dimension)
        while measure and operator.gt(*measure(usage)):
            if not (chosen := pick(usage)):
                return None
            usage = self._evict(chosen, usage)
        return usage

    def _evict(self, chosen: list[Allocation], usage: Usage) -> Usage:
        for each in chosen:
            usage = usage.minus(each)
            self._tiers[self._priority(each)].remove(each)
        self._victims += chosen
        return usage

    def _evictable(self, usage: Usage) -> dict[int, list[Allocation]]:
        highest, known = self._job.priority - PRIORITY_GAP, self._priorities
        tiers = defaultdict(list)
        for each in usage.allocations:
            priority = known[each.job].get(each.job_version) or self._priority(each)
            if priority <= highest:
                tiers[priority].append(each)
        return tiers

    def _candidates(self) -> list[Allocation]:
        """From the lowest priority, and otherwise in any order."""
        tiers = [self._tiers[priority] for priority in sorted(self._tiers)]
        return [each for tier in tiers for each in self._rng.sample(tier, len(tier))]

    def _priority(self, allocation: Allocation) -> int:
        """The job's own allocations, and those of no known job, count as its equals."""
        known = self._priorities[allocation.job]
        if allocation.job_version not in known:
            job = self._job_of(allocation) if allocation.job != self._key else None
            known[allocation.job_version] = (job or self._job).priority
        return known[allocation.job_version]

    def _for_port(self, usage: Usage) -> list[Allocation]:
        port = self._demand.assign_ports(usage)
        assert isinstance(port, Port)
        spots = {(each.ip, port.value) for each in ports.addresses(usage.node, port.host_network)}
        holders = [
            each for each in self._candidates() if any(held[:2] in spots for held in each.ports)
        ]
        self._by_lot |= len(holders) > 1
        return holders[:1]

    def _for_bandwidth(self, usage: Usage) -> list[Allocation]:
        """By priority, the nearest in size first, less those that turn out not to be needed."""
        asked = self._demand.mbits

        def distance(allocation: Allocation) -> int:
            return abs(asked - allocation.mbits)

        def mbits(allocation: Allocation) -> int:
            return allocation.mbits

        holders = sorted(filter(mbits, self._candidates()), key=distance)
        self._by_lot |= len(holders) > 1
        missing = asked - usage.free_mbits
        chosen = _enough(sorted(holders, key=self._priority), mbits, missing)
        return _enough(sorted(chosen, key=distance, reverse=True), mbits, missing)

    def _free_devices(self, usage: Usage, before: Usage) -> Usage | None:
        """Request by request. Nomad goes by who held what `before` anything was evicted."""
        if not self._demand.devices:
            return usage
        rules, node = self._rules, usage.node
        taken = devices.held(before if rules.quirks else usage)
        given: set[str] = set()
        for request in self._demand.devices:
            offer = devices.offer(request, node, taken | given)
            if not offer:
                if not (chosen := self._for_device(request, node, taken | given)):
                    self.forgot_devices |= bool(
                        self._for_device(request, node, devices.held(usage) | given)
                        or devices.offer(request, node, devices.held(usage) | given)
                    )
                    return None
                usage = self._evict(chosen, usage)
                # For the request that evicts, it forgets what it gave to the earlier ones.
                usable = (devices.usable_instances(each, request) for each in node.devices)
                self._may_repeat_a_device |= rules.quirks and any(map(given.intersection, usable))
                offer = devices.offer(request, node, devices.held(usage) | given)
                if rules.device_requests_share_evictions or not rules.quirks:
                    taken = devices.held(usage)
            assert offer
            given.update(offer.instance_ids)
        is_short = isinstance(devices.assign(self._demand.devices, usage), RequestedDevice)
        return None if is_short else usage

    def _for_device(
        self, request: RequestedDevice, node: Node, taken: set[str]
    ) -> list[Allocation]:
        """The holders of one model: of that whose victims' priorities add up to the least."""
        options = []
        for device in node.devices:
            instances = set(devices.usable_instances(device, request))
            held = {
                each.id: len(instances.intersection(each.devices)) for each in self._candidates()
            }
            holders = [each for each in self._candidates() if held[each.id]]
            if chosen := _holders_to_evict(holders, held, request.count, len(instances - taken)):
                options.append(chosen)
                self._by_lot |= len(holders) > 1
        return min(options, key=lambda chosen: sum(set(map(self._priority, chosen))), default=[])

    def _for_cores(self, usage: Usage) -> list[Allocation]:
        """Nomad never evicts for core IDs. Without its quirks, evict no more than it takes."""
        if self._rules.quirks:
            return []

        def enough(gone: list[Allocation]) -> bool:
            after = reduce(Usage.minus, gone, usage)
            return self._demand.pin(after)[0].bit_count() >= self._demand.cores

        def fewest(chosen: list[Allocation]) -> list[Allocation]:
            for spared in chosen[::-1]:
                if enough(rest := [each for each in chosen if each is not spared]):
                    chosen = rest
            return chosen

        holders = [each for each in self._candidates() if each.cores]
        if not enough(holders):
            return []
        self._by_lot |= len(holders) > 1
        # Where the cores must lie together, one NUMA node may be cheaper to clear than another.
        zones = usage.node.topology.numa_cores.values() if self._demand.needs_one_numa_node else ()
        within = [[each for each in holders if each.cores & zone] for zone in zones]
        options = map(fewest, list(filter(enough, within)) or [holders])
        return min(options, key=lambda chosen: (max(map(self._priority, chosen)), len(chosen)))

    def _for_amounts(self, usage: Usage, asked: Amounts) -> list[Allocation]:
        free = usage.free_mhz, usage.free_memory_mb, usage.free_disk_mb
        has_met_its_own = self._key in self._priorities
        if has_met_its_own and self._rules.quirks:  # they count as room, so too few may go
            for each in [each for each in usage.allocations if each.job == self._key]:
                free = _plus(free, _amounts(each))
        room, needed, chosen = free, asked, list[Allocation]()
        for _, tier in sorted(self._tiers.items()):
            while tier and not (chosen and _covers(room, asked)):
                chosen.append(tier.pop(self._cheapest(needed, tier)))
                freed = _amounts(chosen[-1])
                room, needed = _plus(room, freed), _plus(needed, freed, -1)
            if chosen and _covers(room, asked):
                break
        else:
            return []
        if len(chosen) == 1:
            return chosen
        chosen.sort(key=lambda each: _distances(asked, [each]), reverse=True)
        for count, each in enumerate(chosen, 1):
            free = _plus(free, _amounts(each))
            if _covers(free, asked):
                return chosen[:count]
        return []

    def _cheapest(self, needed: Amounts, tier: list[Allocation]) -> int:
        costs = _distances(needed, tier)
        for at, each in enumerate(tier):
            if already := self.evicted.get((each.job, each.group)):
                costs[at] += self._crowding(each, already)
        least = min(costs)
        tied = [at for at, cost in enumerate(costs) if cost == least]
        self._by_lot |= len(tied) > 1
        return tied[int(self._rng.random() * len(tied))]

    def _crowding(self, allocation: Allocation, already: int) -> int:
        version = allocation.job, allocation.job_version, allocation.group
        if (allowed := self._may_move_at_once.get(version)) is None:
            job = self._job_of(allocation)
            group = job and job.group(allocation.group)
            allowed = group.migrate.max_parallel if group and group.migrate else 0
            self._may_move_at_once[version] = allowed
        return _CROWDING_PENALTY * (already + 1 - allowed) if 0 < allowed <= already else 0


def _enough(
    allocations: list[Allocation], held: Callable[[Allocation], int], wanted: int
) -> list[Allocation]:
    """The first few that hold so much between them, or none if all of them do not."""
    for count, total in enumerate(accumulate(map(held, allocations)), 1):
        if total >= wanted:
            return allocations[:count]
    return []


def _holders_to_evict(
    holders: list[Allocation], held: dict[str, int], wanted: int, free: int
) -> list[Allocation]:
    """Of those that it takes in order, Nomad spares any that the largest make needless."""

    def instances(allocation: Allocation) -> int:
        return held[allocation.id]

    chosen = _enough(holders, instances, wanted - free)
    return _enough(sorted(chosen, key=instances, reverse=True), instances, wanted) or chosen


def _amounts(allocation: Allocation) -> Amounts:
    return allocation.cpu_mhz, allocation.memory_mb, allocation.disk_mb


def _plus(first: Amounts, second: Amounts, sign: int = 1) -> Amounts:
    return first[0] + sign * second[0], first[1] + sign * second[1], first[2] + sign * second[2]


def _covers(room: Amounts, asked: Amounts) -> bool:
    return room[0] >= asked[0] and room[1] >= asked[1] and room[2] >= asked[2]


def _distances(needed: Amounts, allocations: list[Allocation]) -> list[float]:
    mhz, memory, disk = needed
    return [
        math.hypot(
            (mhz - each.cpu_mhz) / mhz if mhz > 0 else 0.0,
            (memory - each.memory_mb) / memory if memory > 0 else 0.0,
            (disk - each.disk_mb) / disk if disk > 0 else 0.0,
        )
        for each in allocations
    ]
