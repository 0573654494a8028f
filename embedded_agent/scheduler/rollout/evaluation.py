"""One job's evaluations: when one is due, and what its groups do in it."""

from embedded_agent.model.allocation import Allocation, BlockedEvaluation
from embedded_agent.model.job import Job
from embedded_agent.scheduler.rollout import promotion
from embedded_agent.scheduler.rollout.applier import Displace, PlanApplier
from embedded_agent.scheduler.rollout.counted import CountedQueue
from embedded_agent.scheduler.rollout.queue import Cause, Queue
from embedded_agent.scheduler.rollout.system import SystemQueue
from embedded_agent.scheduler.rollout.waiting import wakes
from embedded_agent.scheduler.world import World


class Rollout:
    def __init__(self, world: World, job: Job) -> None:
        self.world, self.job, self.key = world, job, job.key
        kind = SystemQueue if job.on_every_node else CountedQueue
        groups = [] if job.stopped else [each for each in job.groups if each.count]
        self.queues: dict[str, Queue] = {each.name: kind(world, job, each) for each in groups}
        self.promoted: set[str] = set()  # groups
        self.rejected = False  # the leader turned its plan down until it gave up
        self.miscounted = False  # it counted updates in place twice, and no deployment mends that
        self.acted_in = 0  # the latest wave in which it did anything
        self.was_evicted = False  # since its last evaluation
        self.blocked_evaluation = (world.state.blocked or {}).get(self.key)
        self._applier = PlanApplier(world, job, self.queues)
        self._opened = self._has_had_canaries = False
        self._is_pending = True  # an evaluation is, besides the blocked one
        self._stops_seen = self._reports_seen = 0

    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        self._is_pending = True
        self.was_evicted |= cause == "eviction"
        if queue := self.queues.get(allocation.group):
            queue.displace(allocation, cause, reason)
        elif cause != "eviction":
            self.world.record("stop", allocation, None, reason, certain=True)

    @property
    def is_blocked(self) -> bool:
        return any(queue.blocked for queue in self.queues.values())

    @property
    def is_due(self) -> bool:
        return self._is_pending or self._is_woken

    @property
    def _is_woken(self) -> bool:
        world, blocked = self.world, self.blocked_evaluation
        if not (blocked and world.stops > self._stops_seen):
            return False
        # To wake in vain changes nothing, unless the evaluation would also mend another group.
        if not (world.rules.quirks and any(queue.given_up for queue in self.queues.values())):
            return True
        reports = world.reported_on[self._reports_seen :]
        return any(wakes(world, self.job, blocked, node_id) for node_id in reports)

    @property
    def is_prompt(self) -> bool:
        """Due at once, and not only when the last wave is healthy or the drainer moves on."""
        if self.was_evicted:
            return True
        if not self._opened:
            return not self.is_displaced and self.key not in self.world.stage.jobs
        return self._is_woken

    def evaluate(self, on_eviction: Displace) -> None:
        queues, first_action = list(self.queues.values()), len(self.world.actions)
        if len(queues) > 1:
            self.world.rng.shuffle(queues)
        # A system job's blocked evaluation lasts until it wakes.
        unblocks = self.job.type != "system" or (self.is_prompt and not self.was_evicted)
        self._applier.submit_again()
        if self._opened:
            for queue in queues:
                queue.look_again()
        else:
            self._open(queues)
        self.promote_if_ready()
        for queue in queues:
            queue.begin_evaluation()
        self.rejected = not self._applier.apply(queues, first_action, on_eviction)
        if self.is_blocked:
            self._block()
        elif unblocks:
            self.blocked_evaluation = None
        if len(self.world.actions) > first_action:
            self.acted_in = self.world.wave
        self._is_pending = any(queue.has_more for queue in queues)
        self.miscounted = False
        if self.world.census(self.key).count_once_again():
            self._note_miscount(queues)
        self._stops_seen, self._reports_seen = self.world.stops, len(self.world.reported_on)
        self.was_evicted = False

    def _note_miscount(self, queues: list[Queue]) -> None:
        """A deployment of any of its groups brings another evaluation, which counts rightly."""
        misled = [queue for queue in queues if queue.blocked and queue.placer.limits_by_property]
        if misled and any(queue.in_deployment and queue.live for queue in queues):
            self._is_pending = True
        else:
            self.miscounted = bool(misled)

    def _open(self, queues: list[Queue]) -> None:
        self._opened = True
        for queue in queues:
            queue.open()
            self._has_had_canaries |= queue.canaries_wanted > 0
        for name, live in list(self.world.census(self.key).groups.items()):
            if name not in self.queues:
                kept = "the count is now 0" if self.job.group(name) else "its group is removed"
                for each in list(live.values()):
                    self.world.stop(each, "the job is stopped" if self.job.stopped else kept)

    def _block(self) -> None:
        """A blocked evaluation that wakes in vain keeps its age. Any other makes a new one."""
        job, world, before = self.job, self.world, self.blocked_evaluation
        only_woken = job.key not in world.stage.jobs and not (self.is_displaced or self.rejected)
        age = before.create_index if before and only_woken else world.next_index()
        groups = tuple(name for name, queue in self.queues.items() if queue.blocked)
        self.blocked_evaluation = BlockedEvaluation(
            job.key, job.priority, age, self.rejected, groups
        )

    @property
    def is_displaced(self) -> bool:
        return any(queue.displaced for queue in self.queues.values())

    def promote_if_ready(self) -> None:
        if not (self._has_had_canaries and any(q.canaries_wanted for q in self.queues.values())):
            return
        stage, queues = self.world.stage, list(self.queues.values())
        named = stage.promoted_groups.get(self.key, ())
        self._promote([queue for queue in queues if queue.group.name in named])
        if self.key in stage.promoted or promotion.promotes_itself(queues):
            self._promote(queues)

    def _promote(self, queues: list[Queue]) -> None:
        if promotion.can_promote(queues):
            promotion.promote(queues)
            self.promoted.update(queue.group.name for queue in queues)
            self._is_pending = True
