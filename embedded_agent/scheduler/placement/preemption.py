"""Who is evicted from a node to make room. Like Nomad's, the choice is not the smallest."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from random import Random

from msgspec import Struct

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import COMPARABLE, Dimension
from embedded_agent.scheduler.placement.fit import Grant, ResourceRequest
from embedded_agent.scheduler.placement.victims import Tiers, Victims

PRIORITY_GAP = 10
_CROWDING_PENALTY = 50  # for each eviction from a group beyond its migrate.max_parallel
_FROM_ANYONE: set[Dimension] = {"allocations", *(each.name for each in COMPARABLE)}
_HELD_BY_SOME: tuple[Dimension, ...] = ("devices", "ports")

Amounts = tuple[int, int, int]  # the `COMPARABLE` ones, spelt out for speed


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
        self._needs_particulars = not demand.measures.keys() <= _FROM_ANYONE
        self._held_by_some = [demand.measures[n] for n in _HELD_BY_SOME if n in demand.measures]
        self._by_lot = False  # of the node that is being cleared
        self.forgot_devices = False  # on some node; see `Victims`

    def clear(self, usage: Usage) -> Eviction | None:
        """For a node that lacks room: whom to evict, or None if no eviction would do."""
        tiers, demand = self._evictable(usage), self._demand
        if not tiers:
            return None
        victims: list[Allocation] = []
        self._by_lot = may_repeat = False
        if self._needs_particulars:
            first = Victims(usage, tiers, demand, self._rules, self._rng)
            if not first.free_particulars():
                self.forgot_devices |= first.forgot_devices
                return None
            usage, victims = first.usage, first.chosen
            self._by_lot, may_repeat = first.by_lot, first.may_repeat_a_device
        grant = demand.grant(usage)  # so cores are chosen before their holders go for their MHz
        if not demand.fits(usage):
            asked = grant.cpu_mhz, demand.memory_mb, demand.disk_mb
            rest, limit = self._for_amounts(usage, tiers, asked), usage.node.max_allocs
            if not rest or 0 < limit <= len(usage.allocations) - len(rest):
                return None
            victims += rest
        priorities = tuple(map(self._priority, victims))
        return Eviction(tuple(victims), priorities, grant, self._by_lot, may_repeat)

    def might_clear(self, usage: Usage) -> bool:
        """False if those who cannot be evicted hold the ports or the devices that it needs."""
        if not self._held_by_some:
            return True
        holders = [each for each in usage.allocations if each.ports or each.devices]
        staying = [a for a in holders if not may_evict(self._job, self._priority(a), self._rules)]
        at_best = Usage.of(usage.node, staying, self._rules)
        return all(operator.le(*measure(at_best)) for measure in self._held_by_some)

    def _evictable(self, usage: Usage) -> Tiers:
        highest, known = self._job.priority - PRIORITY_GAP, self._priorities
        tiers = defaultdict(list)
        for each in usage.allocations:
            priority = known[each.job].get(each.job_version) or self._priority(each)
            if priority <= highest:
                tiers[priority].append(each)
        return tiers

    def _priority(self, allocation: Allocation) -> int:
        """The job's own allocations, and those of no known job, count as its equals."""
        known = self._priorities[allocation.job]
        if allocation.job_version not in known:
            job = self._job_of(allocation) if allocation.job != self._key else None
            known[allocation.job_version] = (job or self._job).priority
        return known[allocation.job_version]

    def _for_amounts(self, usage: Usage, tiers: Tiers, asked: Amounts) -> list[Allocation]:
        """By priority, the nearest to what is still needed. Then the needless are spared."""
        free = usage.free_mhz, usage.free_memory_mb, usage.free_disk_mb
        has_met_its_own = self._key in self._priorities
        if has_met_its_own and self._rules.quirks:  # they count as room, so too few may go
            for each in [each for each in usage.allocations if each.job == self._key]:
                free = _plus(free, _amounts(each))
        room, needed, chosen = free, asked, list[Allocation]()
        for _, tier in sorted(tiers.items()):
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
        if self.evicted:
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
