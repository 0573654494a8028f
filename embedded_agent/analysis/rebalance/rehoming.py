"""Finding nodes for lifted allocations, by turning others out where none has the room.

This is a guided ejection search. An allocation that finds no room takes the place of the lightest
ones whose leaving makes some, and weighs more from then on. So those that are hard to place settle,
and the easy ones keep moving until they find a gap.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from heapq import nsmallest
from itertools import accumulate, combinations
from random import Random

from embedded_agent.analysis.rebalance.layout import Arrangement, Layout, Mover
from embedded_agent.analysis.rebalance.sizes import Room

_NODES_COMPARED = 64  # in one step
_MOST_FOR_PAIRS = 8  # allocations on a node; with more, there are sizes enough to choose from
_WAYS_ASKED = 6  # of the scheduler, in one step
_MOST_IN_VAIN = 8  # steps in a row in which the scheduler takes none of those
_WORK_OF_ASKING = 100
_AT_HOME = 1.25  # how much more it weighs while it has not moved, as it would be one more move
_GROWTH = 1.05  # of its weight, each time that it finds no room
_CHANCE = 0.3  # how far a cost may be raised at random, which keeps the search out of circles

_Way = tuple[Room, tuple[Mover, ...]]  # the room that a node has once these have left


class Rehoming:
    """One attempt. It can be undone until the layout is changed in any other way."""

    def __init__(self, layout: Layout, node_ids: Collection[str]) -> None:
        """The earlier nodes are filled first."""
        self._layout, self._nodes = layout, node_ids
        self._before: Arrangement = {}
        self._pool: list[Mover] = []
        self._weights: dict[Mover, float] = {}
        self._ways: dict[str, list[_Way]] = {}
        self._work = 0
        self._suited: dict[Mover, list[str]] = {}

    @property
    def targets(self) -> dict[Mover, str]:
        """The new node of each mover that is now on another one."""
        pairs = self._before.items()
        return {mover: mover.node_id for mover, was in pairs if mover.node_id != was.node_id}

    def lift(self, movers: Iterable[Mover]) -> None:
        for mover in list(movers):
            self._before.setdefault(mover, mover.held)
            self._weights.setdefault(mover, mover.bulk)
            self._layout.lift(mover)
            self._pool.append(mover)

    def undo(self) -> None:
        self._layout.restore(self._before)

    def settle(self, work: int = 0, insisting: bool = False) -> bool:
        """Whether all have found a node. With no `work` to spend, nobody is turned out.

        Work is counted in sizes compared. If `insisting`, spread and affinity give way if need be.
        """
        random, in_vain = Random(len(self._before)), 0
        while self._pool:
            mover = max(self._pool, key=self._weights.__getitem__)
            if not self._place(mover, insisting):
                if self._work >= work or in_vain == _MOST_IN_VAIN:
                    return False
                ways = self._cheapest_ways(mover, random)
                self._weights[mover] *= _GROWTH
                if not any(self._displace(mover, *way) for way in ways):
                    in_vain += 1
                    continue
            in_vain = 0
            self._pool.remove(mover)
            self._ways.pop(mover.node_id, None)
        return True

    def _place(self, mover: Mover, insisting: bool) -> bool:
        layout, last_resort = self._layout, ""
        for node_id in layout.worth_asking(mover, self._nodes):
            if layout.is_welcome(mover, node_id):
                layout.put(mover, node_id)
                return True
            if insisting and not last_resort and layout.fits(mover, node_id):
                last_resort = node_id
        if last_resort:
            layout.put(mover, last_resort)
        return bool(last_resort)

    def _cheapest_ways(self, mover: Mover, random: Random) -> list[tuple[str, tuple[Mover, ...]]]:
        """Nothing is gained by turning out one of its own group."""
        layout, weights = self._layout, self._weights
        size, group, all_fit = mover.size, mover.group, layout.sizes.all_fit
        if mover not in self._suited:
            suited = layout.placer(mover.origin).candidates.ids
            self._suited[mover] = [each for each in self._nodes if each in suited]
        node_ids = self._suited[mover]
        if len(node_ids) > _NODES_COMPARED:
            node_ids = random.sample(node_ids, _NODES_COMPARED)
        found = []
        for node_id in node_ids:
            if node_id not in self._ways:
                self._ways[node_id] = list(self._ways_on(node_id))
            self._work += len(self._ways[node_id])
            for room, leaving in self._ways[node_id]:
                if (room - size) & all_fit == all_fit:
                    cost = 0.0
                    for each in leaving:
                        cost += math.inf if each.group == group else weights[each]
                    found.append((cost * (1 + _CHANCE * random.random()), node_id, leaving))
        cheapest = nsmallest(_WAYS_ASKED, found, key=lambda way: way[0])
        return [(node_id, leaving) for cost, node_id, leaving in cheapest if cost < math.inf]

    def _ways_on(self, node_id: str) -> Iterator[_Way]:
        """Ways to free room on a node.

        They are each allocation alone, each pair of a few, and more and more of the smallest.
        """
        room = self._layout.room[node_id]
        here = sorted(self._layout.on[node_id], key=lambda each: each.bulk)
        sizes = {each: self._layout.sizes.held(each.held) for each in here}
        for each in here:
            is_at_home = each.node_id == each.home
            self._weights.setdefault(each, each.bulk * (_AT_HOME if is_at_home else 1))
        for each in {mover.group: mover for mover in here}.values():
            yield room + sizes[each], (each,)
        has_pairs = len(here) <= _MOST_FOR_PAIRS
        if has_pairs:
            for first, second in combinations(here, 2):
                yield room + sizes[first] + sizes[second], (first, second)
        for count, freed in enumerate(accumulate(sizes.values()), 1):
            if count > (2 if has_pairs else 1):
                yield room + freed, tuple(here[:count])

    def _displace(self, mover: Mover, node_id: str, leaving: tuple[Mover, ...]) -> bool:
        layout = self._layout
        self._work += _WORK_OF_ASKING
        self.lift(leaving)
        if layout.is_welcome(mover, node_id):
            layout.put(mover, node_id)
            return True
        for each in leaving:
            layout.put_back(each)
            self._pool.remove(each)
        return False
