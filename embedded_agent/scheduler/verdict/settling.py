"""The cluster's state once a run has ended."""

from dataclasses import replace

from msgspec import structs

from embedded_agent.model.allocation import BlockedEvaluation, Deployment, GroupProgress
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.placement.volumes.settled import volumes_after
from embedded_agent.scheduler.rollout.evaluation import Rollout
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run


def settle(run: Run) -> ClusterState:
    stage, world, state = run.stage, run.world, run.stage.state
    draining = {each.node_id for each in run.undrained}
    nodes = [
        node if node.id in draining else structs.replace(node, drain=None)
        for node in stage.nodes.values()
    ]
    deployments = {key: each for key, each in state.deployments.items() if key not in stage.purged}
    for key, rollout in run.rollouts.items():
        if deployment := _deployment(rollout):
            deployments[key] = deployment
    after = replace(state, deployments=deployments).derive(
        nodes=nodes,
        jobs=[job for key, job in stage.jobs.items() if key not in stage.purged],
        allocations=world.added.values(),
        without_allocations=[*world.removed.values(), *stage.stopping],
        without_jobs=stage.purged,
    )
    after = after.with_volumes(volumes_after(world))
    return replace(after, blocked=_blocked(run), index=state.index + 1)


def _blocked(run: Run) -> dict[JobKey, BlockedEvaluation] | None:
    before = run.stage.state.blocked
    if before is None:
        return None
    evaluated = {key: rollout.blocked_evaluation for key, rollout in run.rollouts.items()}
    return {key: each for key, each in {**before, **evaluated}.items() if each}


def _deployment(rollout: Rollout) -> Deployment | None:
    """The job's deployment, if the run begins one or moves one on."""
    job, world = rollout.job, rollout.world
    earlier = world.state.deployments.get(job.key)
    if job.stopped and earlier and earlier.status == "running":
        return structs.replace(earlier, status="cancelled", description="The job was stopped")
    if earlier and job.key in world.stage.abandoned:
        return structs.replace(earlier, status="failed", description="Marked as failed")
    queues = [queue for queue in rollout.queues.values() if queue.update.max_parallel]
    if job.runs_to_completion or not queues:
        return None
    continued = earlier is not None and earlier.job_version == job.version
    if earlier and continued and earlier.status != "running":
        return None
    if not continued and world.stage.jobs.get(job.key) in (None, world.state.jobs.get(job.key)):
        return None
    if any(queue.unplaced for queue in queues):
        status, description = "running", "Waiting for room"
    elif any(queue.canaries_wanted for queue in queues):
        status, description = "running", "Waiting for promotion"
    else:
        status, description = "successful", "Completed"
    deployment_id = earlier.id if earlier and continued else world.new_id()
    groups = {queue.group.name: _progress(queue, rollout.promoted) for queue in queues}
    return Deployment(deployment_id, job.key, job.version, status, description, groups)


def _progress(queue: Queue, promoted_groups: set[str]) -> GroupProgress:
    promoted = queue.group.name in promoted_groups
    placed = sum(each.job_version == queue.job.version for each in queue.live.values())
    earlier = queue.world.state.deployments.get(queue.key)
    waits = earlier and queue.canaries_wanted
    return GroupProgress(
        wanted=queue.wanted,
        placed=placed,
        healthy=placed,
        canaries=queue.canaries_wanted,
        promoted=promoted or bool(queue.progress and queue.progress.promoted),
        auto_promote=queue.update.auto_promote,
        promoted_version=earlier.promoted_version(queue.group.name) if earlier and waits else None,
    )
