"""What Nomad only prefers, and a rebalance keeps to all the same: spread and affinity.

Nor does it gather all of a group's instances where one loss would take them.
"""

from collections.abc import Collection, Mapping
from itertools import chain

from embedded_agent.model.job import Spread
from embedded_agent.model.node import Node
from embedded_agent.scheduler.placement.census import Tally
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.placement.scoring import node_affinity

_ROUNDING = 1e-9


class Preferences:
    """Of one group. Each question is about an allocation that has been taken off `source`."""

    def __init__(self, placer: Placer, domains: Mapping[str, str]) -> None:
        """`domains` names, by node, what is lost together with it."""
        job, group, world = placer.job, placer.group, placer.world
        census = world.census(job.key)
        self._usage, self._live = world.usage, census.of(group.name)
        self._spreads = [
            _Spread(each, group.count, census.tally(each.attribute, group.name))
            for each in job.spreads + group.spreads
        ]
        self._affinity = node_affinity(job, group, world.rules)
        is_apart = len({domains.get(each) for each in census.roll.hosts(group.name)}) > 1
        self._domains = domains if is_apart else {}

    @property
    def has_spread(self) -> bool:
        return bool(self._spreads)

    def allow(self, source: str, target: str, lifted: Collection[str]) -> bool:
        """`lifted` are the nodes that others of the group are off too. They still count there."""
        self._count_on(lifted, 1)
        keeps_spread = self.spread_gain(source, target) >= 0
        self._count_on(lifted, -1)
        return (
            keeps_spread
            and self._keeps_affinity(source, target)
            and not self._gathers(target, lifted)
        )

    def surplus(self, node_id: str) -> float:
        """How far the group is over what its spread blocks ask for, on nodes like this one."""
        node = self._usage[node_id].node
        return sum([each.weight * each.surplus(node) for each in self._spreads])

    def spread_gain(self, source: str, target: str) -> float:
        """A figure above 0 if the move brings the group nearer to what its spreads ask for."""
        gain = self.surplus(source) - self.surplus(target)
        return gain if abs(gain) > _ROUNDING else 0

    def _count_on(self, node_ids: Collection[str], amount: int) -> None:
        for tally in {each.tally for each in self._spreads}:
            for node_id in node_ids:
                tally.add(self._usage[node_id].node, amount)

    def _keeps_affinity(self, source: str, target: str) -> bool:
        if not self._affinity:
            return True
        was, now = (self._affinity(self._usage[each]) or 0 for each in (source, target))
        return now >= was

    def _gathers(self, target: str, lifted: Collection[str]) -> bool:
        domain = self._domains.get(target)
        others = chain(lifted, (each.node_id for each in self._live.values()))
        return domain is not None and all(self._domains.get(each) == domain for each in others)


class _Spread:
    def __init__(self, spread: Spread, count: int, tally: Tally) -> None:
        self.weight, self._count, self.tally = spread.weight, count, tally
        targets = [each for each in spread.targets if each.value != "*"]
        self._wanted = {each.value: each.percent / 100 * count for each in targets}

    def surplus(self, node: Node) -> float:
        """How many too many run on the nodes that share this one's value."""
        value, counts = self.tally.value_of(node), self.tally.counts
        if value is None:
            return self._count
        if not self._wanted or value in self._wanted:
            return counts.get(value, 0) - self._wanted.get(value, 0)
        listed = sum([counts.get(each, 0) for each in self._wanted])
        return (self.tally.total - listed) - (self._count - sum(self._wanted.values()))
