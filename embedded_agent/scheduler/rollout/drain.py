"""Nomad's drainer: services leave a few at a time, batch work at the deadline, system jobs last."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey, Migrate
from embedded_agent.scheduler.world import World


def leaves_last(job: Job) -> bool:
    """A storage plugin has to outlast what uses its volumes."""
    tasks = (task for group in job.stored.get("TaskGroups") or () for task in group["Tasks"])
    return job.type == "system" or any(task.get("CSIPluginConfig") for task in tasks)


class _Leaving(Struct):
    """The allocations that one group has on draining nodes."""

    waiting: list[Allocation]  # the last goes first
    live: dict[str, Allocation]  # all of the group's, as the run goes on
    must_run: float  # infinite if none moves before the deadline


def _must_run(job: Job, name: str) -> float:
    group = job.group(name)
    if group is None or job.type != "service":
        return math.inf
    return group.count - (group.migrate or Migrate()).max_parallel


class Drainer:
    def __init__(
        self,
        world: World,
        allocations: Iterable[Allocation],
        evacuate: Callable[[Allocation, str], None],
    ) -> None:
        self._world, self._evacuate = world, evacuate
        self._groups: list[_Leaving] = []
        # By node:
        self._first: defaultdict[str, list[tuple[str, _Leaving]]] = defaultdict(list)  # IDs
        self._last: defaultdict[str, list[Allocation]] = defaultdict(list)
        ordered = sorted(allocations, key=lambda each: (each.job, each.group, -each.index))
        for (key, name), members in groupby(ordered, attrgetter("job", "group")):
            self._enter(key, name, list(members))
        # Nomad moves them in no set order, which matters only where their versions differ.
        mixed = [g for g in self._groups if len({each.job_version for each in g.waiting}) > 1]
        for group in mixed:
            world.rng.shuffle(group.waiting)
        self.by_lot = bool(mixed)

    def _enter(self, key: JobKey, name: str, members: list[Allocation]) -> None:
        world, job = self._world, self._world.job(key)
        if job and not leaves_last(job):
            group = _Leaving(members, world.census(key).of(name), _must_run(job, name))
            self._groups.append(group)
            for each in members:
                self._first[each.node_id].append((each.id, group))
            return
        for each in members:
            drain = world.node(each.node_id).drain
            if drain and not (drain.ignore_system and (not job or job.type == "system")):
                self._last[each.node_id].append(each)

    def begin(self) -> None:
        self._force(lambda seconds: seconds < 0, "is drained by force")

    def step(self) -> None:
        """Move on as many as each group's `migrate` block allows, whether or not they fit."""
        for group in self._groups:
            while group.waiting and len(group.live) > group.must_run:
                self._move(group.waiting.pop(), "is draining")
        self._groups = [group for group in self._groups if group.waiting]
        self._stop_system_jobs()

    def pass_deadline(self) -> bool:
        """Whether anything was left for the deadline to stop."""
        return self._force(lambda seconds: seconds > 0, "reached its drain deadline")

    def remaining(self) -> list[Allocation]:
        """Of what has to leave before system jobs do."""
        return [each for group in self._groups for each in group.waiting if each.id in group.live]

    def _force(self, is_due: Callable[[float], bool], why: str) -> bool:
        def has_run_out(allocation: Allocation) -> bool:
            drain = self._world.node(allocation.node_id).drain
            return drain is not None and is_due(drain.deadline_s)

        late = list(filter(has_run_out, self.remaining()))
        for each in late:
            self._move(each, why)
        return bool(late)

    def _stop_system_jobs(self) -> None:
        for node_id in list(filter(self._is_cleared, self._last)):
            for each in self._last.pop(node_id):
                self._move(each, "is drained")

    def _is_cleared(self, node_id: str) -> bool:
        others = self._first[node_id]
        while others:
            allocation_id, group = others[-1]
            if allocation_id in group.live:
                return False
            others.pop()
        return True

    def _move(self, allocation: Allocation, why: str) -> None:
        """A rollout may have updated or stopped it in the meantime."""
        if current := self._world.census(allocation.job).of(allocation.group).get(allocation.id):
            self._evacuate(current, f"{self._world.node(current.node_id).name} {why}")
