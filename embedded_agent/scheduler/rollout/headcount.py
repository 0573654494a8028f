"""Who holds a place in a service or batch group's count."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from embedded_agent.model.allocation import Allocation
from embedded_agent.scheduler.rollout.queue import Order, Queue


class Headcount:
    def __init__(self, queue: Queue) -> None:
        self._count, self._live = queue.group.count, queue.live
        self._canaries = queue.census.canaries[queue.group.name]
        self.absent: dict[str, Allocation] = {}  # they keep their place, and do not run
        self.reschedules: deque[Order] = deque()  # of failed and disconnected allocations
        self.overdue: set[str] = set()  # those of them whose delay has passed
        # These hold a place for one evaluation, which stops them whether or not it replaces them.
        self.lost: deque[Order] = deque()
        self.migrating: deque[Order] = deque()
        self.cut_short: list[Allocation] = []  # batch work, which it does not replace
        self.why_vacant: dict[int, str] = {}  # by index

    @property
    def running(self) -> int:
        """Canaries are extra until they are promoted."""
        return len(self._live) - len(self._canaries)

    @property
    def missing(self) -> int:
        """How many places nobody holds. It is below zero if there are too many holders."""
        leaving = len(self.lost) + len(self.migrating) + len(self.cut_short)
        held = self.running + len(self.absent) + len(self.reschedules) + leaving
        return self._count - held

    def holders(self) -> Iterator[Allocation]:
        return chain(self._live.values(), self.absent.values(), self.cut_short, self.predecessors())

    def predecessors(self) -> Iterator[Allocation]:
        orders = chain(self.reschedules, self.lost, self.migrating)
        return filter(None, (order.previous for order in orders))

    def holds_place(self, allocation: Allocation) -> bool:
        return allocation.id in self._live or allocation.id in self.absent

    def forget(self, ended: Allocation) -> None:
        """Take a failed allocation's place away."""
        self.absent.pop(ended.id, None)
        self.reschedules = deque(each for each in self.reschedules if each.previous is not ended)
