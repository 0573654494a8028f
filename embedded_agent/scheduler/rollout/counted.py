"""The queue of a service or batch group: which orders each evaluation gives, and in which turn."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, count, islice

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, Reschedule, TaskGroup
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.rollout.downgrade import downgraded_placer, successor_job
from embedded_agent.scheduler.rollout.headcount import Headcount
from embedded_agent.scheduler.rollout.history import DRAINED_BATCH, History
from embedded_agent.scheduler.rollout.promotion import promote
from embedded_agent.scheduler.rollout.queue import Cause, Order, Queue
from embedded_agent.scheduler.rollout.reconcile import Outdated, classify, update_in_place
from embedded_agent.scheduler.rollout.surplus import stop_surplus, surplus_of
from embedded_agent.scheduler.world import World


class CountedQueue(Queue):
    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        super().__init__(world, job, group)
        self._headcount = Headcount(self)
        self._unjudged: list[Allocation] = []  # of older versions
        self._unhealthy: list[Allocation] = []  # in its deployment
        self._outdated_failures: set[str] = set()  # failed allocations that a wave replaces
        self._forgotten = 0  # see `History`
        self._canary_indexes: set[int] = set()
        self._shared_indexes: set[int] = set()  # two allocations may have one of these
        self._why_vacant: dict[int, str] = {}  # by index
        # Of the current attempt:
        self._stuck: Order | None = None
        self._budget = 0
        self._downgraded: dict[int, Placer] = {}  # by job version
        self._has_tried_canary = False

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
        self._canary_indexes = {each.index for each in self.canaries}
        if self.progress and self.progress.unhealthy:
            holders = self._headcount.holders()
            unhealthy = (each for each in holders if each.healthy is False)
            self._unhealthy = [each for each in unhealthy if each.job_version == self.job.version]

    def _update(self, judged: list[Outdated]) -> None:
        """Stop the surplus, update in place what can stay, and queue the rest to be replaced."""
        first_stop = len(self.world.actions)
        stop_surplus(self, self._headcount, self._canary_indexes)
        if not judged:
            return
        if kept := [each for each, reason in judged if not reason and each.id in self.live]:
            spared = all(each.certain for each in self.world.actions[first_stop:])
            update_in_place(self.world, self.placer, kept, spared and not self.placements)
        outdated = [*self.outdated, *(each for each in judged if each.reason)]
        self.outdated = deque(sorted(outdated, key=lambda each: each.allocation.index))
        self.next_outdated()
        self._note_shared_indexes()

    def _note_shared_indexes(self) -> None:
        holders = list(self._headcount.holders())
        if len({each.name for each in holders}) < len(holders):
            indexes = Counter(each.index for each in holders)
            self._shared_indexes |= {index for index, times in indexes.items() if times > 1}

    def still_counts(self, allocation: Allocation) -> bool:
        return self._headcount.holds_place(allocation)

    def predecessors(self) -> list[Allocation]:
        return [each for each in self._headcount.predecessors() if each.status != "unknown"]

    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        headcount, is_first = self._headcount, not self.displaced
        self.unordered |= not is_first or bool(headcount.reschedules)
        self.displaced = True
        if allocation.canary:
            self.ended_canaries += allocation.job_version == self.job.version
            if cause != "eviction":
                self.world.record("stop", allocation, None, reason, certain=cause == "loss")
        elif cause == "eviction":
            self._why_vacant[allocation.index] = reason
        elif why := self._why_not_replaced(cause):
            self.world.record("stop", allocation, None, reason, certain=cause == "loss")
            self.given_up = why
            for_good = cause == "drain" and self.world.rules.drained_batch_work_keeps_its_place
            if for_good or cause == "loss":
                headcount.absent[allocation.id] = allocation
            else:
                headcount.cut_short.append(allocation)
        else:
            orders = headcount.lost if cause == "loss" else headcount.migrating
            orders.append(Order(allocation.index, reason, "migrate", allocation))
            # A promoted canary that moves during its deployment takes the lowest free index.
            self.may_rename |= bool(self.progress and self.progress.promoted)
            if is_first:
                self._note_shared_indexes()

    def _why_not_replaced(self, cause: Cause) -> str:
        rules, disconnect = self.world.rules, self.group.disconnect
        if self.job.type == "batch" and rules.quirks and rules.leaves_stopped_batch_work_unreplaced:
            policy = self.group.reschedule or Reschedule()
            if cause == "drain":
                return DRAINED_BATCH
            if cause == "request" and not (policy.attempts or policy.unlimited):
                return "its reschedule block allows no attempts"
        if cause == "loss" and disconnect and not disconnect.replace:
            return "its disconnect block says not to replace it"
        return ""

    def prepare(self) -> None:
        self._downgraded.clear()
        self._has_tried_canary = False
        unjudged = [each for each in self._unjudged if each.id in self.live]
        self._unjudged = []
        self._update(classify(self.placer, unjudged) if unjudged else [])
        self._stuck, self._budget = None, self._wave_size() - self.starting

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
        orders = chain(
            self._canary_orders(),
            self._take(headcount.reschedules),
            self._take(headcount.lost),
            self._vacancies(),
            self._take(headcount.migrating),
        )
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
        """Canaries take the lowest outdated indexes. With nothing outdated, none is placed."""
        if not (self._missing_canaries and self.next_outdated()):
            return
        wanted, taken = self.group.count, {each.index for each in self.canaries}
        old = sorted({each.index for each, _ in self.outdated if self.still_counts(each)})
        free = islice(self._headcount.free_indexes(), wanted)
        within = [index for index in (*old, *free) if index < wanted and index not in taken]
        for index in islice(chain(within, count(wanted)), self._missing_canaries):
            self._canary_indexes.add(index)
            self._shared_indexes.add(index)
            self._has_tried_canary = True
            yield Order(index, "a canary", canary=True)

    def _vacancies(self) -> Iterator[Order]:
        missing = self._headcount.missing
        if self._is_held_back or missing <= 0:
            return
        reason = "new" if self.key in self.world.stage.jobs else "waited for room"
        for index in islice(self._headcount.free_indexes(), missing):
            yield Order(index, self._why_vacant.get(index, reason))

    def _renamed(self, order: Order) -> Order:
        """A successor whose index another allocation has gets the lowest free one, or else 0."""
        if order.index in self._shared_indexes:
            others = (each for each in self._headcount.holders() if each is not order.previous)
            if any(each.index == order.index for each in others):
                free = next(self._headcount.free_indexes())
                order.index = free if free < self.group.count else 0
                self._shared_indexes.add(order.index)
                self.may_rename = True
        return order

    def choose(self, order: Order) -> tuple[Placer, Choice | None]:
        placer = self.ask(self._placer_for(order))
        return placer, placer.choose(order.index, order.previous)

    def _placer_for(self, order: Order) -> Placer:
        if not (self.canaries_wanted and order.previous):
            return self.placer
        job = successor_job(self, order.previous)
        if job.version == self.job.version:
            return self.placer
        if job.version not in self._downgraded:
            self._downgraded[job.version] = downgraded_placer(self, job, self._has_tried_canary)
        return self._downgraded[job.version]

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
        """What had to leave its node is stopped in any case, and leaves a vacancy."""
        headcount = self._headcount
        for order in (*headcount.lost, *headcount.migrating):
            reason = f"{order.reason}, and it has nowhere to go"
            if not self._stuck:
                reason = f"{order.reason}, and it is not replaced"
                self.given_up = "one evaluation places at most the count, and canaries come first"
            self.world.record("stop", order.previous, None, reason)
            self._why_vacant[order.index] = "waited for room"
        headcount.lost.clear()
        headcount.migrating.clear()
        headcount.cut_short.clear()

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
