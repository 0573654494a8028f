"""All that is wrong with a cluster now. The overview and `status --problems` both list this."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from console.clusters.protocol import NO_LEADER
from console.health.deployments import unhealthy_of
from console.health.jobs import JobHealth, job_health
from console.health.nodes import node_status
from console.health.reasons import Crash, job_reasons, latest_crashes
from console.health.signs import Signs
from console.health.tasks import CRASH_LOOP
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural

Severity = Literal["critical", "warning"]

RECENT_S = 3600  # a task that has run for this long since it crashed is no problem
MOST_NAMED = 5

# The statuses that are problems, the gravest first.
CRITICAL = (
    "leaderless",
    CRASH_LOOP,
    "failed",
    "failed deployment",
    "unplaced",
    "down",
    "OOM-killed",
)
WARNINGS = (
    "blocked",
    "stalled",
    "degraded",
    "disconnected",
    "paused",
    "awaiting promotion",
    "restarted",
    "draining",
    "ineligible",
)
_GRAVEST_FIRST = (*CRITICAL, *WARNINGS)


class Problem(Struct, frozen=True):
    kind: Literal["cluster", "node", "job", "task"]
    name: str
    status: str  # of a job or a node, it is the one that every list shows
    reason: str
    details: tuple[str, ...] = ()  # further causes and effects
    at: float = 0  # when it began, or last happened; 0 if that is unknown
    job: JobKey | None = None
    node_id: str = ""
    alloc_id: str = ""  # the allocation whose logs tell most
    task: str = ""

    @property
    def severity(self) -> Severity:
        return "critical" if self.status in CRITICAL else "warning"


def problems(state: ClusterState, signs: Signs) -> list[Problem]:
    """The gravest first. A job or a node has at most one, which holds all of its reasons."""
    found = [*_of_cluster(state), *_of_jobs(state, signs), *_of_nodes(state)]
    return sorted(found, key=lambda each: (_GRAVEST_FIRST.index(each.status), each.name))


def _of_cluster(state: ClusterState) -> Iterator[Problem]:
    if NO_LEADER in state.caveats:
        yield Problem("cluster", "servers", "leaderless", NO_LEADER)


def _of_jobs(state: ClusterState, signs: Signs) -> Iterator[Problem]:
    for job in _jobs_that_matter(state):
        health = job_health(state, job, signs.reports, signs.now)
        crashes = latest_crashes(state, job.key, signs.reports)
        recent = [each for each in crashes if each.at > signs.now - RECENT_S]
        if health.status in _GRAVEST_FIRST:
            broken = {each.id for each in (*health.looping, *health.failed)}
            at_fault = [each for each in crashes if each.allocation.id in broken]
            yield _of_job(state, job, health, at_fault or recent, signs)
        elif recent and health.status != "complete":
            yield _of_task(recent)


def _jobs_that_matter(state: ClusterState) -> Iterator[Job]:
    """A periodic job's failed run is history once a later one has been launched."""
    latest_runs: dict[JobKey, str] = {}
    for job in state.jobs.values():
        parent = state.jobs.get(JobKey(job.namespace, job.parent_id))
        if parent and parent.is_periodic:  # a child's name ends in the time of its launch
            latest_runs[parent.key] = max(job.id, latest_runs.get(parent.key, ""))
    for job in state.jobs.values():
        latest = latest_runs.get(JobKey(job.namespace, job.parent_id), job.id)
        is_history = job.status == "dead" and job.id != latest
        if not (job.stopped or job.is_template or is_history):
            yield job


def _of_job(
    state: ClusterState, job: Job, health: JobHealth, crashes: list[Crash], signs: Signs
) -> Problem:
    evaluation = signs.blocked.get(job.key)
    reason, *details = job_reasons(state, job, health, crashes, evaluation)
    problem = Problem("job", job.id, health.status, reason, tuple(details), job=job.key)
    if health.status == "blocked":
        return structs.replace(problem, at=evaluation.created_ns / 1e9 if evaluation else 0)
    if health.status in ("awaiting promotion", "paused"):
        return structs.replace(problem, at=job.submitted_at)
    if crashes:
        last = crashes[0]
        return structs.replace(problem, at=last.at, alloc_id=last.allocation.id, task=last.task)
    suspects = [*health.looping, *health.failed, *unhealthy_of(state, health.deployment)]
    at = job.submitted_at if health.deployment else 0
    return structs.replace(problem, at=at, alloc_id=suspects[0].id if suspects else "")


def _of_task(crashes: list[Crash]) -> Problem:
    """The problem of a task that has crashed, in a job that is running again."""
    last = crashes[0]
    return Problem(
        "task",
        f"{last.allocation.name}/{last.task}",
        "OOM-killed" if last.event.oom_killed else "restarted",
        last.gist,
        tuple(each.whereabouts for each in crashes[:MOST_NAMED]),
        last.at,
        last.allocation.job,
        alloc_id=last.allocation.id,
        task=last.task,
    )


def _of_nodes(state: ClusterState) -> Iterator[Problem]:
    for node in state.nodes.values():
        status = node_status(node)
        if status in _GRAVEST_FIRST:
            reason, *details = _node_reasons(state, node, status)
            yield Problem("node", node.name, status, reason, tuple(details), node_id=node.id)


def _node_reasons(state: ClusterState, node: Node, status: str) -> Iterator[str]:
    allocations = state.allocations_on(node.id)
    held = Counter(each.job.id for each in allocations if each.holds_resources)
    lost = Counter(each.job.id for each in allocations if each.status == "lost")
    left = plural(held.total(), "allocation")
    if status == "down":
        yield f"No heartbeat; {plural(lost.total(), 'allocation')} lost" if lost else "No heartbeat"
    elif status == "disconnected":
        yield f"No heartbeat; {left} may still be running"
    elif status == "draining":
        yield f"{left} still to leave" if held else "Nothing is left on it"
    else:
        yield f"Takes no new work; {left} on it" if held else "Takes no new work, and is empty"
    if lost:
        yield f"Lost with it: {_by_job(lost)}"
    if held:
        yield f"On it: {_by_job(held)}"
    yield f"It is in the datacenter {node.datacenter} and the pool {node.pool}"


def _by_job(counts: Counter[str]) -> str:
    named = [f"{count:,} of {job}" for job, count in counts.most_common(MOST_NAMED)]
    if len(counts) > MOST_NAMED:
        named.append(f"and some of {plural(len(counts) - MOST_NAMED, 'other job')}")
    return ", ".join(named)
