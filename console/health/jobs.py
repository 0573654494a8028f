"""A job's one status. Nomad's own says `running` for a job whose every task keeps crashing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from console.clusters.records import TaskReport
from console.health.deployments import recounted, rollout_status
from console.health.tasks import CRASH_LOOP, is_in_a_loop, restarts_of
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.job import Job
from embedded_agent.model.state import ClusterState

RESCHEDULED_S = 3600  # two failed allocations of one name within this time make a loop
STARTING_S = 300  # for this long, a new allocation has neither proved itself nor taken too long

TaskReports = Mapping[str, TaskReport]  # by allocation; only those with a restart or a failure


class JobHealth(NamedTuple):
    status: str
    running: int  # without canaries, and without those in a crash loop
    wanted: int | None  # None where no count says how many should be running
    canaries: int
    restarts: int
    looping: Sequence[Allocation]
    failed: Sequence[Allocation]  # and not replaced
    deployment: Deployment | None  # of the current version, unless it is over and done with


def job_health(state: ClusterState, job: Job, reports: TaskReports, now: float) -> JobHealth:
    """This reads only what a `JobOutline` has, so it costs no request."""
    allocations = list(state.allocations_of(job.key))
    current = [each for each in allocations if each.desired == "run" and not each.replaced]
    in_a_chain = {each.id for each in _rescheduled_in_a_loop(allocations, now)}
    looping, up = [], []
    for each in current:
        if each.id in in_a_chain or is_in_a_loop(each, reports.get(each.id), now):
            looping.append(each)
        elif each.status == "running":
            up.append(each)
    canaries = sum(each.canary for each in up)
    health = JobHealth(
        status="",
        running=len(up) - canaries,
        wanted=job.total_count if job.type == "service" and not job.stopped else None,
        canaries=canaries,
        restarts=sum(restarts_of(reports.get(each.id)) for each in current),
        looping=looping,
        failed=[each for each in current if each.status == "failed"],
        deployment=_open_deployment(state, job),
    )
    return health._replace(status=_status(state, job, health, current, now))


def _open_deployment(state: ClusterState, job: Job) -> Deployment | None:
    deployment = state.deployments.get(job.key)
    if deployment is None or deployment.job_version != job.version:
        return None
    if deployment.status in ("successful", "cancelled"):
        return None
    return recounted(deployment, state)


def _rescheduled_in_a_loop(allocations: Sequence[Allocation], now: float) -> Iterator[Allocation]:
    """The latest allocations of chains that have failed in turn.

    That is what a crash loop looks like in a job with few restart attempts.
    """
    failures: dict[tuple[str, int], list[Allocation]] = defaultdict(list)
    for each in allocations:
        if each.status == "failed" and each.created_at > now - RESCHEDULED_S:
            failures[each.name, each.job_version].append(each)
    if not failures:
        return
    for each in allocations:
        is_retrying = each.reschedule or (each.live and each.created_at > now - STARTING_S)
        is_latest = each.desired == "run" and not each.replaced
        if is_retrying and is_latest and len(failures.get((each.name, each.job_version), ())) > 1:
            yield each


def _status(
    state: ClusterState, job: Job, health: JobHealth, current: Sequence[Allocation], now: float
) -> str:
    """The first that applies. A cause comes before its effects."""
    if job.stopped:
        return "stopped"
    if job.is_template:
        return "periodic" if job.is_periodic else "parameterized"
    if health.looping:
        return CRASH_LOOP
    if state.blocked and job.key in state.blocked:
        return "blocked"
    rollout = rollout_status(health.deployment) if health.deployment else ""
    if rollout not in ("", "deploying"):
        return "failed deployment" if rollout == "failed" else rollout
    if state.blocked is None and len(current) < (health.wanted or 0):
        return "blocked"  # no server has said so, but nothing else leaves a count short
    return rollout or _settled_status(job, health, current, now)


def _settled_status(job: Job, health: JobHealth, current: Sequence[Allocation], now: float) -> str:
    """The status of a job that has no deployment under way."""
    starting = [a for a in current if a.status == "pending" and a.created_at > now - STARTING_S]
    if health.running or health.canaries:
        is_short = health.running + len(starting) < (health.wanted or 0)
        has_a_gap = job.type == "system" and health.failed
        return "degraded" if is_short or has_a_gap else "running"
    if health.wanted == 0:
        return "scaled to 0"
    if starting:
        return "pending"
    if any(each.holds_resources for each in current):
        return "degraded"
    if health.failed:
        return "failed"
    is_finished = job.status == "dead" or any(each.status == "complete" for each in current)
    return "complete" if job.runs_to_completion and is_finished else "unplaced"


def deployment_status(
    state: ClusterState, deployment: Deployment, reports: TaskReports, now: float
) -> str:
    """A deployment that is under way has the status of its job."""
    job = state.jobs.get(deployment.job)
    if deployment.has_ended or job is None or job.version != deployment.job_version:
        return rollout_status(recounted(deployment, state))
    return job_health(state, job, reports, now).status
