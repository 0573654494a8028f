"""Lists of jobs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from console.health.jobs import JobHealth, TaskReports, job_health
from console.screens.links import JobLink
from console.screens.listing import cells
from console.screens.listing.view import BY_FIRST_COLUMN, Measuring, Source, View
from console.screens.resources.deployments import DEPLOYMENT_ACTIONS
from console.screens.resources.job_actions import JOB_ACTIONS
from console.screens.resources.vitals import (
    Vitals,
    reports_for,
    restarts_column,
    used_columns,
    vitals_of,
)
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import JobOutline
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column
from widgets.table.sheet import Arrangement

SAMPLED = 3  # of a job's allocations are asked what they use


class JobRow(NamedTuple):
    job: JobKey
    spec: Job
    health: JobHealth
    holders: Sequence[Allocation]
    vitals: Vitals
    children: int = 0
    drift: str = ""  # from its file, in a word

    @property
    def cores(self) -> int:
        return sum(each.cores.bit_count() for each in self.holders)

    @property
    def cpu_mhz(self) -> int:
        return sum(each.cpu_mhz for each in self.holders)

    @property
    def memory_mb(self) -> int:
        return sum(each.memory_mb for each in self.holders)

    @property
    def sample(self) -> list[Allocation]:
        return list(islice((each for each in self.holders if each.status == "running"), SAMPLED))


def job_row(source: Source, job: Job, reports: TaskReports, children: int = 0) -> JobRow:
    holders = [each for each in source.state.allocations_of(job.key) if each.holds_resources]
    health = job_health(source.state, job, reports, cells.now())
    return JobRow(job.key, job, health, holders, vitals_of(source), children)


def running_of(row: JobRow) -> Line:
    if row.spec.is_template:
        return muted(plural(row.children, "run"))
    health = row.health
    canaries = Span(f"+{health.canaries:,} " if health.canaries else "", "accent")
    if health.wanted is None:
        return [canaries, f"{health.running:,}"]
    return [canaries, cells.out_of(health.running, health.wanted)]


def _measuring(source: Source, rows: Sequence[JobRow]) -> Measuring | None:
    """Measure one allocation of each job on screen first, and then the rest of their samples."""
    samples = [row.sample for row in rows]
    in_turn = (each[turn] for turn in range(SAMPLED) for each in samples if turn < len(each))
    return vitals_of(source).measuring(in_turn)


def submitted(job: Job) -> float:
    return job.submitted_at


def _name(row: JobRow) -> Line:
    name = Span(row.job.id, bold=True)
    return [name, Span(f" {UNICODE.warning} {row.drift}", "warning")] if row.drift else name


COLUMNS: list[Column[JobRow]] = [
    Column("Job", lambda row: row.job.id, _name, lambda row: cells.natural(row.job.id)),
    cells.namespace_column(lambda row: row.job, spare=3),
    cells.text_column("Type", lambda row: row.spec.type, spare=2),
    cells.status_column(lambda row: row.health.status),
    Column("Running", lambda row: row.health.running, running_of, right=True, searched=False),
    restarts_column(lambda row: row.health.restarts, spare=1),
    *used_columns(lambda row: row.vitals.shares(row.sample), lambda row: row.vitals, spare=1),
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
        jobs, reports = source.state.jobs.values(), reports_for(source)
        children = Counter(parent_of(job) for job in jobs if job.parent_id)
        drifted = source.drift.drifted if source.drift else []
        marks = {each.job: "drifted" if each.file else "no file" for each in drifted}
        for job in jobs:
            if listed(source, job):
                row = job_row(source, job, reports, children[job.key])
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
        measure=_measuring,
    )


def all_jobs() -> View[JobRow]:
    """Children are found under their parents."""
    return jobs_view(
        "Jobs",
        lambda source, job: source.shows(job.key) and parent_of(job) not in source.state.jobs,
    )
