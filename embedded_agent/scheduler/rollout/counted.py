"""The queue of a service or batch group: which orders each evaluation gives, and in which turn."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.rollout.departures import depart, stop_the_unplaced
from embedded_agent.scheduler.rollout.downgrade import Downgrades
from embedded_agent.scheduler.rollout.headcount import Headcount
from embedded_agent.scheduler.rollout.history import History
from embedded_agent.scheduler.rollout.indexes import Indexes
from embedded_agent.scheduler.rollout.promotion import promote
from embedded_agent.scheduler.rollout.queue import Cause, Order, Queue
from embedded_agent.scheduler.rollout.reconcile import UNSUITED, Outdated, classify, update_in_place
from embedded_agent.scheduler.rollout.surplus import stop_surplus, surplus_of
from embedded_agent.scheduler.world import World


class CountedQueue(Queue):
    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        super().__init__(world, job, group)
        self._headcount = Headcount(self)
        self._indexes = Indexes(self, self._headcount)
        self._unjudged: list[Allocation] = []  # of older versions
        self._crowded: list[Allocation] = []  # outdated only for want of room, or by a limit
        self._unhealthy: list[Allocation] = []  # in its deployment
        self._outdated_failures: set[str] = set()  # failed allocations that a wave replaces
        self._forgotten = 0  # see `History`
        # Of the current attempt:
        self._stuck: Order | None = None
        self._budget = 0
        self._downgrades = Downgrades()

    def open(self) -> None:
        old = self.census.not_of_version(self.group.name, self.job.version)
        judged = classify(self.placer, old) if old else []
        for each in old:
            if each.canary:
                self.world.stop(each, "a canary of an earlier version")
        if self.halted == "failed":
            for each in self.canaries:
                self.world.stop(each, "a canary of a failed deployment")
        history = History(self, self._headcount)
        self._forgotten = history.forgotten
        self.unordered |= len(self._headcount.reschedules) > 1
        self._note_deployment()
        self.begin_canaries(0)  # those of a deployment under way
        if not self.canaries_wanted:
            promote([self])  # a canary of no such deployment counts as any other allocation
        self._update(judged + history.outdated)
        self.begin_canaries(self.update.canary if self.update.max_parallel else 0)

    def _note_deployment(self) -> None:
        current = [each for each in self.history() if each.job_version == self.job.version]
        self.ended_canaries += sum(each.canary and each.healthy is True for each in current)
        if self.progress and self.progress.unhealthy:
            holders = self._headcount.holders()
            unhealthy = (each for each in holders if each.healthy is False)
            self._unhealthy = [each for each in unhealthy if each.job_version == self.job.version]

    def _update(self, judged: list[Outdated]) -> None:
        """Stop the surplus, update in place what can stay, and queue the rest to be replaced."""
        first_stop = len(self.world.actions)
        stop_surplus(self, self._headcount, self._indexes.of_canaries)
        if not judged:
            return
        if kept := [each for each, reason in judged if not reason and each.id in self.live]:
            spared = all(each.certain for each in self.world.actions[first_stop:])
            update_in_place(self.world, self.placer, kept, spared and not self.placements)
        outdated = [*self.outdated, *(each for each in judged if each.reason)]
        self.outdated = deque(sorted(outdated, key=lambda each: each.allocation.index))
        self.next_outdated()
        self._indexes.look_for_shared()
        unsuited = (each for each, reason in judged if reason.endswith(UNSUITED))
        self._crowded += (
            a for a in unsuited if self.placer.needs.suits(self.world.node(a.node_id))
        )

    def look_again(self) -> None:
        self._crowded = [each for each in self._crowded if self.live.get(each.id) is each]
        if kept := [each for each in self._crowded if self.placer.could_stay(each)]:
            self.outdated = deque(each for each in self.outdated if each.allocation not in kept)
            update_in_place(self.world, self.placer, kept, spared=False)

    def still_counts(self, allocation: Allocation) -> bool:
        return self._headcount.holds_place(allocation)

    def predecessors(self) -> list[Allocation]:
        return [each for each in self._headcount.predecessors() if each.status != "unknown"]

    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        depart(self, self._headcount, allocation, cause, reason)
        if not self.displaced and cause != "eviction":
            self._indexes.look_for_shared()
        self.unordered |= self.displaced or bool(self._headcount.reschedules)
        self.displaced = True

    def prepare(self) -> None:
        if self.canaries_wanted:
            self._downgrades = Downgrades()
        if self._unjudged or self._headcount.missing < 0:
            unjudged = [each for each in self._unjudged if each.id in self.live]
            self._unjudged = []
            self._update(classify(self.placer, unjudged))
        self._stuck = None
        self._budget = self._wave_size() - self.starting if self.outdated else 0

    @property
    def _is_held_back(self) -> bool:
        return bool(self.canaries_wanted or self.halted)

    def _wave_size(self) -> int:
        if self._is_held_back or any(map(self.still_counts, self._unhealthy)):
            return 0
        if not self.update.max_parallel:
            return len(self.outdated) + self.starting
        headcount = self._headcount
        new = max(0, headcount.missing) + len(headcount.reschedules) + len(headcount.lost)
        return self.update.max_parallel - new

    def replacements(self) -> Iterator[Order]:
        while self._budget > 0 and not self._stuck and self.next_outdated():
            old, reason = self.outdated.popleft()
            self._budget -= 1
            if old.live:
                yield self._renamed(Order(old.index, reason, "replace", old))
            else:
                self._outdated_failures.add(self._headcount.absent.pop(old.id).id)
                yield self._renamed(Order(old.index, reason, "place", old))

    def new_orders(self) -> Iterator[Order]:
        headcount, rules = self._headcount, self.world.rules
        orders: Iterator[Order]
        if self.canaries_wanted or headcount.reschedules or headcount.lost or headcount.missing > 0:
            orders = chain(
                self._canary_orders(),
                self._take(headcount.reschedules),
                self._take(headcount.lost),
                self._vacancies(),
                self._take(headcount.migrating),
            )
        elif headcount.migrating:
            orders = self._take(headcount.migrating)
        else:
            return
        capped = rules.quirks and rules.caps_placements_at_count
        placed = 0
        while not (self._stuck or (capped and placed == self.group.count)):
            if (order := next(orders, None)) is None:
                return
            placed += 1
            yield order

    def _take(self, orders: deque[Order]) -> Iterator[Order]:
        while orders:
            yield self._renamed(orders.popleft())

    @property
    def _missing_canaries(self) -> int:
        if self.halted:
            return 0
        return max(0, self.canaries_wanted - len(self.canaries) - self.failed_canaries)

    def _canary_orders(self) -> Iterator[Order]:
        """With nothing outdated, Nomad places no canary."""
        if not (self._missing_canaries and self.next_outdated()):
            return
        outdated = (each.index for each, _ in self.outdated if self.still_counts(each))
        indexes = self._indexes.for_canaries(outdated, (each.index for each in self.canaries))
        doubled = self._indexes.doubled()
        for index in islice(indexes, self._missing_canaries):
            self._downgrades.follows_canary = True
            if index in doubled:
                self.may_rename = True
                yield Order(self._indexes.another_for_a_canary(), "a canary", canary=True)
            else:
                yield Order(index, "a canary", canary=True)

    def _vacancies(self) -> Iterator[Order]:
        missing = self._headcount.missing
        if self._is_held_back or missing <= 0:
            return
        reason = "new" if self.key in self.world.stage.jobs else "waited for room"
        for index in islice(self._indexes.free(), missing):
            yield Order(index, self._headcount.why_vacant.get(index, reason))

    def _renamed(self, order: Order) -> Order:
        if (index := self._indexes.in_place_of_shared(order.index, order.previous)) is not None:
            order.index, self.may_rename = index, True
        return order

    def choose(self, order: Order) -> tuple[Placer, Choice | None]:
        placer = self.placer
        if self.canaries_wanted and order.previous:
            placer = self._downgrades.placer_for(self, order.previous)
        return self.ask(placer), placer.choose(order.index, order.previous)

    def note_successor(self, previous: Allocation, successor: Allocation) -> None:
        if previous.status == "failed":
            self.world.removed[previous.id] = previous
        if successor.job_version != self.job.version:
            self._unjudged.append(successor)

    def fail(self, order: Order) -> None:
        """The old allocation runs on, and the group's other orders wait behind this one."""
        if order.kind == "replace" and order.previous:
            self.world.hold(order.previous)
        self.retry(order)
        self.give_up(order)

    def give_up(self, order: Order) -> None:
        self._stuck = order
        self.note_failure()

    def retry(self, order: Order) -> None:
        previous = order.previous
        if previous is None:
            return  # canaries and vacancies are counted afresh
        if order.kind == "migrate":
            self._headcount.migrating.appendleft(order)
        elif order.kind == "replace":
            self.outdated.appendleft(Outdated(previous, order.reason))
        elif previous.id in self._outdated_failures:
            self._headcount.absent[previous.id] = previous
            self.outdated.appendleft(Outdated(previous, order.reason))
        else:
            self._headcount.reschedules.appendleft(order)

    def finish(self) -> None:
        stop_the_unplaced(self, self._headcount)

    @property
    def has_more(self) -> bool:
        """A wave that turns healthy brings the next, even while new allocations are blocked."""
        if self._stuck and not self.starting:
            return False
        if self.next_outdated() and (self._wave_size() > 0 or self._missing_canaries):
            return True
        return bool(self.starting and self.in_deployment and surplus_of(self._headcount))

    @property
    def blocked(self) -> list[Order]:
        return [self._stuck] if self._stuck else []

    @property
    def wanted(self) -> int:
        absent = self._headcount.absent.values()
        finished = sum(each.status == "complete" and not each.drained for each in absent)
        return self.group.count - finished

    @property
    def unplaced(self) -> int:
        headcount = self._headcount
        abandoned = sum(each.live for each in headcount.absent.values())
        forgotten = min(self._forgotten, max(0, self.group.count - len(self.live)))
        unreplaced = abandoned + forgotten + len(headcount.reschedules)
        if self.canaries_wanted and not self.halted:
            return unreplaced + self._missing_canaries + self.failed_canaries
        outdated = sum(self.still_counts(each) for each, _ in self.outdated)
        return max(0, unreplaced + headcount.missing) + outdated

    @property
    def lost(self) -> int:
        before = self.census.at_first.get(self.group.name, 0)
        if not self.canaries_wanted:
            return max(0, min(before, self.wanted) - len(self.live))
        # Canaries are extra, so one that runs makes up for no other allocation.
        canaries = [each for each in self.census.roll.canaries if each.group == self.group.name]
        lost = max(0, min(before - len(canaries), self.wanted) - self._headcount.running)
        if self.halted != "failed":
            current = sum(each.job_version == self.job.version for each in canaries)
            lost += max(0, current - len(self.canaries))
        return lost
