"""What the cluster has left undone before any change: work that is stopping, or waits for room."""

from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState


class Backlog(NamedTuple):
    stopping: tuple[Allocation, ...]  # told to stop, and still holding their resources
    short_groups: tuple[str, ...]  # with fewer allocations of the current version than they want


def backlog(state: ClusterState, key: JobKey) -> Backlog:
    def work_out() -> Backlog:
        allocations = list(state.allocations_of(key))
        stopping = [each for each in allocations if each.desired != "run" and each.holds_resources]
        job = state.jobs.get(key)
        short = _short_groups(job, allocations) if job and is_active(job) else ()
        return Backlog(tuple(stopping), short)

    return state.from_job(key, Backlog, work_out)


def is_active(job: Job) -> bool:
    """Whether Nomad gives it room unasked."""
    return not (job.stopped or job.is_template or job.stored.get("Status") == "dead")


def _short_groups(job: Job, allocations: list[Allocation]) -> tuple[str, ...]:
    if job.on_every_node:
        return ()
    served: dict[str, set[str]] = {}
    for each in allocations:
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
