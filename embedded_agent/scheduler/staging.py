"""A draft as the servers would take it in: changed nodes, new job versions, and refusals."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from uuid import NAMESPACE_OID, uuid5

from msgspec import structs

from embedded_agent.jobspec.derived import to_preview
from embedded_agent.jobspec.scaling import require_scalable, scaled
from embedded_agent.model import draft as changes
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import Change, Draft, JobSource
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey, Spec, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.model.variables import VariableKey
from embedded_agent.scheduler.backlog import short_jobs, stopping
from embedded_agent.scheduler.placement.feasibility import Candidates, Feasibility
from embedded_agent.scheduler.placement.fit import ResourceRequest
from embedded_agent.scheduler.placement.reservations import (
    ReservationConflicts,
    reservation_conflicts,
)
from embedded_agent.scheduler.refusals import require_admissible
from embedded_agent.scheduler.replacement import replacement_reason

MOST_ADDED_NODES = 10_000


@dataclass
class Stage:
    """Every simulated run of a draft starts from the same stage, and leaves it as it is."""

    state: ClusterState
    nodes: dict[str, Node] = field(default_factory=dict)  # only those changed or added
    jobs: dict[JobKey, Job] = field(default_factory=dict)  # to evaluate, in the draft's order
    sources: dict[JobKey, JobSource] = field(default_factory=dict)  # of the jobs read from files
    promoted: set[JobKey] = field(default_factory=set)  # as soon as their canaries run
    # Of a job whose other groups go on waiting:
    promoted_groups: dict[JobKey, tuple[str, ...]] = field(default_factory=dict)
    abandoned: set[JobKey] = field(default_factory=set)  # their deployments are failed, and stay
    purged: set[JobKey] = field(default_factory=set)
    repaired: list[str] = field(default_factory=list)  # nodes
    cordoned_late: list[str] = field(default_factory=list)  # nodes, after a job has changed
    rescheduled: list[Allocation] = field(default_factory=list)
    stopping: list[Allocation] = field(default_factory=list)  # before the draft
    # Where no server has said who waits: the groups that lacked allocations before the draft.
    short: dict[JobKey, tuple[str, ...]] = field(default_factory=dict)
    variables: list[VariableKey] = field(default_factory=list)  # that are written or deleted
    configuration: changes.ConfigureScheduler | None = None  # `state` has its settings already
    unconfigured: ClusterState | None = None  # the state without them
    wakes_blocked_jobs: bool = False  # to show what new settings would let them do
    # Worked out by the first run that needs them:
    candidates: dict[Hashable, Candidates] = field(default_factory=dict)
    _asks: dict[tuple[int, str], tuple[Job, Feasibility, ResourceRequest]] = field(
        default_factory=dict
    )
    _reasons: dict[tuple[JobKey, str, int], str] = field(default_factory=dict)

    @cached_property
    def reservation_conflicts(self) -> ReservationConflicts:
        return reservation_conflicts(self.state, self.nodes.values())

    def node(self, node_id: str) -> Node:
        node = self.nodes.get(node_id) or self.state.nodes.get(node_id)
        if node is None:
            raise NomadtuiError(f"the node {node_id} is no longer in the cluster")
        return node

    def job(self, key: JobKey) -> Job:
        job = self.jobs.get(key) or self.state.jobs.get(key)
        if job is None:
            raise NomadtuiError(f'there is no job "{key.id}" in the namespace "{key.namespace}"')
        return job

    def asks(self, job: Job, group: TaskGroup) -> tuple[Feasibility, ResourceRequest]:
        key, state = (id(job), group.name), self.state

        def work_out() -> tuple[Job, Feasibility, ResourceRequest]:
            """It holds the job, so that no other can have its identity."""
            return (
                job,
                Feasibility(job, group, state.rules, state.volumes),
                ResourceRequest(group, state.rules),
            )

        if key not in self._asks:
            lasting = job is state.jobs.get(job.key)
            self._asks[key] = state.from_job(job.key, key, work_out) if lasting else work_out()
        return self._asks[key][1:]

    def why_replaced(self, allocation: Allocation) -> str | None:
        """What in its job has changed too much for it to stay; None if its version is unknown."""
        key, state = (allocation.job, allocation.group, allocation.job_version), self.state
        if key not in self._reasons and (old := self._job_of(allocation)):
            new = self.job(allocation.job)
            self._reasons[key] = replacement_reason(old, new, key[1], state.rules, state.salt)
        return self._reasons.get(key)

    def _job_of(self, allocation: Allocation) -> Job | None:
        """Stopping a job makes a version that differs from the last in nothing else."""
        job = self.state.jobs.get(allocation.job)
        last_run = job and job.stopped and job.version == allocation.job_version + 1
        return self.state.job_of(allocation) or (job if last_run else None)


def stage(state: ClusterState, draft: Draft) -> Stage:
    state.require_nodes()
    staged = _configured(state, draft)
    for change in draft.changes:
        if isinstance(change, changes.FailDeployment):
            _require_failable(change, draft, state)
        elif isinstance(change, changes.ScaleGroup):
            _require_one_version(change.job, draft)
        _apply(staged, change)
    if draft.promote:
        _promote_all(staged)
    for key in sorted(state.job_keys()):
        if leaving := stopping(state, key):
            staged.stopping += [each for each in leaving if _is_up(state, each.node_id)]
    if state.volumes.csi:  # the state after the plan is without their claims
        state.require_specs(each.job for each in staged.stopping)
    if state.blocked is None:
        staged.short = short_jobs(state)
    return staged


def _configured(state: ClusterState, draft: Draft) -> Stage:
    """An empty stage, under the scheduler's settings that the draft asks for."""
    for change in draft.changes:
        if isinstance(change, changes.ConfigureScheduler):
            is_alone = len(draft.changes) == 1
            return Stage(
                state.with_rules(change.settings.applied_to(state.rules)),
                configuration=change,
                unconfigured=state,
                wakes_blocked_jobs=is_alone and change.affects_placement,
            )
    return Stage(state)


def _promote_all(staged: Stage) -> None:
    """The draft's jobs, or if it runs none, every job whose canaries wait."""
    if all(job.stopped for job in staged.jobs.values()):
        for key, deployment in staged.state.deployments.items():
            if deployment.awaits_promotion and key in staged.state.jobs:
                staged.jobs[key] = staged.job(key)
    staged.promoted |= staged.jobs.keys()


def _is_up(state: ClusterState, node_id: str) -> bool:
    return node_id in state.nodes and state.nodes[node_id].status == "ready"


def _apply(staged: Stage, change: Change) -> None:
    def amend(node_id: str, **fields: object) -> None:
        staged.nodes[node_id] = structs.replace(staged.node(node_id), **fields)

    match change:
        case changes.RunJob(job, source=source):
            staged.jobs[job.key] = _registered(job, staged.state)
            if source:
                staged.sources[job.key] = source
        case changes.StopJob(key, purge):
            staged.jobs[key] = _stopped(staged.job(key))
            staged.purged |= {key} if purge else set()
        case changes.ScaleGroup(key):
            require_scalable(staged.job(key), change, staged.state)
            staged.jobs[key] = _next_version(scaled(staged.job(key), change), staged.state)
        case changes.RevertJob(key, back_to):
            if back_to.version == staged.job(key).version:
                raise NomadtuiError(f'version {back_to.version} of "{key.id}" is the current one')
            staged.jobs[key] = _registered(back_to, staged.state)
        case changes.LaunchJob(key):
            child = _child(staged.job(key), staged.state)
            staged.jobs[child.key] = child
        case changes.PromoteJob(key, groups):
            staged.jobs[key] = staged.job(key)
            if groups:
                staged.promoted_groups[key] = groups
            else:
                staged.promoted.add(key)
        case changes.FailDeployment(key, _, back_to):
            staged.jobs[key] = _registered(back_to, staged.state) if back_to else staged.job(key)
            staged.abandoned |= {key} if staged.jobs[key] is staged.state.jobs[key] else set()
        case changes.EvaluateJob(key):
            staged.jobs[key] = staged.job(key)
        case changes.RescheduleAllocation(key, alloc_id):
            staged.rescheduled.append(_live_allocation(staged.state, key, alloc_id))
        case changes.DrainNode(node_id, drain):
            amend(node_id, drain=drain, eligible=False)
        case changes.CancelDrain(node_id, eligible):
            amend(node_id, drain=None, eligible=eligible or staged.node(node_id).eligible)
        case changes.SetEligibility(node_id, eligible):
            if eligible and (node := staged.node(node_id)).drain:
                raise NomadtuiError(
                    f"{node.name} is draining; cancel the drain to make it eligible"
                )
            if staged.jobs and not eligible and staged.node(node_id).eligible:
                staged.cordoned_late.append(node_id)
            amend(node_id, eligible=eligible)
        case changes.LoseNode(node_id):
            amend(node_id, status="down")
        case changes.AddNode(like_id, count):
            staged.nodes |= {node.id: node for node in _copies(staged.node(like_id), count)}
        case changes.ReserveCores(node_id, cores):
            staged.nodes[node_id] = _reserving(staged.node(node_id), cores)
            staged.repaired.append(node_id)
        case changes.RepairNode(node_id):
            staged.repaired.append(staged.node(node_id).id)
        case changes.PutVariable(variable) | changes.DeleteVariable(variable):
            staged.variables.append(variable)


def _registered(job: Job, state: ClusterState) -> Job:
    """The version that the servers would hold: a new one only if something differs."""
    current = state.jobs.get(job.key)
    job = to_preview(job, current, state.rules)
    require_admissible(job, state)
    if current and not diff_jobs(current, job, state.salt):
        return current
    return _next_version(job, state)


def _next_version(job: Job, state: ClusterState) -> Job:
    current = state.jobs.get(job.key)
    version = current.version + 1 if current else 0
    return structs.replace(job, version=version, stable=False, modify_index=state.index + 1)


def _require_one_version(key: JobKey, draft: Draft) -> None:
    """Each version begins a deployment, during which Nomad refuses to scale the job."""
    versions = [each for each in draft.changes if isinstance(each, changes.NewVersion)]
    if list(map(changes.job_changed_by, versions)).count(key) > 1:
        raise NomadtuiError(
            f'scaling a group of "{key.id}" goes with no other change to that job, even to'
            " another group; make them in turn, or edit the job's counts instead"
        )


def _require_failable(change: changes.FailDeployment, draft: Draft, state: ClusterState) -> None:
    name, deployment = change.job.id, state.deployments.get(change.job)
    if not deployment or deployment.id != change.deployment_id or deployment.has_ended:
        raise NomadtuiError(f'the deployment of "{name}" is over, so it cannot be failed')
    of_jobs = [each for each in draft.changes if isinstance(each, changes.JobChange)]
    if list(map(changes.job_changed_by, of_jobs)).count(change.job) > 1:
        raise NomadtuiError(
            f'failing the deployment of "{name}" goes with no other change to that job;'
            " take one of them out of the draft"
        )


def _stopped(job: Job) -> Job:
    if job.stopped:
        return job
    return structs.replace(
        job,
        stopped=True,
        version=job.version + 1,
        spec=job.spec | {"Stop": True},
        stored=job.stored | {"Stop": True},
    )


def _child(parent: Job, state: ClusterState) -> Job:
    """Its ID is made up, and stays the same as the cluster moves on, so that plans compare."""
    if not parent.is_template or parent.stopped:
        why = "is stopped" if parent.stopped else "is neither periodic nor parameterized"
        raise NomadtuiError(f'job "{parent.id}" {why}, so it cannot be launched')
    dispatched = parent.stored.get("ParameterizedJob") is not None
    prefix = f"{parent.id}/{'dispatch' if dispatched else 'periodic'}"
    ids = (f"{prefix}-{number}" for number in itertools.count(1))
    child_id = next(each for each in ids if JobKey(parent.namespace, each) not in state.jobs)
    own: Spec = {"ID": child_id, "Name": child_id, "ParentID": parent.id}
    own |= {"Periodic": None, "Dispatched": dispatched}
    return structs.replace(
        parent,
        id=child_id,
        parent_id=parent.id,
        version=0,
        spec=parent.spec | own,
        stored=parent.stored | own,
    )


def _live_allocation(state: ClusterState, key: JobKey, alloc_id: str) -> Allocation:
    for each in state.allocations_of(key):
        if each.id == alloc_id and each.live:
            return each
    raise NomadtuiError(f"the allocation {alloc_id[:8]} of {key.id} is not running")


def _copies(like: Node, count: int) -> list[Node]:
    if not 0 < count <= MOST_ADDED_NODES:
        raise NomadtuiError(f"between 1 and {MOST_ADDED_NODES:,} nodes can be added, not {count:,}")
    fresh = structs.replace(like, status="ready", eligible=True, drain=None)
    names = [f"{like.name}-new-{number}" for number in range(1, count + 1)]
    return [
        structs.replace(
            fresh,
            id=str(uuid5(NAMESPACE_OID, f"{like.id}/{name}")),
            name=name,
            attributes=like.attributes | {"unique.hostname": name},
        )
        for name in names
    ]


def _reserving(node: Node, reserved: CoreSet) -> Node:
    cores = tuple(
        structs.replace(core, state="reserved" if reserved >> core.id & 1 else "usable")
        if core.state in ("usable", "reserved")
        else core
        for core in node.topology.cores
    )
    return structs.replace(node, topology=structs.replace(node.topology, cores=cores))
