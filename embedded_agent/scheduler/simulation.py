"""One run of a draft: waves of evaluations, until nothing more happens."""

import math
from collections.abc import Callable, Iterator

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.scheduler.rollout.drain import Drainer
from embedded_agent.scheduler.rollout.evaluation import Rollout
from embedded_agent.scheduler.rollout.queue import Cause, Queue
from embedded_agent.scheduler.rollout.waiting import WaitingJobs, jobs_told_of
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
        # Tasks end at different times, and evaluations that they cause may overtake others.
        self._staggered = seed % 2 == 1 and stage.state.rules.quirks
        self._evicted: list[Rollout] = []
        self._waiting_jobs = WaitingJobs(self.world)
        self._should_stop, self._actions_seen = should_stop, 0
        for job in stage.jobs.values():
            self._rollout(job)
        draining = self._begin()
        drainer = Drainer(self.world, draining, self._drain)
        # Either a job's change or the drain of its nodes may be the first to act.
        self.races_a_drain = any(each.job in stage.jobs for each in draining)
        if self.races_a_drain:
            self._play_wave([self.rollouts[key] for key in stage.jobs if self._precedes_drain(key)])
        drainer.begin()
        self._play(drainer)
        self.undrained = drainer.remaining()
        # Whether it was a matter of chance which allocations were moved first, or stopped.
        self.by_lot = drainer.by_lot or self.world.by_lot

    @property
    def queues(self) -> list[Queue]:
        return [queue for each in self.rollouts.values() for queue in each.queues.values()]

    def _precedes_drain(self, key: JobKey) -> bool:
        """Canaries that already wait are promoted first. For the rest, chance decides."""
        stage = self.stage
        is_promoted = key in stage.promoted or key in stage.promoted_groups
        return self._jumbled or (is_promoted and stage.jobs[key] is stage.state.jobs.get(key))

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
        if world.rules.quirks:
            for job in jobs_told_of(world, list(filter(self._is_news, stage.nodes.values()))):
                self._rollout(job)
        return draining

    def _is_news(self, node: Node) -> bool:
        before = self.stage.state.nodes.get(node.id)
        if before is None or before.status != node.status:
            return True
        return node.accepts_work and not before.accepts_work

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
            due = self._prompt()
            if not due:
                drainer.step()
                due = self._due()
            if not due and not drainer.pass_deadline():
                return
            self._play_wave(due or self._due())

    def _due(self) -> list[Rollout]:
        return [each for each in self.rollouts.values() if each.is_due]

    def _prompt(self) -> list[Rollout]:
        """Those that wait for room get it before a next wave is healthy or a drain moves on."""
        if self._jumbled or not self._actions_seen:
            return []
        return [each for each in self.rollouts.values() if each.is_prompt]

    def _play_wave(self, due: list[Rollout]) -> None:
        world = self.world
        self._evaluate(due)
        # The evicted are evaluated at once, while all that was stopped still holds its room.
        while world.rules.quirks and not self._jumbled and (evicted := self._take_evicted()):
            world.let_stop_slowly()
            self._evaluate(evicted)
        if self._staggered and world.finish_stopping_some():
            self._wake_for_stops()
            self._evaluate([each for each in self.rollouts.values() if each.is_prompt])
        world.finish_stopping()
        self._wake_for_stops()
        for rollout in self.rollouts.values():
            rollout.promote_if_ready()

    def _wake_for_stops(self) -> None:
        actions = self.world.actions
        ended = [each for each in actions[self._actions_seen :] if each.kind != "update"]
        self._wake(list({each.old.node_id: None for each in ended if each.old}))
        self._actions_seen = len(actions)

    def _take_evicted(self) -> list[Rollout]:
        evicted, self._evicted = self._evicted, []
        return [each for each in dict.fromkeys(evicted) if each.was_evicted]

    def _evaluate(self, due: list[Rollout]) -> None:
        pending = self._in_order(due)
        while pending:
            pending.pop(0).evaluate(self._displace)
            if not pending:
                break
            self.world.let_stop_slowly()
            if self._staggered:
                for each in self._take_evicted():
                    if each not in pending:
                        pending.insert(self.world.rng.randint(0, len(pending)), each)
        self.world.end_wave()

    def _in_order(self, due: list[Rollout]) -> list[Rollout]:
        """Priority and then age decide, except that the draft's jobs begin in the draft's order."""
        if len(due) <= 1:
            return due
        staged = [each for each in due if each.job.key in self.stage.jobs]
        self.world.rng.shuffle(due)
        if self._jumbled:
            return due
        due.sort(key=_place_in_broker)
        if self.world.wave > 1:
            return due
        woken = [each for each in due if each.is_prompt and each not in staged]
        return woken + staged + [each for each in due if each not in woken and each not in staged]

    def _rollout(self, job: Job) -> Rollout:
        if (key := job.key) not in self.rollouts:
            self.rollouts[key] = Rollout(self.world, job)
        return self.rollouts[key]

    def _wake(self, node_ids: list[str]) -> None:
        if node_ids:
            for job in self._waiting_jobs.woken_by(node_ids, self.rollouts):
                self._rollout(job)

    def _drain(self, allocation: Allocation, reason: str) -> None:
        self._remove(allocation, "drain", reason)

    def _remove(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        self.world.release(allocation)
        self._displace(allocation, cause, reason)

    def _displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        if job := self.world.job(allocation.job):
            rollout = self._rollout(job)
            rollout.displace(allocation, cause, reason)
            if cause == "eviction":
                self._evicted.append(rollout)
        elif cause != "eviction":
            self.world.record("stop", allocation, None, reason, certain=True)


def _place_in_broker(rollout: Rollout) -> tuple[int, float]:
    blocked = rollout.blocked_evaluation
    if blocked and rollout.is_prompt and not rollout.was_evicted:
        return -blocked.priority, blocked.create_index
    return -rollout.job.priority, math.inf
