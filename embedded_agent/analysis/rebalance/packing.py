"""The goal `pack`: emptying one node after another, for as long as the rest can take its work."""

from collections import Counter
from collections.abc import Collection, Hashable

from embedded_agent.analysis.node_sets import kind_of
from embedded_agent.analysis.rebalance.emptying import Emptying
from embedded_agent.analysis.rebalance.layout import Layout
from embedded_agent.analysis.rebalance.ordering import Hop, netted
from embedded_agent.analysis.rebalance.search import Gain, Search
from embedded_agent.analysis.rebalance.survival import Weakness
from embedded_agent.analysis.rebalance.tidying import tidied
from embedded_agent.analysis.trials import Progress
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.verdict.proofs.room import Load

# An attempt to empty a node by turning others out gets this work for each allocation that can move,
# up to a limit. Each failure halves it.
_WORK_EACH, _MOST_WORK = 10_000, 1_200_000
_FAILURES_OF_A_KIND, _MOST_FAILURES = 2, 6


class Packing(Search):
    def __init__(self, layout: Layout, progress: Progress, among: Collection[str] | None) -> None:
        """`among`, if given, are the only nodes to empty."""
        super().__init__(layout, progress)
        held_down = {each.node_id for each in layout.work if each.id in layout.staying}
        able = [each for each in layout.nodes if each not in held_down]
        self._able = [each for each in able if among is None or each in among]
        self._idle = {each for each in able if not layout.on[each]}
        self._kept: set[str] = set()  # as a reserve
        self._weaknesses = 0

    def find(self) -> list[Gain]:
        """The quick way with the nodes in two orders, and then the hard way from the better."""
        layout, tried = self.layout, []
        size = {each: layout.sizes.capacity(layout.usage(each)) for each in layout.nodes}
        load = {each: sum(mover.bulk for mover in layout.on[each]) for each in self._able}
        fewest_moves = sorted(self._able, key=lambda n: (len(layout.on[n]), load[n], size[n]))
        smallest = sorted(fewest_moves, key=lambda each: float(f"{size[each]:.1e}"))  # roughly
        for order in dict.fromkeys((tuple(fewest_moves), tuple(smallest))):
            layout.arrange({})
            emptying = Emptying(layout, order, size)
            for done, node_id in enumerate(order):
                self.progress("emptying nodes", done, len(order))
                emptying.empty(node_id)
            tried.append(
                (len(emptying.gains), -layout.count_moved(), emptying, layout.arrangement())
            )
        *_, emptying, arrangement = max(tried, key=lambda each: each[:2])
        layout.arrange(arrangement)
        if not layout.terms.quick:
            self._squeeze(emptying)
        self.limit = emptying.limit
        return emptying.gains

    def _squeeze(self, emptying: Emptying) -> None:
        """Empty more, by turning other allocations out, until that has failed a few times."""
        layout, failures = self.layout, Counter[Hashable]()
        work = min(_WORK_EACH * len(layout.movers), _MOST_WORK)
        gone = {each.node_id for each in emptying.gains}
        others = [each for each in self._able if each not in gone]
        while others and failures.total() < _MOST_FAILURES:
            node_id = min(others, key=lambda n: sum([mover.bulk for mover in layout.on[n]]))
            others.remove(node_id)
            kind = kind_of(layout.state.nodes[node_id])
            if failures[kind] < _FAILURES_OF_A_KIND and emptying.may_empty(node_id):
                self.progress(f"packing tighter: {len(emptying.gains):,} nodes are empty", 0, 0)
                if not (emptying.has_places_without(node_id) and emptying.empty(node_id, work)):
                    failures[kind] += 1
                    work //= 2

    def idle(self) -> set[str]:
        """The nodes that are empty with no move."""
        return self._idle.intersection(self._able)

    def spare(self) -> list[str]:
        return [gain.node_id for gain in self.gains if gain.node_id not in self._kept]

    def hops(self, count: int) -> list[Hop]:
        """The hops of the first `count` gains, less the needless ones.

        There are none at all unless fewer nodes are then in use.
        """
        layout = self.layout
        gone = {gain.node_id for gain in self.gains[:count]} - self._kept
        found = netted(layout, super().hops(count)).items()
        targets = {mover: hop.node_id for mover, hop in found if mover.home not in self._kept}
        if any(mover.home not in gone for mover in targets):
            targets = tidied(layout, targets, gone)
        if len(gone - self._idle) <= len(self._idle.intersection(targets.values())):
            return []
        return [
            Hop(mover.origin.id, node_id, "empty" if mover.home in gone else "way")
            for mover, node_id in targets.items()
        ]

    def give_way(self, weakness: Weakness) -> None:
        """Keep nodes that could take what is short: first those that cost moves to empty."""
        layout, self._weaknesses = self.layout, self._weaknesses + 1
        spare = [n for n in reversed(self.spare()) if layout.domain_of.get(n) not in weakness.lost]
        missing, kept = 1.0, 0
        for node_id in sorted(spare, key=self._idle.__contains__):
            if share := _share_held(weakness, layout.usage(node_id)):
                self._kept.add(node_id)
                missing, kept = missing - share, kept + 1
                if missing <= 0 and kept > self._weaknesses // 4:  # bolder, if it keeps failing
                    break
        if not kept:
            del self.gains[len(self.gains) // 2 :]
        while self.gains and self.gains[-1].node_id in self._kept:
            self.gains.pop()


def _share_held(weakness: Weakness, usage: Usage) -> float:
    """Roughly how much of what is short an empty node could take. 0 if it suits none of it."""
    nodes_needed = 0.0
    for queue, unplaced in weakness.short.items():
        placer = queue.placer
        if usage.node.accepts_work and placer.needs.suits(usage.node) and placer.demand.fits(usage):
            nodes_needed += unplaced / max(1, Load.of(placer, 1).slots_on(usage))
    return 1 / nodes_needed if nodes_needed else 0
