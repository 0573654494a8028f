"""Nomad's evaluation broker: which jobs are evaluated in a wave, and in which order."""

import math

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.scheduler.rollout.evaluation import Rollout
from embedded_agent.scheduler.rollout.queue import Cause
from embedded_agent.scheduler.rollout.waiting import WaitingJobs
from embedded_agent.scheduler.world import World


def is_jumbled(seed: int) -> bool:
    """Servers evaluate several jobs at once, so now and then no order holds at all."""
    return seed % 4 == 3


class Broker:
    """The seed decides how far a run strays from the expected timing. Seed 0 keeps to it."""

    def __init__(self, world: World, seed: int) -> None:
        self._world = world
        self.rollouts: dict[JobKey, Rollout] = {}
        # Tasks end at different times, and the evaluations of the evicted may overtake others.
        self._is_staggered = seed % 2 == 1 and world.rules.quirks
        self.is_jumbled = is_jumbled(seed)
        self._waiting_jobs = WaitingJobs(world)
        self._evicted: list[Rollout] = []
        self._actions_seen = 0

    def rollout(self, job: Job) -> Rollout:
        """A job's first is due at once."""
        if (key := job.key) not in self.rollouts:
            self.rollouts[key] = Rollout(self._world, job)
        return self.rollouts[key]

    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        if job := self._world.job(allocation.job):
            rollout = self.rollouts.get(allocation.job) or self.rollout(job)
            rollout.displace(allocation, cause, reason)
            if cause == "eviction":
                self._evicted.append(rollout)
        elif cause != "eviction":
            self._world.record("stop", allocation, None, reason, certain=True)

    def wake(self, node_ids: list[str]) -> None:
        """Room has appeared on these nodes."""
        if node_ids:
            for job in self._waiting_jobs.woken_by(node_ids, self.rollouts):
                self.rollout(job)

    def wake_all(self) -> None:
        for job in self._waiting_jobs.jobs():
            self.rollout(job)

    def due(self) -> list[Rollout]:
        return [each for each in self.rollouts.values() if each.is_due]

    def due_first(self) -> list[Rollout]:
        """The rollouts that wait for room.

        They get it before a next wave is healthy or a drain moves on.
        """
        if self.is_jumbled or not self._actions_seen:
            return []
        return self._prompt()

    def _prompt(self) -> list[Rollout]:
        return [each for each in self.rollouts.values() if each.is_prompt]

    def play_wave(self, due: list[Rollout]) -> None:
        """What follows promptly on a wave is numbered with the next one."""
        world = self._world
        is_timed = not (self._actions_seen and due and all(each.is_prompt for each in due))
        self._evaluate(due)
        if is_timed:
            world.end_wave()
        # The evicted are evaluated at once, while all that was stopped still holds its room.
        while world.rules.quirks and not self.is_jumbled and (evicted := self._take_evicted()):
            world.let_stop_slowly()
            self._evaluate(evicted)
        if self._is_staggered and world.finish_stopping_some():
            self._wake_for_stops()
            self._evaluate(self._prompt())
        world.finish_stopping()
        self._wake_for_stops()
        for rollout in self.rollouts.values():
            rollout.promote_if_ready()

    def _wake_for_stops(self) -> None:
        actions = self._world.actions
        ended = [each for each in actions[self._actions_seen :] if each.kind != "update"]
        self.wake(list({each.old.node_id: None for each in ended if each.old}))
        self._actions_seen = len(actions)

    def _take_evicted(self) -> list[Rollout]:
        evicted, self._evicted = self._evicted, []
        return [each for each in dict.fromkeys(evicted) if each.was_evicted]

    def _evaluate(self, due: list[Rollout]) -> None:
        world, pending = self._world, self._in_order(due)
        if any(each.acted_in == world.wave for each in due):
            world.end_wave()
        while pending:
            pending.pop(0).evaluate(self.displace)
            if not pending:
                break
            world.let_stop_slowly()
            if self._is_staggered:
                for each in self._take_evicted():
                    if each not in pending:
                        pending.insert(world.rng.randint(0, len(pending)), each)

    def _in_order(self, due: list[Rollout]) -> list[Rollout]:
        """Priority and then age decide, except that the draft's jobs begin in the draft's order."""
        if len(due) <= 1:
            return due
        world = self._world
        is_first = world.wave == 1
        staged = [each for each in due if each.key in world.stage.jobs] if is_first else []
        world.rng.shuffle(due)
        if self.is_jumbled:
            return due
        due.sort(key=_priority_and_age)
        if not is_first:
            return due
        others = [each for each in due if each.key not in world.stage.jobs]
        woken = [each for each in others if each.is_prompt]
        return woken + staged + [each for each in others if not each.is_prompt]


def _priority_and_age(rollout: Rollout) -> tuple[int, float]:
    blocked = rollout.blocked_evaluation
    if blocked and rollout.is_prompt and not rollout.was_evicted:
        return -blocked.priority, blocked.create_index
    return -rollout.job.priority, math.inf
