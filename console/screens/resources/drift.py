"""The open repository's jobs, against the cluster's."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from console.clusters.jobs import job_in
from console.reports.drift import STATES, drift_diff
from console.reports.job_diff import FieldDiff
from console.reports.plan_parts import field_names
from console.screens.links import JobLink, Link
from console.screens.listing import cells
from console.screens.listing.answers import Pending
from console.screens.listing.view import AS_GIVEN, Action, Source, View
from console.screens.plan.diff import field_lines
from console.screens.protocol import Console
from embedded_agent.analysis.drift import JobDrift
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

_ABOUT = {
    "same": "The cluster has this job just as its file says.",
    "only-in-files": "The cluster has no such job.",
    "only-in-cluster": "No file of the repository has this job.",
}


class DriftRow(NamedTuple):
    job: JobKey
    state: str
    file: str
    summary: str
    lines: Sequence[Line]
    opens: Link | None = None


def _rows(source: Source) -> Iterator[DriftRow]:
    if source.repository.is_one_by_one:
        raise NomadtuiError("no folder is open; start with one, as in `nomadtui jobs/`")
    drift = source.drift
    if drift is None:
        raise Pending("Comparing…")
    yield from map(_error_row, drift.errors)
    order = list(STATES)
    for job in sorted(drift.jobs, key=lambda each: order.index(each.state)):
        if source.shows(job.job):
            yield _job_row(job, drift_diff(job, drift.state, "allowed"), drift.state)


def _error_row(error: InputError) -> DriftRow:
    lines = [Span(clean(line), "error") for line in str(error).splitlines()]
    return DriftRow(JobKey("", ""), "unreadable", clean(error.path), clean(error.message), lines)


def _job_row(job: JobDrift, diffs: Sequence[FieldDiff], state: ClusterState) -> DriftRow:
    lines = [line for diff in diffs for line in field_lines(diff)] or [muted(_ABOUT[job.state])]
    held = state.jobs.get(job.job)
    link = JobLink(job.job, template=held.is_template) if held else None
    words = STATES[job.state].text
    return DriftRow(job.job, words, clean(job.file), field_names(diffs), lines, link)


def _edit(app: Console, rows: Sequence[DriftRow]) -> None:
    if broken := next((row for row in rows if not row.job.id), None):
        raise NomadtuiError(f"{broken.file} cannot be read; mend it in your editor")
    for row in rows:
        if not app.edit_file_of(row.job, stage=row.state != STATES["same"].text):
            app.edit_job(job_in(app.workspace.state, row.job))


DRIFT_ACTIONS = (
    Action(
        "drift.edit", "e", "edit", "stage the job's file, and open it in the editor", _edit, True
    ),
)
COLUMNS: list[Column[DriftRow]] = [
    cells.name_column("Job", lambda row: row.job.id or os.path.basename(row.file)),
    cells.namespace_column(lambda row: row.job, spare=2),
    cells.status_column(lambda row: row.state, "State"),
    Column("Fields", lambda row: row.summary),
    cells.text_column("File", lambda row: row.file, spare=1),
]


def drift_view() -> View[DriftRow]:
    return View(
        "Drift",
        COLUMNS,
        _rows,
        key=lambda row: (row.job, row.file, "" if row.job.id else row.summary),
        empty="The folder holds no job.",
        order=AS_GIVEN,
        opens=lambda row: row.opens,
        actions=DRIFT_ACTIONS,
        detail=lambda row: row.lines,
        detail_title="From the cluster to the file",
    )
