"""One job's evaluations: when one is due, and what its groups do in it."""

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.scheduler.rollout.applier import Displace, PlanApplier
from embedded_agent.scheduler.rollout.counted import CountedQueue
from embedded_agent.scheduler.rollout.queue import Cause, Queue
from embedded_agent.scheduler.rollout.system import SystemQueue
from embedded_agent.scheduler.world import World


class Rollout:
    def __init__(self, world: World, job: Job) -> None:
        self.world, self.job = world, job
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

    def evaluate(self, on_eviction: Displace) -> None:
        queues = list(self.queues.values())
        if len(queues) > 1:
            self.world.rng.shuffle(queues)
        if not self._opened:
            self._open(queues)
        if self._may_promote():
            self._promote()
        for queue in queues:
            queue.prepare()
        self.rejected = not PlanApplier(self.world, self.job, queues, on_eviction).place()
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
