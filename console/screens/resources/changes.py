"""What has lately happened to the cluster's jobs, as far as its state still tells."""

from collections.abc import Iterator
from heapq import nlargest
from typing import NamedTuple

from console.health.jobs import TaskReports
from console.health.reasons import latest_crashes
from console.screens.links import AllocationLink, JobLink, Link
from console.screens.listing import cells
from console.screens.listing.view import AS_GIVEN, Source, View
from console.screens.resources.vitals import reports_for
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Span
from widgets.table.columns import Column

KEPT = 200
TOGETHER_S = 60  # placements this close to each other, or to a submission, are one change

_MARKS = {
    "version": Span(f"{UNICODE.update} ", "primary", True),
    "stop": Span(f"{UNICODE.stop} ", "stop", True),
    "placement": Span(f"{UNICODE.place} ", "place", True),
    "crash": Span(f"{UNICODE.bad} ", "error", True),
}


class Happening(NamedTuple):
    at: float
    job: JobKey
    kind: str
    words: str
    link: Link


def _of_job(state: ClusterState, job: Job, reports: TaskReports) -> Iterator[Happening]:
    """The job's latest version, placement and crash."""
    key, versions = job.key, JobLink(job.key, "Versions", job.is_template)
    if job.stopped:
        yield Happening(job.submitted_at, key, "stop", "stopped", versions)
    else:
        words = f"version {job.version}" if job.version else "submitted"
        yield Happening(job.submitted_at, key, "version", words, versions)
    allocations = list(state.allocations_of(key))
    latest = max((each.created_at for each in allocations), default=0)
    if latest > job.submitted_at + TOGETHER_S:
        placed = [each for each in allocations if each.created_at > latest - TOGETHER_S]
        nodes = {each.node_id for each in placed}
        where = (
            state.node_name(placed[0].node_id) if len(nodes) == 1 else plural(len(nodes), "node")
        )
        yield Happening(latest, key, "placement", f"{len(placed):,} on {where}", JobLink(key))
    for crash in latest_crashes(state, key, reports)[:1]:
        link = AllocationLink(key, crash.allocation.id, "Events")
        yield Happening(crash.at, key, "crash", crash.cause, link)


def happenings(source: Source) -> list[Happening]:
    """The newest first, without periodic and dispatched runs, which would crowd out the rest."""
    state, reports = source.state, reports_for(source)
    jobs = (job for job in state.jobs.values() if source.shows(job.key) and not job.parent_id)
    found = (each for job in jobs for each in _of_job(state, job, reports) if each.at > 0)
    return nlargest(KEPT, found, key=lambda each: each.at)


COLUMNS: list[Column[Happening]] = [
    cells.time_column("Ago", lambda each: each.at, cells.age),
    cells.name_column("Job", lambda each: each.job.id),
    Column("Change", lambda each: each.words, lambda each: [_MARKS[each.kind], each.words]),
]


def recent_changes() -> View[Happening]:
    return View(
        "Changes",
        COLUMNS,
        happenings,
        key=lambda each: (each.job, each.kind),
        empty="No change is on record.",
        order=AS_GIVEN,
        opens=lambda each: each.link,
        copied=lambda each: each.job.id,
    )
