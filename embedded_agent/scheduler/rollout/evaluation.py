"""One job's evaluations: its groups' orders are placed, checked again, and recorded."""

from collections.abc import Callable

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.scheduler.rollout.counted import CountedQueue
from embedded_agent.scheduler.rollout.queue import Cause, Landing, Order, Queue
from embedded_agent.scheduler.rollout.system import SystemQueue
from embedded_agent.scheduler.world import World

Displace = Callable[[Allocation, Cause, str], None]


class Rollout:
    def __init__(self, world: World, job: Job, on_eviction: Displace) -> None:
        self.world, self.job, self._on_eviction = world, job, on_eviction
        kind = SystemQueue if job.on_every_node else CountedQueue
        groups = [] if job.stopped else [each for each in job.groups if each.count]
        self.queues: dict[str, Queue] = {each.name: kind(world, job, each) for each in groups}
        self.promoted = False
        self.rejected = False  # the leader turned its plan down until it gave up
        self.miscounted = False  # and no deployment is sure to bring the evaluation that mends it
        self._opened = False
        self._nudged = True
        self._stops_seen = 0

    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        self._nudged = True
        if queue := self.queues.get(allocation.group):
            queue.displace(allocation, cause, reason)
        elif cause != "eviction":
            self.world.record("stop", allocation, None, reason, certain=True)

    @property
    def is_blocked(self) -> bool:
        return any(queue.blocked for queue in self.queues.values())

    @property
    def is_due(self) -> bool:
        return (
            self._nudged
            or any(queue.has_more for queue in self.queues.values())
            or (self.world.stops > self._stops_seen and self.is_blocked)
            or self._may_promote()
        )

    def evaluate(self) -> None:
        queues = list(self.queues.values())
        if len(queues) > 1:
            self.world.rng.shuffle(queues)
        if not self._opened:
            self._open(queues)
        if self._may_promote():
            self._promote()
        for queue in queues:
            queue.prepare()
        self._place(queues)
        for queue in queues:
            queue.finish()
        counted_twice = self.world.census(self.job.key).count_once_again()
        misled = [q for q in queues if counted_twice and q.blocked and q.placer.limits_by_property]
        self.miscounted |= any(not queue.update.max_parallel for queue in misled)
        self._nudged, self._stops_seen = bool(misled), self.world.stops

    def _open(self, queues: list[Queue]) -> None:
        self._opened = True
        for queue in queues:
            queue.open()
        for name, live in list(self.world.census(self.job.key).groups.items()):
            if name not in self.queues:
                kept = "the count is now 0" if self.job.group(name) else "its group is removed"
                for each in list(live.values()):
                    self.world.stop(each, "the job is stopped" if self.job.stopped else kept)

    def _may_promote(self) -> bool:
        waiting = [queue for queue in self.queues.values() if queue.canaries_wanted]
        if not waiting:
            return False
        stage, key = self.world.stage, self.job.key
        asked = key in stage.promoted or (stage.promote_all and key in stage.jobs)
        return all(
            (asked or queue.update.auto_promote)
            and not queue.halted
            and len(queue.canaries) >= queue.canaries_wanted
            for queue in waiting
        )

    def _promote(self) -> None:
        self.promoted = True
        for queue in self.queues.values():
            queue.canaries_wanted = 0
            for each in queue.canaries:
                self.world.release(each)
                self.world.hold(structs.replace(each, canary=False))

    def _place(self, queues: list[Queue]) -> None:
        """The leader rejects what overfills a node, and the scheduler tries a few more times."""
        self.rejected, fruitless = False, 0
        while True:
            for queue in queues:
                for placer in queue.placers.values():
                    placer.begin_evaluation()
            landings = self._attempt(queues)
            accepted, rejected = self._check(landings)
            for landing in reversed(rejected):
                self._undo(landing)
            for landing in accepted:
                self._record(landing)
            fruitless = 0 if accepted else fruitless + 1
            if not rejected:
                return
            if fruitless == (2 if self.job.runs_to_completion else 5):
                self.rejected = True
                self._attempt(queues, hopeless=True)
                return

    def _attempt(self, queues: list[Queue], hopeless: bool = False) -> list[Landing]:
        landings = []
        batches = [(queue, queue.replacements()) for queue in queues]
        for queue, orders in batches + [(queue, queue.placements()) for queue in queues]:
            for order in orders:
                if order.kind == "replace" and order.previous:
                    self.world.release(order.previous)
                if not hopeless and (landing := self._land(queue, order)):
                    landings.append(landing)
                else:
                    queue.fail(order)
        return landings

    def _land(self, queue: Queue, order: Order) -> Landing | None:
        placer, choice = queue.choose(order)
        if choice is None:
            return None
        world, demand, grant, group = self.world, placer.demand, choice.grant, queue.group.name
        if choice.eviction:
            for victim in choice.eviction.victims:
                world.release(victim)
        allocation = Allocation(
            world.new_id(),
            queue.name_of(order.index),
            queue.key,
            group,
            choice.node.id,
            placer.job.version,
            grant.cpu_mhz,
            demand.memory_mb,
            demand.disk_mb,
            grant.cores,
            grant.ports,
            grant.devices,
            canary=order.canary,
        )
        world.hold(allocation)
        return Landing(queue, order, choice, allocation)

    def _check(self, landings: list[Landing]) -> tuple[list[Landing], list[Landing]]:
        """The accepted and the rejected. Only too small an eviction can overfill a node."""
        usages = [
            self.world.usage[each.choice.node.id] for each in landings if each.choice.eviction
        ]
        overfull = {
            usage.node.id
            for usage in usages
            if min(usage.free_mhz, usage.free_memory_mb, usage.free_disk_mb) < 0
        }
        if not overfull:
            return landings, []
        if self.job.all_at_once:
            return [], landings
        return (
            [each for each in landings if each.choice.node.id not in overfull],
            [each for each in landings if each.choice.node.id in overfull],
        )

    def _undo(self, landing: Landing) -> None:
        order, eviction = landing.order, landing.choice.eviction
        self.world.release(landing.allocation)
        for victim in eviction.victims if eviction else ():
            self.world.hold(victim)
        if order.kind == "replace" and order.previous:
            self.world.hold(order.previous)
        landing.queue.unordered = True
        landing.queue.retry(order)

    def _record(self, landing: Landing) -> None:
        world, order, choice = self.world, landing.order, landing.choice
        old = None if order.kind == "place" else order.previous
        reason = f"a canary: {order.reason}" if order.canary and old else order.reason
        landing.action = world.record(
            order.kind, old, landing.allocation, reason, scores=choice.scores
        )
        landing.queue.landings.append(landing)
        if choice.eviction:
            for victim, priority in zip(*choice.eviction[:2], strict=True):
                why = f"preempted by {self.job.id} (priority {self.job.priority} over {priority})"
                if victim.desired == "run":  # one that is stopping anyway loses nothing
                    landing.evictions += (world.record("evict", victim, None, why),)
                    self._on_eviction(victim, "eviction", f"evicted from {choice.node.name}")
