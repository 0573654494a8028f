"""The queue of a service or batch group, which wants a number of allocations on any nodes."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, count, filterfalse, islice

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, Reschedule, TaskGroup
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.rollout.queue import Cause, Order, Queue
from embedded_agent.scheduler.rollout.reconcile import Outdated, classify, update_in_place
from embedded_agent.scheduler.world import World


class CountedQueue(Queue):
    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        super().__init__(world, job, group)
        self._moving: deque[Order] = deque()  # stopped by this evaluation, placed or not
        self._vacancies: deque[Order] = deque()
        self._reschedules: deque[Order] = deque()  # of failed ones; no deployment holds them back
        self._canary_orders: deque[Order] = deque()
        self._absent: list[Allocation] = []  # they keep their place in the count without running
        self._abandoned = 0  # of the absent, those that this run has cut short
        self._forgotten = 0  # of the absent, those whose awaited successor will not come
        self._canary_indexes: set[int] = set()
        self._stuck: Order | None = None
        self._budget = self._landed_before = 0
        self._old_placers: dict[int, Placer] = {}

    def open(self) -> None:
        old = self.census.not_of_version(self.group.name, self.job.version)
        judged = classify(self.placer, old) if old else []
        for each in old:
            if each.canary:
                self.world.stop(each, "a canary of an earlier version")
        for each in self.canaries if self.halted == "failed" else ():
            self.world.stop(each, "a canary of a failed deployment")
        self._note_history()
        self.outdated += [each for each in judged if each.reason]
        self.begin_canaries(0)  # those of a deployment under way are no surplus
        first_stop = len(self.world.actions)
        self._stop_surplus()
        kept = [each for each, reason in judged if not reason and each.id in self.live]
        if kept:
            spared = all(each.certain for each in self.world.actions[first_stop:])
            update_in_place(self.world, self.placer, kept, spared)
        self.next_outdated()
        self.begin_canaries(self.update.canary if self.update.max_parallel else 0)
        self._canary_indexes = {each.index for each in self.canaries}
        self.unordered |= len({each.index for each in old}) < len(old)

    def _note_history(self) -> None:
        job, ended = self.job, []
        for each in self.history():
            if (each.desired, each.status) == ("run", "unknown"):
                self._note_unknown(each)
            elif each.desired == "run" and not (each.replaced or each.canary):
                ended.append(each)
        # Where names repeat, the older are left from a job of the same ID that was purged.
        taken = {a.index for a in self.live.values() if not a.canary} if ended else set()
        for each in sorted(ended, key=lambda each: -each.created_at):
            if each.index in taken or (job.runs_to_completion and each.job_version != job.version):
                continue
            taken.add(each.index)
            if each.status == "failed":
                self._note_failed(each)
            elif each.status == "complete" and job.runs_to_completion:
                self._absent.append(each)
        self.unordered |= len(self._vacancies) + len(self._reschedules) > 1

    def _note_unknown(self, unknown: Allocation) -> None:
        """Even with a successor it counts as there, though never as one too many."""
        self.disconnected += 1
        self.given_up = "a disconnected allocation keeps its place"
        disconnect, outdated = self.group.disconnect, self._needs_replacing(unknown)
        order = Order(unknown.index, "its predecessor is disconnected", previous=unknown)
        if not outdated:
            self._absent.append(unknown)
        if unknown.replaced or not (outdated or not disconnect or disconnect.replace):
            return
        if outdated or unknown.job_version == self.job.version:
            self._reschedules.append(order)
        else:
            self._forgotten += 1
            self.given_up = "updating a disconnected allocation in place cancels its replacement"

    def _needs_replacing(self, ended: Allocation) -> bool:
        return ended.job_version != self.job.version and self.world.stage.why_replaced(ended) != ""

    def _note_failed(self, failed: Allocation) -> None:
        """The policy is that of its own version, as nothing updates it in place."""
        current = failed.job_version == self.job.version
        group = (self.world.job_of(failed) or self.job).group(failed.group) or self.group
        order = Order(failed.index, "its predecessor is failed", previous=failed)
        if group.reschedule and group.reschedule.unlimited:
            (self._vacancies if current and self.halted else self._reschedules).append(order)
        elif self._needs_replacing(failed):
            self._vacancies.append(order)
        else:
            self._absent.append(failed)
            self.failed_for_good += 1
            self.given_up = "a failed allocation that is not rescheduled keeps its place"

    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        self.unordered |= self.displaced or bool(self._vacancies)
        self.displaced = True
        if cause == "eviction":
            if not allocation.canary:
                self._vacancies.append(Order(allocation.index, reason))
        elif (why := self._why_not_replaced(cause)) or allocation.canary:
            self.world.record("stop", allocation, None, reason, certain=cause == "loss")
            if not allocation.canary:
                self._absent.append(allocation)
                self.given_up, self._abandoned = why, self._abandoned + 1
        else:
            self._moving.append(Order(allocation.index, reason, "migrate", allocation))

    def _why_not_replaced(self, cause: Cause) -> str:
        rules, disconnect = self.world.rules, self.group.disconnect
        if self.job.type == "batch" and rules.quirks and rules.leaves_stopped_batch_work_unreplaced:
            policy = self.group.reschedule or Reschedule()
            if cause == "drain":
                return "batch work that a drain stops is not replaced until the job is run again"
            if cause == "request" and not (policy.attempts or policy.unlimited):
                return "its reschedule block allows no attempts"
        if cause == "loss" and disconnect and not disconnect.replace:
            return "its disconnect block says not to replace it"
        return ""

    def prepare(self) -> None:
        self._stuck, self._landed_before = None, len(self.placements)
        self._stop_surplus()
        if (missing := -self._surplus()) > 0:
            reason = "waited for room" if self.key not in self.world.stage.jobs else "new"
            self._vacancies += [Order(index, reason) for index in self._free_indexes(missing)]
        if self.canaries_wanted and not self.halted:
            self._order_canaries()
        self._budget = self._wave_size()

    def _wave_size(self) -> int:
        if self.canaries_wanted or self.halted or (self.progress and self.progress.unhealthy):
            return 0
        if not self.update.max_parallel:
            return len(self.outdated)
        return self.update.max_parallel - len(self._vacancies) - len(self._reschedules)

    def _surplus(self) -> int:
        extra = len(self.canaries) if self.canaries_wanted else 0
        coming = len(self._moving) + len(self._vacancies) + len(self._reschedules)
        return len(self.live) - extra + len(self._absent) + coming - self.group.count

    def _stop_surplus(self) -> None:
        surplus = self._surplus()
        while surplus > 0 and self._vacancies:
            self._vacancies.pop()
            surplus -= 1
        if surplus > 0:
            surplus -= sum(each.status == "unknown" for each in self._absent)
        if surplus <= 0:
            return
        settled = [
            each for each in self.live.values() if not (each.canary and self.canaries_wanted)
        ]
        sure = not self.placements  # or it depends on the canaries finding room
        namesakes = [each for each in settled if self._is_shadowed(each)]
        for each in namesakes[:surplus]:
            self.world.stop(each, "its canary was promoted", sure and len(namesakes) <= surplus)
        surplus -= len(namesakes)
        while surplus > 0 and self._moving:
            self._strand(self._moving.pop())
            surplus -= 1
        self._stop_highest([each for each in settled if not self._is_shadowed(each)], surplus, sure)

    def _stop_highest(self, running: list[Allocation], surplus: int, sure: bool) -> None:
        """A failed one keeps its place even so: if its name is due, any that runs goes instead."""
        spared = [each for each in self._absent if each.live][: max(0, surplus)]
        if spared:
            self._absent = list(filterfalse(set(spared).__contains__, self._absent))
            surplus -= len(spared)
        ended = chain(self._absent, filter(None, (each.previous for each in self._reschedules)))
        failed = {each.index for each in ended if not each.live}
        names = {each.index for each in running}
        sure = sure and len(names) == len(running)
        due = set(sorted(names | failed, reverse=True)[:surplus] if sure else ())
        for each in sorted(running, key=lambda each: -each.index)[: max(0, surplus)]:
            self.world.stop(each, f"the count is now {self.group.count}", each.index in due)
            self.unordered |= bool(failed) and each.index not in due

    def _is_shadowed(self, allocation: Allocation) -> bool:
        """Whether a promoted canary has taken its name."""
        is_old = allocation.job_version != self.job.version
        return is_old and not self.canaries_wanted and allocation.index in self._canary_indexes

    def _free_indexes(self, wanted: int) -> list[int]:
        taken = {each.index for each in chain(self.live.values(), self._absent)}
        taken |= {order.index for order in chain(self._moving, self._vacancies, self._reschedules)}
        return list(islice((index for index in count() if index not in taken), wanted))

    def _order_canaries(self) -> None:
        taken = {each.index for each in self.canaries} | {o.index for o in self._canary_orders}
        missing = self.canaries_wanted - len(self.canaries) - len(self._canary_orders)
        if missing > 0:
            lowest = [each.index for each, _ in self.outdated if each.id in self.live]
            unused = (index for index in count() if index not in lowest)
            for index in islice((i for i in chain(lowest, unused) if i not in taken), missing):
                self._canary_orders.append(Order(index, "a canary", canary=True))
                self._canary_indexes.add(index)

    def replacements(self) -> Iterator[Order]:
        while self._budget > 0 and not self._stuck and self.next_outdated():
            old, reason = self.outdated.popleft()
            self._budget -= 1
            index = self._free_indexes(1)[0] if self._is_shadowed(old) else old.index
            yield Order(index, reason, "replace", old)

    def new_orders(self) -> Iterator[Order]:
        held_back = self.canaries_wanted or self.halted
        for orders in (
            self._canary_orders,
            self._reschedules,
            deque() if held_back else self._vacancies,
            self._moving,
        ):
            while orders and not self._stuck:
                yield orders.popleft()

    def choose(self, order: Order) -> tuple[Placer, Choice | None]:
        placer = self.ask(self._placer_for(order))
        return placer, placer.choose(order.index, order.previous)

    def _placer_for(self, order: Order) -> Placer:
        """Until the canaries are promoted, what moves or has failed keeps its version."""
        if not (self.canaries_wanted and order.previous):
            return self.placer
        job = self.world.job_of(order.previous)
        group = job and job.group(self.group.name)
        if not (job and group) or job.version == self.job.version:
            return self.placer
        if job.version not in self._old_placers:
            self._old_placers[job.version] = Placer(self.world, job, group)
        return self._old_placers[job.version]

    def fail(self, order: Order) -> None:
        """The old allocation runs on, and the group's other orders wait behind this one."""
        if order.kind == "replace" and order.previous:
            self.world.hold(order.previous)
        self.retry(order)
        self._stuck = order
        self.note_failure()

    def retry(self, order: Order) -> None:
        if order.kind == "replace" and order.previous:
            self.outdated.appendleft(Outdated(order.previous, order.reason))
            self._budget += 1
        elif order.kind == "migrate":
            self._moving.appendleft(order)
        elif order.previous and not order.previous.live:
            self._reschedules.appendleft(order)
        else:
            (self._canary_orders if order.canary else self._vacancies).appendleft(order)

    def finish(self) -> None:
        while self._moving:
            order = self._moving.popleft()
            self._strand(order)
            order.kind, order.reason = "place", "waited for room"
            self._vacancies.append(order)
        if self._old_placers:
            landed = [each.allocation for each in self.placements[self._landed_before :]]
            old = [each for each in landed if each.job_version != self.job.version]
            self.outdated += classify(self.placer, old)

    def _strand(self, order: Order) -> None:
        self.world.record("stop", order.previous, None, f"{order.reason}, and it has nowhere to go")

    @property
    def has_more(self) -> bool:
        """A wave that turns healthy brings the next, even while new allocations are blocked."""
        moved_on = not self._stuck or len(self.placements) > self._landed_before
        return moved_on and self._wave_size() > 0 and bool(self.next_outdated())

    @property
    def blocked(self) -> list[Order]:
        return [self._stuck] if self._stuck else []

    @property
    def wanted(self) -> int:
        return self.group.count - sum(each.status == "complete" for each in self._absent)

    @property
    def unplaced(self) -> int:
        forgotten = min(self._forgotten, max(0, self.group.count - len(self.live)))
        missing = len(self._reschedules) + self._abandoned + forgotten
        if self.canaries_wanted and not self.halted:
            return missing + len(self._canary_orders)
        old = sum(each.id in self.live for each, _ in self.outdated)
        return missing + len(self._vacancies) + old

    @property
    def lost(self) -> int:
        before = self.census.at_first.get(self.group.name, 0)
        if not self.canaries_wanted:
            return max(0, min(before, self.wanted) - len(self.live))
        # Canaries are extra, so one that runs makes up for no other allocation.
        at_first = self.world.state.allocations_of(self.key)
        earlier = [a for a in at_first if a.canary and a.live and a.group == self.group.name]
        current, now = sum(a.job_version == self.job.version for a in earlier), len(self.canaries)
        others = min(before - len(earlier), self.wanted) - (len(self.live) - now)
        return max(0, others) + (0 if self.halted == "failed" else max(0, current - now))
