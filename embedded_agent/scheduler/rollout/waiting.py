"""Jobs outside the draft that would take the room which it frees or adds."""

from collections.abc import Collection, Iterator

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey, TaskGroup
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.backlog import is_active
from embedded_agent.scheduler.placement.preemption import may_evict
from embedded_agent.scheduler.world import World


class WaitingJobs:
    def __init__(self, world: World) -> None:
        self._world = world
        self._groups: list[WaitingGroup] | None = None

    def woken_by(self, node_ids: Collection[str], awake: Collection[JobKey]) -> Iterator[Job]:
        if self._groups is None:
            self._groups = list(self._all())
        for sleeper in self._groups:
            if sleeper.key not in awake and any(map(sleeper.could_use, node_ids)):
                yield sleeper.job

    def _all(self) -> Iterator["WaitingGroup"]:
        world = self._world
        for key, job in world.state.jobs.items():
            if key in world.stage.short or (job.on_every_node and is_active(job)):
                for group in job.groups:
                    if job.on_every_node or group.name in world.stage.short[key]:
                        yield WaitingGroup(world, job, group)


class WaitingGroup:
    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        self._world, self.job, self.key, self._group = world, job, job.key, group
        self._needs, self._demand = world.stage.asks(job, group)

    def could_use(self, node_id: str) -> bool:
        """In any run, so without what this one happens to have placed there."""
        world = self._world
        usage = world.usage[node_id]
        if self.job.on_every_node and any(map(self._is_own, usage.allocations)):
            return False
        if not (usage.node.accepts_work and self._needs.suits(usage.node)):
            return False
        if self.job.type == "sysbatch" and world.rules.quirks and not self._is_blocked_on(node_id):
            return False  # unlike a system job, it is not told of nodes that join
        staying = [each for each in usage.allocations if not self._might_yield(each)]
        return self._demand.fits(Usage.of(usage.node, staying, world.rules))

    def _is_blocked_on(self, node_id: str) -> bool:
        state = self._world.state
        node = state.nodes.get(node_id)
        return bool(node and node.accepts_work) and not self._demand.fits(state.usage(node_id))

    def _is_own(self, allocation: Allocation) -> bool:
        return allocation.job == self.key and allocation.group == self._group.name

    def _might_yield(self, allocation: Allocation) -> bool:
        world = self._world
        if allocation.id in world.added or allocation.job == self.key:
            return True
        other = world.job_of(allocation)
        return other is not None and may_evict(self.job, other.priority, world.rules)
