"""The goal `even`: restoring spreads, and then moving load from full nodes to emptier ones."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from itertools import islice

from embedded_agent.analysis.rebalance.layout import Layout, Mover
from embedded_agent.analysis.rebalance.ordering import Purpose
from embedded_agent.analysis.rebalance.search import Gain, Search
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.usage import Usage

_LEVEL_POINTS, _LEVEL_SHARE = 0.10, 0.2
_WORTH_RELIEVING = 0.2  # of the tolerance: by how much a node's load must be able to fall
_NODES_COMPARED = 32
_ROUNDING = 1e-9


def tolerance(load: float) -> float:
    """By how much another node may be emptier than one with this load, and still be level."""
    return min(_LEVEL_POINTS, _LEVEL_SHARE * load)


def is_relief(load: float, target_after: float) -> bool:
    """Whether a move leaves its target clearly below where its source was."""
    return target_after <= load - tolerance(load) / 2 + _ROUNDING


class Levelling(Search):
    """Each move lowers the fullest of the loads that it changes, so the search comes to an end."""

    def find(self) -> list[Gain]:
        self._ranking = _Ranking(self.layout)
        self._found: list[Gain] = []
        while True:
            before = len(self._found)
            self._restore_spreads()
            self._level()
            if len(self._found) == before:
                return self._found

    def _restore_spreads(self) -> None:
        layout, groups = self.layout, defaultdict[GroupKey, list[Mover]](list)
        for mover in layout.movers.values():
            if layout.preferences(mover).has_spread:
                groups[mover.group].append(mover)
        for movers in groups.values():
            while self._spread_one(movers):
                pass

    def _spread_one(self, movers: list[Mover]) -> bool:
        """Move one allocation from where its group has most to spare to where it has fewest.

        Among such nodes the emptiest is preferred.
        """
        layout, loads = self.layout, self._ranking.loads
        preferences = layout.preferences(movers[0])
        targets = sorted(
            layout.worth_asking(movers[0], self._ranking.emptiest_first()), key=preferences.surplus
        )
        surplus = {each.node_id: preferences.surplus(each.node_id) for each in movers}
        for mover in sorted(movers, key=lambda m: (-surplus[m.node_id], -loads.get(m.node_id, 1))):
            layout.lift(mover)
            for node_id in targets:
                if preferences.spread_gain(mover.node_id, node_id) <= 0:
                    break
                if layout.is_welcome(mover, node_id):
                    self._put(mover, node_id, "spread")
                    return True
            layout.put_back(mover)
        return False

    def _level(self) -> None:
        ranking = self._ranking
        fullest = [(-load, ranking.places[n], n) for n, load in ranking.loads.items()]
        heapify(fullest)
        while fullest:
            load, _, source = heappop(fullest)
            if -load == ranking.loads[source] and (best := self._best_move(source)):
                self.layout.lift(best[0])
                self._put(*best, "load")
                for each in (source, best[1]):
                    heappush(fullest, (-ranking.loads[each], ranking.places[each], each))

    def _best_move(self, source: str) -> tuple[Mover, str] | None:
        """The move off `source` after which the fuller of the two nodes is emptiest."""
        layout, load = self.layout, self._ranking.loads[source]
        usage, groups = layout.usage(source), defaultdict[GroupKey, list[Mover]](list)
        for mover in layout.on[source]:
            groups[mover.group].append(mover)
        left = {key: _load(usage, alike[0], -1) for key, alike in groups.items()}
        best, lowest, can_leave = None, load, 0.0
        needed = _WORTH_RELIEVING * tolerance(load)
        for key in sorted(groups, key=lambda each: (left[each], each)):
            if left[key] >= lowest and can_leave >= needed:
                break
            mover = groups[key][-1]
            if found := self._best_target(mover, load):
                can_leave += (load - left[key]) * len(groups[key])
                if (higher := max(found[0], left[key])) < lowest:
                    best, lowest = (mover, found[1]), higher
        return best if can_leave >= needed else None

    def _best_target(self, mover: Mover, load: float) -> tuple[float, str] | None:
        """The best node for the mover, as that node's load afterwards and its ID."""
        layout, ranking = self.layout, self._ranking
        emptier = layout.worth_asking(mover, ranking.below(load - tolerance(load) - _ROUNDING))
        siblings = layout.siblings(mover)
        while batch := list(islice(emptier, _NODES_COMPARED)):
            after = {each: _load(layout.usage(each), mover, 1) for each in batch}
            reliefs = [each for each in batch if is_relief(load, after[each])]
            if not reliefs:
                break
            reliefs.sort(key=lambda each: (after[each], siblings.get(each, 0)))
            layout.lift(mover)
            target = next((each for each in reliefs if layout.is_welcome(mover, each)), None)
            layout.put_back(mover)
            if target:
                return after[target], target
        return None

    def _put(self, mover: Mover, node_id: str, purpose: Purpose) -> None:
        source = mover.node_id
        self.layout.put(mover, node_id)
        self._ranking.update(source, node_id)
        self._found.append(Gain.of({mover: node_id}, purpose))
        self.progress(f"levelling: {len(self._found):,} moves so far", 0, 0)


def _load(usage: Usage, mover: Mover, sign: int) -> float:
    """`Usage.fullness` with the allocation added, or taken away."""
    free_mhz = usage.free_mhz - sign * mover.held.cpu_mhz
    free_memory = usage.free_memory_mb - sign * mover.held.memory_mb
    shares = free_mhz / max(1, usage.capacity_mhz), free_memory / max(1, usage.capacity_memory_mb)
    return 1 - min(shares)


class _Ranking:
    """The nodes that take work, by their load."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.places = {node_id: place for place, node_id in enumerate(layout.open)}
        self.loads = {each: layout.usage(each).fullness for each in layout.open}
        self._sorted = sorted(map(self._entry, layout.open))

    def emptiest_first(self) -> Iterator[str]:
        return (node_id for _, _, node_id in self._sorted)

    def below(self, load: float) -> Iterator[str]:
        return islice(self.emptiest_first(), bisect_left(self._sorted, (load,)))

    def update(self, *node_ids: str) -> None:
        for each in filter(self.loads.__contains__, node_ids):
            del self._sorted[bisect_left(self._sorted, self._entry(each))]
            self.loads[each] = self._layout.usage(each).fullness
            insort(self._sorted, self._entry(each))

    def _entry(self, node_id: str) -> tuple[float, int, str]:
        return self.loads[node_id], self.places[node_id], node_id
