"""Searching again and again, each time on the last outcome, until no search finds anything.

That is why a rebalance proposes nothing on its own result: it has been tried there already.
"""

from collections.abc import Callable, Collection
from functools import partial

from msgspec import structs

from embedded_agent.analysis.rebalance.layout import Layout
from embedded_agent.analysis.rebalance.levelling import Levelling
from embedded_agent.analysis.rebalance.making_room import MakingRoom
from embedded_agent.analysis.rebalance.misplaced import Misplaced
from embedded_agent.analysis.rebalance.ordering import Hop, in_order
from embedded_agent.analysis.rebalance.packing import Packing
from embedded_agent.analysis.rebalance.search import Limit, Search
from embedded_agent.analysis.rebalance.survival import Coverage, Survival, without
from embedded_agent.analysis.trials import GroupKey, Progress, largest
from embedded_agent.model.state import ClusterState

# Each pass comes nearer to the goal. Only cores of unlike speeds, which make an allocation's size
# depend on where it runs, could lead in a circle.
_MOST_PASSES = 50


class Improvement:
    def __init__(
        self, layout: Layout, progress: Progress, among: Collection[str] | None = None
    ) -> None:
        """`among`, if given, are the only nodes that the goal `pack` empties."""
        self._first = self._layout = layout
        self._progress = progress
        self.hops: list[Hop] = []
        self.limit: Limit = ""
        self.spare: set[str] = set()  # empty nodes, without which `survive` still holds
        self.coverage: Coverage | None = None
        self.exposed: set[GroupKey] = set()
        goals: dict[str, Callable[[Layout, Progress], Search]] = {
            "even": Levelling,
            "pack": partial(Packing, among=among),
            "room": MakingRoom,
        }
        for _ in range(_MOST_PASSES):
            self.limit = ""
            self._pass(Misplaced(self._layout, progress), keeps_reserve=False)
            if not self._pass(goals[layout.terms.goal](self._layout, progress)):
                break

    @property
    def outcome(self) -> ClusterState:
        return self._layout.state

    def _pass(self, search: Search, keeps_reserve: bool = True) -> bool:
        layout, terms = search.layout, search.layout.terms
        search.gains = search.find()
        self.limit = search.limit or self.limit
        survival = None
        while hops := self._within_limits(search):
            if not (terms.survive and keeps_reserve):
                break
            after = without(layout.outcome(), search.spare())
            survival = survival or Survival(layout.state, terms, self._progress, layout.should_stop)
            if not (weakness := survival.weakness(after)):
                self.coverage, self.exposed = survival.coverage, survival.exposed
                break
            self.limit = self.limit or "survive"
            search.give_way(weakness)
        if not hops:
            layout.arrange({})
            if not terms.survive and isinstance(search, Packing):
                self.spare = search.idle()
            return False
        self.spare.difference_update(hop.node_id for hop in hops)
        if isinstance(search, Packing):
            self.spare = set(search.spare())
        self._take(hops)
        return True

    def _within_limits(self, search: Search) -> list[Hop]:
        """The moves of as many of the gains as can be put in order, and `max_moves` allows.

        The other gains are dropped, and the layout is left at the outcome.
        """
        layout, most = search.layout, search.layout.terms.max_moves
        latest: tuple[int, list[Hop]] = 0, []

        def works(count: int) -> bool:
            nonlocal latest
            hops = in_order(layout, search.hops(count))
            latest = (count, hops) if hops is not None else (-1, [])
            if hops and most is not None and len(hops) > most:
                self.limit = "max-moves"
                return False
            return hops is not None

        count = largest(0, len(search.gains), works, len(search.gains)) or 0
        if latest[0] != count:
            works(count)
        del search.gains[count:]
        return latest[1]

    def _take(self, hops: list[Hop]) -> None:
        """Add the moves of a pass, and go on from their outcome."""
        first, outcome = self._first, self._layout.outcome()
        self.hops, is_first = self.hops + hops, not self.hops
        if not is_first and (merged := self._merged()) is not None:
            self.hops, outcome = merged, first.outcome()
        terms = first.terms
        if terms.max_moves is not None:
            terms = structs.replace(terms, max_moves=terms.max_moves - len(self.hops))
        self._layout = Layout(outcome, terms, first.wanted, first.should_stop)

    def _merged(self) -> list[Hop] | None:
        """Fewer moves with the same outcome, if those for constraints can still come first."""
        merged = in_order(self._first, self.hops)
        if merged is None or len(merged) > len(self.hops):
            return None
        is_late = [each.purpose != "constraint" for each in merged]
        return merged if is_late == sorted(is_late) else None
