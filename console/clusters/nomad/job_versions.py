"""Reading the earlier versions of jobs that allocations run, or may go back to."""

from console.clusters.nomad import reads
from console.clusters.nomad.update import Update, results
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState


def with_running_versions(update: Update, state: ClusterState, keys: set[JobKey]) -> ClusterState:
    """The state with each version of these jobs that an allocation runs.

    The lists of jobs and allocations were not read at once, so they may disagree.
    """
    unknown = {
        (key, each.job_version): each
        for key in keys
        for each in state.allocations_of(key)
        if (each.holds_resources or _may_be_rescheduled(each)) and not state.job_of(each)
    }
    behind = {
        key
        for key, version in unknown
        if key not in state.jobs or state.jobs[key].version < version
    }
    if behind:
        state = state.derive(jobs=filter(None, results(update.start(reads.job, behind)).values()))
    samples = [
        each for each in unknown.values() if each.job in state.jobs and not state.job_of(each)
    ]
    older = [job for job in results(update.start(reads.job_of, samples)).values() if job]
    return state.derive(older_jobs=older) if older else state


def _may_be_rescheduled(allocation: Allocation) -> bool:
    """The policy of its own version decides."""
    return (allocation.desired, allocation.status) == ("run", "failed") and not allocation.replaced


def with_promoted_versions(
    update: Update, state: ClusterState, before: ClusterState
) -> ClusterState:
    """The state with the job versions that allocations go back to while canaries wait.

    They are read even if no allocation runs them.
    """
    unknown = [
        (key, version)
        for key, deployment in state.deployments.items()
        if deployment is not before.deployments.get(key)
        for version in {each.promoted_version for each in deployment.groups.values()}
        if version is not None and not state.job_at(key, version)
    ]
    older = [job for job in results(update.start(reads.job_version, unknown)).values() if job]
    return state.derive(older_jobs=older) if older else state
