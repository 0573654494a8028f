"""The rest of a deploy: the changes that scale, revert, promote, fail or restart a job.

Commands, the console and scripts all make them here. Those that take a cluster may block.
"""

from collections.abc import Sequence

from console.clusters.protocol import Cluster, Unsupported
from console.clusters.specs import job_on
from embedded_agent.model.allocation import Deployment
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import (
    FailDeployment,
    PromoteJob,
    RestartAllocation,
    RevertJob,
    ScaleGroup,
)
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.state import ClusterState


class NothingToDo(NomadtuiError):
    """The job is already as it was asked to be. To a script, that is a success."""


def job_at_version(cluster: Cluster, name: str, version: int | None = None) -> Job:
    """The job of that name. With a `version`, it must be at that one."""
    job = job_on(cluster, name, cluster.identity.namespace)
    if version is not None and job.version != version:
        raise NomadtuiError(f'the job "{job.id}" is at version {job.version}, and not at {version}')
    return job


def scaling(job: Job, group_name: str | None, count: int) -> ScaleGroup:
    """A job of one group needs no `group_name`."""
    if group_name is None and len(job.groups) > 1:
        names = ", ".join(each.name for each in job.groups)
        raise NomadtuiError(f'the job "{job.id}" has several groups; name one of {names}')
    group = job.groups[0] if group_name is None else _group(job, group_name)
    if group.count == count:
        raise NothingToDo(f"{job.id}.{group.name} already has a count of {count:,}")
    return ScaleGroup(job.key, group.name, count)


def _group(job: Job, name: str) -> TaskGroup:
    if group := job.group(name):
        return group
    names = [each.name for each in job.groups]
    hint = near_miss(name, names) or f"; it has {', '.join(names)}"
    raise NomadtuiError(f'the job "{job.id}" has no group "{name}"{hint}')


def reverting(job: Job, version: int | None, cluster: Cluster) -> RevertJob:
    """The change that reverts to `version`, or else to the last stable one before the current."""
    if version == job.version:
        raise NomadtuiError(f'version {version} of "{job.id}" is the current one')
    earlier = [each for each in _versions(job, cluster) if each.version < job.version]
    if version is None:
        # Stopping a job makes a version that inherits the mark.
        found = [each for each in earlier if each.stable and not each.stopped]
        lack = f"no stable version before {job.version}"
    else:
        found = [each for each in earlier if each.version == version]
        lack = f"no version {version}"
    if not found:
        kept = ", ".join(str(each.version) for each in earlier)
        hint = (
            f"name one of the earlier versions that are kept: {kept}"
            if kept
            else "no earlier one is kept"
        )
        raise NomadtuiError(f'the job "{job.id}" has {lack}; {hint}')
    if not diff_jobs(job, found[0], cluster.state.salt):
        raise NothingToDo(f"{job.id} is already just as it was at version {found[0].version}")
    return RevertJob(job.key, found[0])


def _versions(job: Job, cluster: Cluster) -> list[Job]:
    """Newest first. Without a server, only those that allocations still run are known."""
    try:
        return cluster.operations().versions(job.key)
    except Unsupported:
        if cluster.identity.kind == "nomad":
            raise
    older = [each for each in cluster.state.older_jobs.values() if each.key == job.key]
    return sorted([job, *older], key=lambda each: each.version, reverse=True)


def latest_deployment(job: Job, state: ClusterState) -> Deployment:
    if deployment := state.deployments.get(job.key):
        return deployment
    raise NomadtuiError(f"{job.id} has no deployment")


def promoting(job: Job, group_names: Sequence[str], state: ClusterState) -> PromoteJob:
    """The change that promotes these groups' canaries, or every group's if none is named."""
    deployment = latest_deployment(job, state)
    if deployment.status != "successful":
        require_under_way(deployment)
    gated = {
        name: each for name, each in deployment.groups.items() if each.canaries or each.promoted
    }
    for name in group_names:
        if _group(job, name).name not in gated:
            raise NomadtuiError(f"{job.id}.{name} has no canaries to promote")
    if not gated or deployment.job_version != job.version:
        raise NomadtuiError(f"{job.id} has no canaries to promote")
    waiting = [name for name, each in gated.items() if not each.promoted]
    chosen = [name for name in waiting if name in group_names or not group_names]
    if not chosen:
        raise NothingToDo(f"those canaries of {job.id} have been promoted already")
    for name in chosen:
        if gated[name].healthy < gated[name].canaries:
            healthy = f"{gated[name].healthy} of {gated[name].canaries}"
            raise NomadtuiError(
                f"the canaries of {job.id}.{name} are not all healthy yet ({healthy})"
            )
    return PromoteJob(job.key, () if chosen == waiting else tuple(chosen))


def failing(deployment: Deployment, cluster: Cluster) -> FailDeployment:
    """The change that fails a deployment.

    It holds the version that auto_revert would bring back, which only the servers know.
    """
    require_under_way(deployment)
    job = job_on(cluster, deployment.job.id, deployment.job.namespace)
    updates = [each.update for each in job.groups if each.name in deployment.groups]
    reverts = any(each and each.auto_revert for each in updates)
    versions = _versions(job, cluster) if reverts else ()
    stable = next((each for each in versions if each.stable), None)
    back_to = stable if stable and diff_jobs(job, stable, cluster.state.salt) else None
    return FailDeployment(job.key, deployment.id, back_to)


def require_under_way(deployment: Deployment) -> None:
    if deployment.has_ended:
        raise NomadtuiError(f"the deployment of {deployment.job.id} has ended: {deployment.status}")


def restarting(job: Job, state: ClusterState) -> list[RestartAllocation]:
    """The changes that restart each running allocation in turn.

    They are refused during a deployment, where a restart would make one unhealthy.
    """
    deployment = state.deployments.get(job.key)
    if deployment and not deployment.has_ended:
        raise NomadtuiError(
            f"{job.id} is being deployed, and a restart could fail that; wait for it to end"
        )
    running = [
        each for each in state.allocations_of(job.key) if each.live and each.status == "running"
    ]
    if not running:
        raise NomadtuiError(f"{job.id} has no running allocation to restart")
    running.sort(key=lambda each: (each.group, each.index, each.id))
    return [RestartAllocation(job.key, each.id, in_turn=True) for each in running]
