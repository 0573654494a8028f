"""Lists of jobs."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from console.screens.links import JobLink
from console.screens.listing import cells
from console.screens.listing.view import BY_FIRST_COLUMN, Source, View
from console.screens.resources.deployments import DEPLOYMENT_ACTIONS, deployment_status
from console.screens.resources.job_actions import JOB_ACTIONS
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import JobOutline
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column
from widgets.table.sheet import Arrangement


class JobRow(NamedTuple):
    job: JobKey
    spec: Job
    status: str
    running: int
    wanted: int | None  # None where no count says how many should be running
    cores: int
    cpu_mhz: int
    memory_mb: int
    children: int = 0
    drift: str = ""  # from its file, in a word


def job_row(state: ClusterState, job: Job, children: int = 0) -> JobRow:
    holders = [each for each in state.allocations_of(job.key) if each.holds_resources]
    running = sum(each.live and each.status == "running" for each in holders)
    counted = job.type == "service" and not job.stopped
    wanted = job.total_count if counted else None
    return JobRow(
        job.key,
        job,
        _status(state, job, running, wanted),
        running,
        wanted,
        sum(each.cores.bit_count() for each in holders),
        sum(each.cpu_mhz for each in holders),
        sum(each.memory_mb for each in holders),
        children,
    )


def _status(state: ClusterState, job: Job, running: int, wanted: int | None) -> str:
    if job.stopped:
        return "stopped"
    if job.is_template:
        return "periodic" if job.is_periodic else "parameterized"
    deployment = state.deployments.get(job.key)
    if deployment and deployment.job_version == job.version:
        rollout = deployment_status(deployment)
        placed = sum(each.live for each in state.allocations_of(job.key))
        if rollout == "running" and placed < (wanted or 0):
            return "stalled"
        if rollout not in ("successful", "cancelled"):
            return {"running": "deploying", "failed": "failed deployment"}.get(rollout, rollout)
    if running:
        return "degraded" if running < (wanted or 0) else "running"
    last = {each.status for each in state.allocations_of(job.key) if not each.replaced}
    if wanted == 0:
        return "scaled to 0"
    if "pending" in last:
        return "pending"
    if last & {"failed", "lost"}:
        return "failed"
    finished = "complete" in last or job.status == "dead"
    return "complete" if job.runs_to_completion and finished else "unplaced"


def running_of(row: JobRow) -> Line:
    if row.spec.is_template:
        return muted(plural(row.children, "run"))
    return f"{row.running:,}" if row.wanted is None else cells.out_of(row.running, row.wanted)


def submitted(job: Job) -> float:
    return job.submitted_at


def _name(row: JobRow) -> Line:
    name = Span(row.job.id, bold=True)
    return [name, Span(f" {UNICODE.warning} {row.drift}", "warning")] if row.drift else name


COLUMNS: list[Column[JobRow]] = [
    Column("Job", lambda row: row.job.id, _name, lambda row: cells.natural(row.job.id)),
    cells.namespace_column(lambda row: row.job, spare=3),
    cells.text_column("Type", lambda row: row.spec.type, spare=1),
    cells.status_column(lambda row: row.status),
    Column("Running", lambda row: row.running, running_of, right=True, searched=False),
    cells.count_column("Priority", lambda row: row.spec.priority, spare=5),
    cells.count_column("Ver", lambda row: row.spec.version, spare=4),
    cells.amount_column("Cores", lambda row: row.cores, "{:,}".format, spare=6),
    cells.amount_column("CPU", lambda row: row.cpu_mhz, cells.speed, spare=7),
    cells.amount_column("Memory", lambda row: row.memory_mb, cells.memory, spare=6),
    cells.text_column("Pool", lambda row: row.spec.pool, spare=8),
    cells.time_column("Changed", lambda row: submitted(row.spec), cells.age, spare=2),
]
LATEST_FIRST = Arrangement(len(COLUMNS) - 1)


def parent_of(job: Job) -> JobKey:
    return JobKey(job.namespace, job.parent_id)


def raw_job(source: Source, job: Job) -> object:
    ours = None if isinstance(job, JobOutline) else job.stored  # an outline has a server to ask
    return source.raw("job", job.id, job.namespace, ours)


def jobs_view(
    title: str, listed: Callable[[Source, Job], bool], order: Arrangement = BY_FIRST_COLUMN
) -> View[JobRow]:
    def rows(source: Source) -> Iterator[JobRow]:
        jobs = source.state.jobs.values()
        children = Counter(parent_of(job) for job in jobs if job.parent_id)
        drifted = source.drift.drifted if source.drift else []
        marks = {each.job: "drifted" if each.file else "no file" for each in drifted}
        for job in jobs:
            if listed(source, job):
                row = job_row(source.state, job, children[job.key])
                yield row._replace(drift=marks[job.key]) if job.key in marks else row

    return View(
        title,
        COLUMNS,
        rows,
        key=lambda row: row.job,
        order=order,
        opens=lambda row: JobLink(row.job, template=row.spec.is_template),
        actions=(*JOB_ACTIONS, *(each.unlisted() for each in DEPLOYMENT_ACTIONS)),
        raw=lambda source, row: raw_job(source, row.spec),
    )


def all_jobs() -> View[JobRow]:
    """Children are found under their parents."""
    return jobs_view(
        "Jobs",
        lambda source, job: source.shows(job.key) and parent_of(job) not in source.state.jobs,
    )
