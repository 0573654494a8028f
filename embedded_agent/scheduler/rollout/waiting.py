"""Which jobs outside the draft Nomad evaluates, because room appears or a node changes."""

from collections.abc import Collection, Iterator
from functools import cached_property

from embedded_agent.model.allocation import Allocation, BlockedEvaluation
from embedded_agent.model.job import Job, JobKey, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.backlog import is_active
from embedded_agent.scheduler.placement.computed_class import (
    class_outline,
    computed_class,
    escapes_classes,
)
from embedded_agent.scheduler.placement.preemption import may_evict
from embedded_agent.scheduler.rollout.property_counts import has_distinct_property
from embedded_agent.scheduler.world import World


def jobs_told_of(world: World, nodes: Collection[Node]) -> Iterator[Job]:
    """The jobs evaluated when nodes join, turn eligible or go down: theirs, and system jobs."""
    state = world.state
    if not nodes:
        return
    residents = []
    for node in nodes:
        for each in state.allocations_on(node.id):
            job = state.jobs.get(each.job)
            if job and is_active(job) and _is_told(job, each):
                residents.append(job)
    system = [job for job in state.jobs.values() if job.type == "system" and not job.stopped]
    state.require_specs(job.key for job in (*residents, *system))
    yield from residents
    for job in system:
        feasibility, _ = world.stage.asks(job, job.groups[0])
        if any(map(feasibility.in_scope, nodes)):
            yield job


def _is_told(job: Job, allocation: Allocation) -> bool:
    if job.on_every_node:
        return False
    return allocation.holds_resources or (job.type == "service" and allocation.desired == "run")


def wakes(world: World, job: Job, blocked: BlockedEvaluation, node_id: str) -> bool:
    """A blocked evaluation sleeps through news of the node classes that it has ruled out."""
    node = world.node(node_id)
    if node.status == "down":
        return False
    groups = [each for each in job.groups if each.name in blocked.groups] or job.groups
    for group in groups:
        feasibility, _ = world.stage.asks(job, group)
        if escapes_classes(group) or feasibility.suits(node) or not feasibility.in_scope(node):
            return True
    # It has ruled out only the classes that it met, on the nodes that took work at the time.
    outline, nodes = class_outline(node), list(world.state.nodes.values())
    if blocked is not (world.state.blocked or {}).get(job.key):
        nodes = [world.node(each.id) for each in nodes]
    alike = (each for each in nodes if each.accepts_work and class_outline(each) == outline)
    if computed_class(node) not in map(computed_class, alike):
        return True
    # A system job blocks at its first failure, having met some of the nodes in any order.
    return job.on_every_node and world.toss()


class WaitingJobs:
    """The jobs with a blocked evaluation. All wake together, but most would find nothing new."""

    def __init__(self, world: World) -> None:
        self._world = world

    def jobs(self) -> list[Job]:
        return [group.job for group in self._groups]

    def woken_by(self, node_ids: Collection[str], awake: Collection[JobKey]) -> Iterator[Job]:
        for group in self._groups:
            if group.key not in awake and group.may_gain_from(node_ids):
                yield group.job

    @cached_property
    def _groups(self) -> list["WaitingGroup"]:
        world, state = self._world, self._world.state
        if state.blocked is None:
            return list(self._inferred())
        state.require_specs(state.blocked)
        jobs = [state.jobs[key] for key in state.blocked if key in state.jobs]
        jobs = [job for job in jobs if not job.stopped]
        return [WaitingGroup(world, job, group) for job in jobs for group in job.groups]

    def _inferred(self) -> Iterator["WaitingGroup"]:
        """Where no server has said who waits: system jobs, and groups that lack allocations."""
        world = self._world
        for key, job in world.state.jobs.items():
            if key in world.stage.short or (job.on_every_node and is_active(job)):
                for group in job.groups:
                    if job.on_every_node or group.name in world.stage.short[key]:
                        yield WaitingGroup(world, job, group)


class WaitingGroup:
    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        self._world, self.job, self.key, self._group = world, job, job.key, group
        self._blocked = (world.state.blocked or {}).get(job.key)
        self._feasibility, self._request = world.stage.asks(job, group)

    def may_gain_from(self, node_ids: Collection[str]) -> bool:
        blocked, could_use = self._blocked, any(map(self._could_use, node_ids))
        if blocked is None:
            return could_use
        if not (
            could_use or blocked.rejected or self._may_have_miscounted or self._has_new_victims
        ):
            return False
        return any(wakes(self._world, self.job, blocked, each) for each in node_ids)

    @property
    def _may_have_miscounted(self) -> bool:
        """See `Census.count_twice`. With a deployment, the next evaluation has mended that."""
        update = self._group.update
        return has_distinct_property(self.job) and not (update and update.max_parallel)

    @cached_property
    def _has_new_victims(self) -> bool:
        """Lowering a job's priority wakes nothing, so whoever could now evict it has yet to try."""
        world, blocked = self._world, self._blocked
        if blocked is None or self.job.type not in world.rules.preempting:
            return False
        for job in (*world.state.jobs.values(), *world.stage.jobs.values()):
            is_changed = job.modify_index > blocked.create_index
            if is_changed and may_evict(self.job, job.priority, world.rules):
                node_ids = {each.node_id for each in world.state.allocations_of(job.key)}
                if any(map(self._could_use, node_ids & world.state.nodes.keys())):
                    return True
        return False

    def _could_use(self, node_id: str) -> bool:
        """Whether the job could use the node in any run, whatever this run has placed there."""
        world = self._world
        usage = world.usage[node_id]
        if not usage.node.accepts_work:
            return False
        if self.job.on_every_node and any(map(self._is_own, usage.allocations)):
            return False
        if not self._feasibility.suits(usage.node):
            return False
        is_inferred = self._blocked is None and world.rules.quirks
        if self.job.type == "sysbatch" and is_inferred and not self._lacked_room_on(node_id):
            return False  # unlike a system job, it is not told of nodes that join
        staying = [each for each in usage.allocations if not self._might_yield(each)]
        return self._request.fits(Usage.of(usage.node, staying, world.rules))

    def _lacked_room_on(self, node_id: str) -> bool:
        state = self._world.state
        node = state.nodes.get(node_id)
        return bool(node and node.accepts_work) and not self._request.fits(state.usage(node_id))

    def _is_own(self, allocation: Allocation) -> bool:
        return allocation.job == self.key and allocation.group == self._group.name

    def _might_yield(self, allocation: Allocation) -> bool:
        world = self._world
        if allocation.id in world.added or allocation.job == self.key:
            return True
        if allocation.desired != "run":
            return True
        other = world.job_of(allocation)
        return other is not None and may_evict(self.job, other.priority, world.rules)
