"""Following the rollout of a job's current version, whoever committed it."""

from collections.abc import Iterator

from console.clusters.protocol import Cluster, Receipt, RolloutStatus, Unsupported
from console.clusters.specs import preview_on
from console.committing.service import until
from embedded_agent.model.allocation import Deployment
from embedded_agent.model.draft import Draft, EvaluateJob, RunJob
from embedded_agent.model.job import Job

# Parts of the description that Nomad gives a deployment.
_ROLLED_BACK, _FAILED_BY_OPERATOR = "rolling back to job version", "marked as failed"


def follow_job(cluster: Cluster, job: Job, timeout_s: float = 0) -> Iterator[RolloutStatus]:
    """As `Commit.follow` would, had it just committed this version."""
    if cluster.freshness.status == "fixed":
        raise Unsupported("a snapshot never changes, so there is nothing to wait for")
    if failed := _undone_by_auto_revert(cluster, job):
        return iter([RolloutStatus("failed", f"{job.id}: {failed.description}")])
    rest = preview_on(cluster, Draft((EvaluateJob(job.key),)))
    receipt = Receipt((RunJob(job),), first_index=job.modify_index)
    return until(timeout_s, cluster.follow(receipt, rest))


def _undone_by_auto_revert(cluster: Cluster, job: Job) -> Deployment | None:
    """The deployment whose failure made this version. Waiting late must not hide that failure."""
    if cluster.identity.kind != "nomad":
        return None
    for each in cluster.operations().deployments(job.key):
        if each.job_version == job.version - 1 and _ROLLED_BACK in each.description:
            return None if _FAILED_BY_OPERATOR in each.description else each
    return None
