"""Why a job is in trouble, in sentences."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from console.clusters.records import Evaluation, TaskEvent, TaskState
from console.health.deployments import rollout_status, total, unhealthy_of, unpromoted
from console.health.jobs import JobHealth, TaskReports
from console.health.shortfalls import failures
from console.health.tasks import crashes
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural, size

MOST_NAMED = 3  # allocations, for each kind of trouble

_AFTER_FAILING = {
    "delayed": "Nomad replaces it after a delay",
    "blocked": "its replacement waits for room",
    "": "Nomad does not replace it",
}


class Crash(NamedTuple):
    """A task's latest."""

    allocation: Allocation
    node_name: str
    task: str
    event: TaskEvent
    restarts: int
    outlook: str  # while it waits to restart, what Nomad last said of it

    @property
    def at(self) -> float:
        return self.event.time_ns / 1e9

    @property
    def cause(self) -> str:
        if self.event.oom_killed:
            return "Out of memory"
        return " ".join(self.event.message.split()) or self.event.type

    @property
    def gist(self) -> str:
        return f"{self.cause}; {plural(self.restarts, 'restart')}"

    @property
    def whereabouts(self) -> str:
        where = f"Task {self.task} of {self.allocation.name} on {self.node_name}"
        if self.event.oom_killed:
            return f"{where}; the allocation has {size(self.allocation.memory_mb)}"
        return where


def latest_crashes(state: ClusterState, job: JobKey, reports: TaskReports) -> list[Crash]:
    """The last crash of each task, in the allocations that are still wanted, newest first."""
    found = []
    for allocation in state.allocations_of(job):
        report = reports.get(allocation.id)
        if report is None or allocation.desired != "run" or allocation.replaced:
            continue
        node_name = state.node_name(allocation.node_id)
        for name, task in report.tasks.items():
            if events := crashes(task):
                outlook = _outlook(task)
                found.append(Crash(allocation, node_name, name, events[-1], task.restarts, outlook))
    return sorted(found, key=lambda each: -each.at)


def _outlook(task: TaskState) -> str:
    """Such as `Task restarting in 16s`. Nomad gives that to the nanosecond."""
    return re.sub(r"\.\d+s$", "s", task.events[-1].message) if task.state == "pending" else ""


def job_reasons(
    state: ClusterState,
    job: Job,
    health: JobHealth,
    crashed: Sequence[Crash],
    blocked: Evaluation | None,
) -> list[str]:
    """Never empty. The first is the reason for the job's status."""
    of_tasks = [*_crash_reasons(crashed), *_failure_reasons(state, health)]
    of_room = list(failures(blocked)) if blocked else []
    if health.status == "blocked" and not of_room:
        of_room = ["It waits for room"]
    of_rollout = list(_rollout_reasons(state, health.deployment)) if health.deployment else []
    if health.looping:
        reasons = [*(of_tasks or ["Its allocations fail one after another"]), *of_room, *of_rollout]
    else:
        reasons = [*of_room, *of_rollout, *of_tasks]
    reasons += _absence_reasons(state, job, {each.allocation.id for each in crashed})
    if health.wanted:
        reasons.append(f"{health.running:,} of {health.wanted:,} running")
    return reasons or ["Nothing runs, and nothing waits for room: no node may suit it"]


def _crash_reasons(crashed: Sequence[Crash]) -> Iterator[str]:
    if not crashed:
        return
    latest, *others = crashed
    yield latest.gist
    yield latest.whereabouts
    if latest.outlook:
        yield latest.outlook
    for each in others[: MOST_NAMED - 1]:
        yield f"{each.whereabouts}: {each.gist}"
    if rest := others[MOST_NAMED - 1 :]:
        yield f"{plural(len(rest), 'more task')} crashed too"


def _failure_reasons(state: ClusterState, health: JobHealth) -> Iterator[str]:
    for each in health.failed[:MOST_NAMED]:
        node_name = state.node_name(each.node_id)
        yield f"{each.name} has failed on {node_name}, and {_AFTER_FAILING[each.reschedule]}"
    if rest := health.failed[MOST_NAMED:]:
        yield f"{len(rest):,} more failed too"


def _rollout_reasons(state: ClusterState, deployment: Deployment) -> Iterator[str]:
    status, counts = rollout_status(deployment), total(deployment)
    version = f"version {deployment.job_version}"
    if status == "awaiting promotion":
        canaries = sum(group.canaries for group in unpromoted(deployment))
        subject = "The canary" if canaries == 1 else f"All {canaries:,} canaries"
        yield f"{subject} of {version} {'is' if canaries == 1 else 'are'} healthy"
        return
    progress = f"{counts.healthy:,} of {counts.wanted:,} healthy"
    if status == "stalled":
        yield f"{counts.unhealthy:,} unhealthy in {version}; {progress}"
    elif status == "deploying":
        yield f"The deployment of {version} has {progress}"
    else:
        yield f"{deployment.description or status.capitalize()}: {version} had {progress}"
    for each in unhealthy_of(state, deployment)[:MOST_NAMED]:
        yield f"{each.name} on {state.node_name(each.node_id)} did not become healthy in time"


def _absence_reasons(state: ClusterState, job: Job, crashed_ids: set[str]) -> Iterator[str]:
    """A line for each allocation that does not run, and has neither crashed nor failed."""
    words = {"lost": "was lost with", "unknown": "is out of reach on", "pending": "is starting on"}
    others = (a for a in state.allocations_of(job.key) if not (a.replaced or a.id in crashed_ids))
    absent = [each for each in others if each.status in words]
    for each in absent[:MOST_NAMED]:
        yield f"{each.name} {words[each.status]} {state.node_name(each.node_id)}"
