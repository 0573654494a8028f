"""One run of a draft: waves of evaluations, until nothing more happens."""

from collections.abc import Callable, Iterator

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.scheduler.rollout.drain import Drainer
from embedded_agent.scheduler.rollout.evaluation import Rollout
from embedded_agent.scheduler.rollout.queue import Cause, Queue
from embedded_agent.scheduler.rollout.waiting import WaitingJobs
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.world import World

ShouldStop = Callable[[], bool]
_ONE_IN_SO_MANY_JUMBLED = 4


class Stopped(Exception):
    """The caller no longer wants the plan."""


class Run:
    """Nothing in it points back at its owner, so it is freed at once and with no collection."""

    def __init__(self, stage: Stage, seed: int, should_stop: ShouldStop | None = None) -> None:
        self.stage, self.world = stage, World(stage, seed)
        self.rollouts: dict[JobKey, Rollout] = {}
        # Servers evaluate several jobs at once, so now and then the expected order does not hold.
        self._jumbled = seed % _ONE_IN_SO_MANY_JUMBLED == _ONE_IN_SO_MANY_JUMBLED - 1
        self._waiting_jobs = WaitingJobs(self.world)
        self._should_stop, self._actions_seen = should_stop, 0
        for job in stage.jobs.values():
            self._rollout(job)
        draining = self._begin()
        drainer = Drainer(self.world, draining, self._drain)
        # Either a job's change or the drain of its nodes may be the first to act.
        self.races_a_drain = any(each.job in stage.jobs for each in draining)
        if self.races_a_drain and self._jumbled:
            self._play_wave([self.rollouts[key] for key in stage.jobs])
        drainer.begin()
        self._play(drainer)
        self.undrained, self.drains_by_lot = drainer.remaining(), drainer.by_lot

    @property
    def queues(self) -> list[Queue]:
        return [queue for each in self.rollouts.values() for queue in each.queues.values()]

    def _begin(self) -> list[Allocation]:
        """Displace what has to go at once, and return what a drain has to move."""
        stage, world, draining = self.stage, self.world, []
        for each in self._affected():
            node = world.node(each.node_id)
            if node.status == "down":
                self._remove(each, "loss", f"{node.name} is down")
            elif each in stage.rescheduled:
                self._remove(each, "request", "stopped on request")
            elif node.id in stage.repaired and (gone := each.cores & ~node.topology.usable):
                self._remove(each, "request", f"core {cpuset.show(gone)} is no longer usable")
            elif node.drain:
                draining.append(each)
        self._wake([node.id for node in stage.nodes.values() if node.accepts_work])
        return draining

    def _affected(self) -> Iterator[Allocation]:
        """A drain or loss from before the draft is followed only for the draft's own jobs."""
        stage, state = self.stage, self.stage.state
        found = {each.id: each for each in stage.rescheduled}
        for node_id in (*stage.nodes, *stage.repaired):
            found |= {each.id: each for each in state.allocations_on(node_id)}
        for key in stage.jobs:
            found |= {each.id: each for each in state.allocations_of(key)}
        return (each for each in found.values() if each.live and each.node_id in state.nodes)

    def _play(self, drainer: Drainer) -> None:
        while True:
            if self._should_stop and self._should_stop():
                raise Stopped
            drainer.step()
            due = [each for each in self.rollouts.values() if each.is_due]
            if not due and not drainer.pass_deadline():
                return
            self._play_wave(due)

    def _play_wave(self, due: list[Rollout]) -> None:
        world = self.world
        for position, rollout in enumerate(self._in_order(due)):
            if position:
                world.let_stop_slowly()
            rollout.evaluate(self._displace)
        world.end_wave()
        ended = [each for each in world.actions[self._actions_seen :] if each.kind != "update"]
        self._wake(list({each.old.node_id: None for each in ended if each.old}))
        self._actions_seen = len(world.actions)

    def _in_order(self, due: list[Rollout]) -> list[Rollout]:
        """The draft's order at first. Then those that wait for room get it before a next wave."""
        if len(due) == 1:
            return due
        staged = [each for each in due if each.job.key in self.stage.jobs]
        self.world.rng.shuffle(due)
        if self._jumbled:
            return due
        if self.world.wave == 1:
            due.sort(key=lambda each: -each.job.priority)
            return staged + [each for each in due if each not in staged]
        return sorted(
            due, key=lambda each: (each in staged and not each.is_blocked, -each.job.priority)
        )

    def _rollout(self, job: Job) -> Rollout:
        if (key := job.key) not in self.rollouts:
            self.rollouts[key] = Rollout(self.world, job)
        return self.rollouts[key]

    def _wake(self, node_ids: list[str]) -> None:
        for job in self._waiting_jobs.woken_by(node_ids, self.rollouts) if node_ids else ():
            self._rollout(job)

    def _drain(self, allocation: Allocation, reason: str) -> None:
        self._remove(allocation, "drain", reason)

    def _remove(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        self.world.release(allocation)
        self._displace(allocation, cause, reason)

    def _displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        if job := self.world.job(allocation.job):
            self._rollout(job).displace(allocation, cause, reason)
        elif cause != "eviction":
            self.world.record("stop", allocation, None, reason, certain=True)
