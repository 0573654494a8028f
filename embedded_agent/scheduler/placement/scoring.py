"""How well a node suits an allocation: the mean of the terms that apply, in Nomad's names."""

import math
from collections.abc import Callable, Sequence
from operator import itemgetter

from embedded_agent.model.job import Job, Spread, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Score
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import devices
from embedded_agent.scheduler.placement.census import HOST, Census, Tally
from embedded_agent.scheduler.placement.constraints import matcher
from embedded_agent.scheduler.placement.fit import ResourceRequest

Term = Callable[[Usage], float | None]  # None where it does not count towards the mean
_value = itemgetter(1)


class Scorer:
    """A new term is one more entry in `_terms`."""

    def __init__(
        self, job: Job, group: TaskGroup, demand: ResourceRequest, census: Census, rules: Rules
    ) -> None:
        self._demand, self._count = demand, max(1, group.count)
        self._packs = rules.algorithm_in(job.pool) == "binpack"
        self._on_host = {} if job.on_every_node else census.tally(HOST, group.name).counts
        terms = {
            "devices": _device_affinity(demand),
            "node-affinity": node_affinity(job, group, rules),
            "allocation-spread": _spread(job.spreads + group.spreads, group, census),
        }
        self._terms = {name: term for name, term in terms.items() if term}
        self.looks_widely = bool(self._terms.keys() - {"devices"})
        # Whether a node's score depends on nothing that runs on other nodes.
        self.is_local = self._terms.keys() <= {"devices", "node-affinity"}
        self.failed_on = ""  # the node on which the predecessor of this allocation failed

    def score(self, usage: Usage, evicted_priorities: Sequence[int] = ()) -> Score:
        demand, node = self._demand, usage.node
        mhz = demand.pin(usage)[1] if demand.cores else demand.shared_mhz
        free_mhz = (usage.free_mhz - mhz) / (usage.capacity_mhz or 1)
        free_memory = (usage.free_memory_mb - demand.memory_mb) / (usage.capacity_memory_mb or 1)
        emptiness = 10.0**free_mhz + 10.0**free_memory
        total = ((20.0 - emptiness) if self._packs else (emptiness - 2.0)) / 18.0
        if total < 0.0:
            total = 0.0
        elif total > 1.0:
            total = 1.0
        siblings = self._on_host.get(node.id)
        if not (siblings or self._terms or self.failed_on or evicted_priorities):
            return Score(total, node)

        parts = [("binpack", total)]
        if siblings:
            parts.append(("job-anti-affinity", -(siblings + 1) / self._count))
        if node.id == self.failed_on:
            parts.append(("node-reschedule-penalty", -1.0))
        for name, term in self._terms.items():
            if (value := term(usage)) is not None:
                parts.append((name, value))
        if evicted_priorities:
            parts.append(("preemption", _preemption(evicted_priorities)))
        return Score(sum(map(_value, parts)) / len(parts), node, tuple(parts))


def _preemption(priorities: Sequence[int]) -> float:
    weight = max(priorities) + sum(priorities) / max(priorities)
    return 1 / (1 + math.exp(0.0048 * (weight - 2048)))


def _device_affinity(demand: ResourceRequest) -> Term | None:
    def term(usage: Usage) -> float | None:
        assigned = devices.assign(demand.devices, usage)
        return assigned.affinity if isinstance(assigned, devices.Assignment) else None

    return term if any(request.affinities for request in demand.devices) else None


def node_affinity(job: Job, group: TaskGroup, rules: Rules) -> Term | None:
    affinities = sum((task.affinities for task in group.tasks), job.affinities + group.affinities)
    if not affinities:
        return None
    weighed = [(matcher(each, rules), each.weight) for each in affinities]
    total = sum(abs(each.weight) for each in affinities)
    unmatched = 0.0 if rules.scores_unmatched_affinities else None

    def term(usage: Usage) -> float | None:
        liked = sum([weight for matches, weight in weighed if matches(usage.node)])
        return liked / total or unmatched

    return term if total else None


def _spread(spreads: tuple[Spread, ...], group: TaskGroup, census: Census) -> Term | None:
    if not spreads:
        return None
    weights = sum(each.weight for each in spreads)
    boosts = []
    for each in spreads:
        tally = census.tally(each.attribute, group.name)
        share = each.weight / (weights or 1)
        boosts.append(
            _to_targets(each, group.count, share, tally) if each.targets else _even(tally)
        )

    def term(usage: Usage) -> float | None:
        return sum([boost(usage.node) for boost in boosts]) or None

    return term


def _even(tally: Tally) -> Callable[[Node], float]:
    counts = tally.counts
    extremes: dict[int, tuple[int, int]] = {}

    def boost(node: Node) -> float:
        value = tally.value_of(node)
        if value is None:
            return -1
        if not counts:
            return 0
        if tally.changes not in extremes:
            extremes.clear()
            extremes[tally.changes] = min(counts.values()), max(counts.values())
        fewest, most = extremes[tally.changes]
        here = counts.get(value, 0)
        if here != fewest:
            return (fewest - here) / fewest
        return -1 if fewest == most else (most - fewest) / fewest

    return boost


def _to_targets(spread: Spread, count: int, share: float, tally: Tally) -> Callable[[Node], float]:
    wanted = {each.value: each.percent / 100 * count for each in spread.targets}
    elsewhere = count - sum(wanted.values())

    def boost(node: Node) -> float:
        value = tally.value_of(node)
        if value in wanted:
            want, here = wanted[value], tally.counts.get(value, 0)
        else:
            listed = sum(tally.counts.get(each, 0) for each in wanted)
            want, here = elsewhere, tally.total - listed
        return -1 if value is None or want <= 0 else (want - here - 1) / want * share

    return boost
