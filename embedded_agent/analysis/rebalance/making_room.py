"""The goal of `--for`: clearing the fewest allocations out of the way of a job that does not fit.

A run of the job's draft that fails says what is missing. Room is made for that, and the planner is
asked again.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, count, islice

from embedded_agent.analysis.rebalance.layout import Layout, Mover
from embedded_agent.analysis.rebalance.rehoming import Rehoming
from embedded_agent.analysis.rebalance.search import Gain, Search, stand_in
from embedded_agent.analysis.trials import judged, telling_trial
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.planner import Trial
from embedded_agent.scheduler.rollout.queue import Queue

_FRUITLESS_ROUNDS = 3  # where chance decides, a round may only make a failure rarer
_LARGEST_EXACT = 3  # sets of up to so many allocations are tried, the smaller first
_SETS_LOOKED_AT, _SETS_TRIED = 200, 4  # of one size, on one node
_HARD_ATTEMPTS, _WORK = 24, 60_000  # in a round, at rehoming that turns others out


class MakingRoom(Search):
    def find(self) -> list[Gain]:
        gains: list[Gain] = []
        useful = fruitless = 0
        failure = self._failure()
        fewest = _unplaced(failure)
        while failure and fruitless < _FRUITLESS_ROUNDS:
            self.progress(f"making room: {_unplaced(failure):,} still unplaced", 0, 0)
            found = _Round(self.layout, failure).gains() or self._in_place(failure)
            if not found:
                break
            gains += found
            failure, fruitless = self._failure(), fruitless + 1
            if _unplaced(failure) < fewest:
                fewest, useful, fruitless = _unplaced(failure), len(gains), 0
        return gains[:useful]

    def _in_place(self, failure: Trial) -> list[Gain]:
        """Make room on the nodes that a stalled rollout runs on.

        This is for a rollout whose first replacements took the only room that others could move to.
        """
        stalled = [q for q in failure.short if any(each.kind == "replace" for each in q.blocked)]
        for queue in stalled:
            for each in list(queue.live.values()):
                failure.run.world.release(each)
        return _Round(self.layout, failure, stalled).gains() if stalled else []

    def _failure(self) -> Trial | None:
        wanted, should_stop = self.layout.wanted, self.layout.should_stop
        plan = judged(self.layout.outcome(), wanted, should_stop)
        return telling_trial(plan, wanted, should_stop) if plan.failed_runs else None


def _unplaced(failure: Trial | None) -> int:
    return sum(failure.short.values()) if failure else 0


class _Round:
    """What the failing run did place stands in the layout meanwhile, so that it keeps its room."""

    def __init__(self, layout: Layout, failure: Trial, in_place: Sequence[Queue] = ()) -> None:
        """The groups `in_place` get room on the nodes that they run on."""
        self._in_place = in_place
        self._layout, self._failure, self._world = layout, failure, failure.run.world
        ran = self._world.removed
        self._stand_ins = [each for each in self._world.added.values() if each.id not in ran]
        self._awaited = {order.node_id for queue in failure.short for order in queue.blocked}
        self._numbers = count()
        self._hard_attempts = _HARD_ATTEMPTS

    def gains(self) -> list[Gain]:
        for each in self._stand_ins:
            self._layout.hold(each)
        found = []
        for queue, unplaced in self._failure.short.items():
            found += [each for each in self._for_group(queue, unplaced) if each.hops]
        for each in self._stand_ins:
            self._layout.release(each)
        return found

    def _for_group(self, queue: Queue, unplaced: int) -> Iterator[Gain]:
        placer, layout = queue.placer, self._layout
        if queue in self._in_place:
            for each in layout.work:
                if (each.job, each.group) == (
                    queue.key,
                    queue.group.name,
                ) and each.node_id in layout.on:
                    yield from islice(self._slots(placer, [each.node_id]), 1)
            return
        if queue.job.on_every_node:
            for node_id in filter(
                {each.node_id for each in queue.blocked}.__contains__, layout.open
            ):
                yield from islice(self._slots(placer, [node_id]), 1)
                self._awaited.discard(node_id)
            return
        for order in queue.blocked:
            if order.kind == "replace" and order.previous:
                self._world.release(order.previous)
                unplaced = 1  # the room that it frees may be enough for the rest of the rollout
            suited = [each for each in layout.open if each in placer.candidates.ids]
            yield from islice(self._slots(placer, suited), unplaced)

    def _slots(self, placer: Placer, node_ids: list[str]) -> Iterator[Gain]:
        """Room for one allocation after another, the cheapest first."""
        hopeful = [n for n in node_ids if placer.fits(self._usage(n, self._movers_on(n)))]
        for work in (0, _WORK):
            for size in range(_LARGEST_EXACT + 2):
                for node_id in self._likeliest_first(placer, hopeful, size):
                    while gain := self._slot_on(placer, node_id, size, work):
                        yield gain

    def _likeliest_first(self, placer: Placer, node_ids: list[str], size: int) -> list[str]:
        if size <= _LARGEST_EXACT:
            return node_ids
        sizes = {n: min(map(len, self._sets(placer, n, size)), default=0) for n in node_ids}
        return sorted(node_ids, key=sizes.__getitem__)

    def _slot_on(self, placer: Placer, node_id: str, size: int, work: int) -> Gain | None:
        if not placer.allows(node_id) or (work and self._hard_attempts <= 0):
            return None
        layout = self._layout
        for leaving in islice(self._sets(placer, node_id, size), _SETS_TRIED):
            self._hard_attempts -= 1 if work else 0
            fullest_first = sorted(layout.open, key=self._order_of_filling)
            held = stand_in(placer, self._usage(node_id, leaving), next(self._numbers))
            rehoming = Rehoming(layout, fullest_first)
            rehoming.lift(leaving)
            layout.hold(held)
            if rehoming.settle(work, insisting=True):
                self._stand_ins.append(held)
                self._world.hold(held)  # for the limits of `distinct_*`
                return Gain.of(rehoming.targets, "room")
            layout.release(held)
            rehoming.undo()
        return None

    def _order_of_filling(self, node_id: str) -> tuple[bool, float]:
        return node_id in self._awaited, -self._layout.usage(node_id).fullness

    def _sets(self, placer: Placer, node_id: str, size: int) -> Iterator[tuple[Mover, ...]]:
        """Sets of allocations whose leaving makes room.

        Past the exact sizes, two that are enough.
        """
        here = sorted(self._movers_on(node_id), key=lambda each: each.bulk)
        if size > _LARGEST_EXACT:
            found = (self._pruned(placer, node_id, order) for order in (here, here[::-1]))
            sets = sorted((each for each in found if len(each) > _LARGEST_EXACT), key=len)
        elif size == 1:
            sets = [(each,) for each in here]
        else:
            largest = islice(combinations(here[::-1], size), _SETS_LOOKED_AT)
            sets = sorted(largest, key=lambda movers: sum(each.bulk for each in movers))
        return (each for each in sets if placer.fits(self._usage(node_id, each)))

    def _pruned(self, placer: Placer, node_id: str, movers: Sequence[Mover]) -> tuple[Mover, ...]:
        """The movers that have to leave. Each in turn is let stay if the room is still enough."""
        leaving = list(movers)
        for mover in movers:
            others = [each for each in leaving if each is not mover]
            if placer.fits(self._usage(node_id, others)):
                leaving = others
        return tuple(leaving)

    def _movers_on(self, node_id: str) -> list[Mover]:
        """The node's movers, less those that the draft evicts."""
        return [m for m in self._layout.on[node_id] if m.origin.id not in self._world.removed]

    def _usage(self, node_id: str, leaving: Iterable[Mover]) -> Usage:
        """The node as the job would find it: without these, and without what its draft ends."""
        usage = self._layout.usage(node_id)
        for each in (*filter(self._is_ended, usage.allocations), *(m.held for m in leaving)):
            usage = usage.minus(each)
        return usage

    def _is_ended(self, allocation: Allocation) -> bool:
        return allocation.id in self._world.removed and allocation.id not in self._world.added
