"""Nomad's drainer: services leave a few at a time, batch work at the deadline, system jobs last."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey, Migrate
from embedded_agent.scheduler.world import World


def leaves_last(job: Job) -> bool:
    """A storage plugin has to outlast what uses its volumes."""
    tasks = (task for group in job.stored.get("TaskGroups") or () for task in group["Tasks"])
    return job.type == "system" or any(task.get("CSIPluginConfig") for task in tasks)


class Drainer:
    def __init__(
        self,
        world: World,
        allocations: Iterable[Allocation],
        evacuate: Callable[[Allocation, str], None],
    ) -> None:
        self._world, self._evacuate = world, evacuate
        self._groups: dict[tuple[JobKey, str], list[Allocation]] = {}
        # By node:
        self._first: defaultdict[str, list[Allocation]] = defaultdict(list)
        self._last: defaultdict[str, list[Allocation]] = defaultdict(list)
        for each in sorted(allocations, key=lambda each: (each.job, each.group, -each.index)):
            job, drain = world.job(each.job), world.node(each.node_id).drain
            if job and not leaves_last(job):
                self._groups.setdefault((each.job, each.group), []).append(each)
                self._first[each.node_id].append(each)
            elif drain and not (drain.ignore_system and (not job or job.type == "system")):
                self._last[each.node_id].append(each)
        # Nomad moves them in no set order, which matters only where their versions differ.
        mixed = [g for g in self._groups.values() if len({each.job_version for each in g}) > 1]
        for waiting in mixed:
            world.rng.shuffle(waiting)
        self.by_lot = bool(mixed)

    def begin(self) -> None:
        self._force(lambda seconds: seconds < 0, "is drained by force")

    def step(self) -> None:
        """Move on as many as each group's `migrate` block allows, whether or not they fit."""
        for (key, name), waiting in list(self._groups.items()):
            job = self._world.job(key)
            group = job and job.type == "service" and job.group(name)
            live = self._world.census(key).of(name)
            must_run = group.count - (group.migrate or Migrate()).max_parallel if group else None
            while waiting and must_run is not None and len(live) > must_run:
                self._move(waiting.pop(), "is draining")
            if not waiting:
                del self._groups[key, name]
        self._stop_system_jobs()

    def pass_deadline(self) -> bool:
        """Whether anything was left for the deadline to stop."""
        return self._force(lambda seconds: seconds > 0, "reached its drain deadline")

    def remaining(self) -> list[Allocation]:
        """Of what has to leave before system jobs do."""
        waiting = [each for group in self._groups.values() for each in group]
        return [each for each in waiting if self._current(each)]

    def _force(self, is_due: Callable[[float], bool], why: str) -> bool:
        def has_run_out(allocation: Allocation) -> bool:
            drain = self._world.node(allocation.node_id).drain
            return drain is not None and is_due(drain.deadline_s)

        late = list(filter(has_run_out, self.remaining()))
        for each in late:
            self._move(each, why)
        return bool(late)

    def _stop_system_jobs(self) -> None:
        for node_id, last in list(self._last.items()):
            others = self._first[node_id]
            while others and not self._current(others[-1]):
                others.pop()
            if not others:
                del self._last[node_id]
                for each in last:
                    self._move(each, "is drained")

    def _current(self, allocation: Allocation) -> Allocation | None:
        """A rollout may have updated or stopped it in the meantime."""
        return self._world.census(allocation.job).of(allocation.group).get(allocation.id)

    def _move(self, allocation: Allocation, why: str) -> None:
        if current := self._current(allocation):
            self._evacuate(current, f"{self._world.node(current.node_id).name} {why}")
