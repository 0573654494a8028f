"""A job's versions, and how they differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from console.clusters.job_changes import reverting
from console.clusters.jobs import job_in
from console.reports.job_diff import changed_fields, job_diff
from console.screens.listing import cells
from console.screens.listing.guards import only, propose_later
from console.screens.listing.reader import Reader
from console.screens.listing.view import NEWEST_FIRST, Action, Source, View
from console.screens.protocol import Console
from console.screens.resources.job_actions import show_source
from console.screens.resources.jobs import submitted
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.rules import Rules
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.pager.painters import as_diff
from widgets.table.columns import Column

ROLES = {"+": "gain", "-": "loss", "~": "warning"}


class VersionRow(NamedTuple):
    spec: Job
    before: Job | None
    notes: str
    changes: str
    rules: Rules


def difference(old: Job, new: Job, rules: Rules) -> Iterator[str]:
    for field in job_diff(RunJob(new), ClusterState(rules).derive(jobs=[old]), "allowed"):
        values = f" {UNICODE.arrow} ".join(each for each in (field.old, field.new) if each)
        values = "(hidden, as it may be secret)" if field.withheld else values
        effect = "  (replaces its allocations)" if field.forces_replacement else ""
        yield f"{field.sign} {field.label}  {values}".rstrip() + effect
        yield from (f"    {line.sign} {line.text}" for line in field.lines)


def _diff_reader(old: Job, new: Job, rules: Rules) -> Reader:
    def load() -> bytes:
        return ("\n".join(difference(old, new, rules)) or "They are the same.").encode() + b"\n"

    title = f"{new.id}, from version {old.version} to version {new.version}"
    return Reader(f"v{old.version}-v{new.version}.diff", load, as_diff, title)


def _rows(source: Source, key: JobKey) -> Iterator[VersionRow]:
    """Without a server to ask, the versions that allocations still run."""
    state, current = source.state, job_in(source.state, key)
    kept = source.ask("versions", lambda: source.operations.versions(key)).value or []
    in_use = [job for (owner, _), job in state.older_jobs.items() if owner == key]
    by_number = {job.version: job for job in (current, *in_use, *kept)}
    jobs = [by_number[number] for number in sorted(by_number, reverse=True)]
    for job, before in zip_longest(jobs, jobs[1:]):
        changes = ", ".join(changed_fields(before, job)) if before else ""
        yield VersionRow(job, before, ", ".join(_notes(job, current)), changes, state.rules)


def _notes(job: Job, current: Job) -> Iterator[str]:
    if job.version == current.version:
        yield "current"
    if job.stable:
        yield "stable"
    if tag := (job.stored.get("VersionTag") or {}).get("Name"):
        yield tag


def _detail(row: VersionRow) -> list[Line]:
    if not row.before:
        return [muted("No earlier version is kept.")]
    lines = difference(row.before, row.spec, row.rules)
    return [Span(line, ROLES.get(line.lstrip()[:1], "foreground")) for line in lines]


def _compare(app: Console, rows: Sequence[VersionRow]) -> None:
    if len(rows) > 2:
        raise NomadtuiError("mark two versions to compare, or none to compare with the current one")
    current = job_in(app.workspace.state, rows[0].spec.key)
    old, new = sorted([*(row.spec for row in rows), current][:2], key=lambda job: job.version)
    app.push_screen(_diff_reader(old, new, rows[0].rules))


def _revert(app: Console, rows: Sequence[VersionRow]) -> None:
    old, cluster = only(rows, "a revert").spec, app.workspace.cluster
    current = job_in(app.workspace.state, old.key)
    propose_later(app, lambda: [reverting(current, old.version, cluster)])


def _source(app: Console, rows: Sequence[VersionRow]) -> None:
    show_source(app, only(rows, "showing the source").spec)


VERSION_ACTIONS = (
    Action("version.revert", "V", "revert", "revert the job to this version", _revert, True),
    Action("version.compare", "equals_sign", "compare",
           "compare two marked versions, or this one with the current one", _compare, True),
    Action("version.source", "d", "source", "show this version's source", _source, True),
)  # fmt: skip

COLUMNS: list[Column[VersionRow]] = [
    cells.count_column("Version", lambda row: row.spec.version),
    cells.time_column("Submitted", lambda row: submitted(row.spec)),
    Column("Notes", lambda row: row.notes, role="success"),
    cells.text_column("Changes", lambda row: row.changes),
]


def versions_of(key: JobKey) -> View[VersionRow]:
    return View(
        "Versions",
        COLUMNS,
        lambda source: _rows(source, key),
        key=lambda row: row.spec.version,
        order=NEWEST_FIRST,
        opens=lambda row: _diff_reader(row.before, row.spec, row.rules) if row.before else None,
        actions=VERSION_ACTIONS,
        detail=_detail,
        detail_title="Since the version before",
        raw=lambda _, row: row.spec.stored,
    )
