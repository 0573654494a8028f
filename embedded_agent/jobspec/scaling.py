"""What Nomad's scale endpoint makes of a job, and when it refuses.

Unlike a registration, it skips admission, and is refused during a deployment.
"""

from msgspec import structs

from embedded_agent.jobspec.admission import stored_job
from embedded_agent.jobspec.merging import merged
from embedded_agent.model.draft import Edit, JobField, ScaleGroup
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job
from embedded_agent.model.state import ClusterState


def scaled(job: Job, change: ScaleGroup) -> Job:
    """The job with the new count. Raises if it has no such group."""
    edits = [Edit(JobField("count", change.group), change.count)]
    changed = stored_job(merged(job.stored, edits))
    return structs.replace(
        job, groups=changed.groups, stored=changed.stored, spec=merged(job.spec, edits)
    )


def scaling_range(job: Job, group: str) -> tuple[int, int] | None:
    """The min and max of the group's `scaling` block, if it has one."""
    for each in job.stored.get("TaskGroups") or ():
        if each["Name"] == group and (policy := each.get("Scaling")):
            return policy.get("Min") or 0, policy.get("Max") or 0
    return None


def is_autoscaled(job: Job, group: str) -> bool:
    """Whether the group has a `scaling` block that is not switched off."""
    for each in job.stored.get("TaskGroups") or ():
        if each["Name"] == group and (policy := each.get("Scaling")):
            return policy.get("Enabled") is not False
    return False


def require_scalable(job: Job, change: ScaleGroup, state: ClusterState) -> None:
    if reason := _refusal(job, change, state):
        raise NomadtuiError(
            f"{job.id}.{change.group} cannot be scaled to {change.count:,}: {reason}"
        )


def _refusal(job: Job, change: ScaleGroup, state: ClusterState) -> str:
    if change.count < 0:
        return "a count cannot be negative"
    if job.type == "system" and not state.rules.scales_system_jobs:
        return "this version of Nomad scales no system job"
    if job.on_every_node and change.count > 1:
        return f"a {job.type} job runs once on each node, so its count is 0 or 1"
    least, most = scaling_range(job, change.group) or (0, change.count)
    if not least <= change.count <= most:
        return f"its scaling block allows from {least:,} to {most:,}"
    limits = state.rules.admission.limits
    others = sum(group.count for group in job.groups if group.name != change.group)
    if limits and 0 < limits.max_count < others + change.count:
        return f"the job's counts would add up to more than job_max_count, {limits.max_count:,}"
    deployment = state.deployments.get(job.key)
    if deployment and not deployment.has_ended:
        return (
            f"Nomad scales no job during a deployment, and that of version {deployment.job_version}"
            f" is {deployment.status}; wait for it to end, or fail it"
        )
    return ""
