"""What the cluster has left undone before any change: work that is stopping, or waits for room."""

from functools import partial

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState


def stopping(state: ClusterState, key: JobKey) -> list[Allocation]:
    """A job's allocations that were told to stop, and still hold their resources."""

    def work_out() -> list[Allocation]:
        allocations = state.allocations_of(key)
        return [each for each in allocations if each.desired != "run" and each.holds_resources]

    return state.from_job(key, stopping, work_out)


def short_jobs(state: ClusterState) -> dict[JobKey, tuple[str, ...]]:
    """By job, the groups with fewer allocations of the current version than they want."""
    active = {key: job for key, job in state.jobs.items() if is_active(job)}
    state.require_specs(active)
    found = {}
    for key, job in active.items():
        if groups := state.from_job(key, short_jobs, partial(_short_groups, job, state)):
            found[key] = groups
    return found


def is_active(job: Job) -> bool:
    """Whether Nomad gives it room unasked."""
    return not (job.stopped or job.is_template or job.status == "dead")


def _short_groups(job: Job, state: ClusterState) -> tuple[str, ...]:
    if job.on_every_node:
        return ()
    served: dict[str, set[str]] = {}
    for each in state.allocations_of(job.key):
        if _keeps_its_place(job, each):
            served.setdefault(each.group, set()).add(each.name)
    return tuple(each.name for each in job.groups if len(served.get(each.name, ())) < each.count)


def _keeps_its_place(job: Job, allocation: Allocation) -> bool:
    is_current = allocation.job_version == job.version
    if job.runs_to_completion:
        return is_current and allocation.desired != "evict" and allocation.status != "lost"
    if (allocation.desired, allocation.status) == ("run", "failed"):
        return not allocation.replaced
    return is_current and allocation.live
