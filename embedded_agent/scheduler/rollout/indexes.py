"""The index in the name of each new allocation of a service or batch group."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice

from embedded_agent.model.allocation import Allocation
from embedded_agent.scheduler.rollout.headcount import Headcount
from embedded_agent.scheduler.rollout.queue import Queue


class Indexes:
    def __init__(self, queue: Queue, headcount: Headcount) -> None:
        self._headcount, self._count = headcount, queue.group.count
        self._stem = f"{queue.job.id}.{queue.group.name}"
        self.of_canaries = {each.index for each in queue.canaries}  # promoted ones too
        self._shared: set[int] = set()  # two allocations may have one of these

    def free(self) -> Iterator[int]:
        taken = {each.name for each in self._headcount.holders()}
        return (index for index in count() if f"{self._stem}[{index}]" not in taken)

    def for_canaries(self, outdated: Iterable[int], running: Iterable[int]) -> Iterator[int]:
        """The lowest outdated indexes, then free ones, then those past the count."""
        taken, free = set(running), islice(self.free(), self._count)
        preferred = (*sorted(set(outdated)), *free)
        within = [index for index in preferred if index < self._count and index not in taken]
        for index in chain(within, count(self._count)):
            self.of_canaries.add(index)
            self._shared.add(index)
            yield index

    def doubled(self) -> set[int]:
        holders = list(self._headcount.holders())
        if len({each.name for each in holders}) == len(holders):
            return set()
        indexes = Counter(each.index for each in holders)
        return {index for index, times in indexes.items() if times > 1}

    def look_for_shared(self) -> None:
        self._shared |= self.doubled()

    def in_place_of_shared(self, index: int, previous: Allocation | None) -> int | None:
        """A successor whose index another allocation has gets the lowest free one, or else 0."""
        if index not in self._shared:
            return None
        others = (each for each in self._headcount.holders() if each is not previous)
        if not any(each.index == index for each in others):
            return None
        return self._another()

    def another_for_a_canary(self) -> int:
        """So does a canary, where two allocations have its index already."""
        self.of_canaries.add(other := self._another())
        return other

    def _another(self) -> int:
        free = next(self.free())
        other = free if free < self._count else 0
        self._shared.add(other)
        return other
