"""Deployments, with the progress of their canaries and their health."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from console.clusters.job_changes import failing, latest_deployment, promoting, require_under_way
from console.clusters.jobs import job_in
from console.health.deployments import recounted, total
from console.health.jobs import deployment_status
from console.health.tasks import CRASH_LOOP
from console.screens.listing import cells
from console.screens.listing.guards import propose_later
from console.screens.listing.view import Action, Source, View
from console.screens.protocol import Console
from console.screens.resources.allocations import AllocationRow, allocations_view
from console.screens.resources.job_actions import LOGS
from console.screens.resources.job_rows import SHOW_JOB, OfJob
from console.screens.resources.vitals import reports_for
from embedded_agent.model.allocation import Deployment, GroupProgress
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column
from widgets.table.sheet import Arrangement

STUCK = {
    CRASH_LOOP: "A task keeps crashing",
    "blocked": "An allocation waits for room",
    "stalled": "An allocation is unhealthy",
}


class DeploymentRow(NamedTuple):
    job: JobKey
    deployment: Deployment  # recounted
    status: str

    @property
    def description(self) -> str:
        """Nomad's, unless that only says `running` of one that is in trouble."""
        is_outdated = self.deployment.status == "running" and self.status in STUCK
        return STUCK[self.status] if is_outdated else self.deployment.description


def _progress(group: GroupProgress) -> Line:
    parts = [
        Part(group.healthy, "success"),
        Part(group.unhealthy, "error", UNICODE.bad),
        Part(group.placed - group.healthy - group.unhealthy, "warning", UNICODE.busy),
        Part(group.wanted - group.placed, "faint", UNICODE.free),
    ]
    return [f"{group.healthy:>3}/{group.wanted:<3} ", Stack(parts, countable=True)]


def _canaries(groups: Iterable[GroupProgress]) -> str:
    with_some = [group for group in groups if group.canaries]
    if not with_some:
        return ""
    if all(group.promoted for group in with_some):
        return "promoted"
    healthy = sum(min(group.healthy, group.canaries) for group in with_some)
    return f"{healthy}/{sum(group.canaries for group in with_some)} healthy"


def _detail(row: DeploymentRow) -> list[Line]:
    deployment = row.deployment
    lines: list[Line] = [row.description] if row.description else []
    for name, group in deployment.groups.items():
        counts = f"{group.wanted} wanted, {group.placed} placed, {group.healthy} healthy"
        if group.unhealthy:
            counts += f", {group.unhealthy} unhealthy"
        if group.canaries:
            counts += f"; canaries {_canaries([group])}"
        lines.append([muted("group "), Span(name, bold=True), f"  {counts}"])
    return lines


def _under_way(state: ClusterState, rows: Sequence[OfJob]) -> list[Deployment]:
    found = {}
    for row in rows:
        if isinstance(row, DeploymentRow):
            deployment = row.deployment
        else:
            deployment = latest_deployment(job_in(state, row.job), state)
        require_under_way(deployment)
        found[deployment.id] = deployment
    return list(found.values())


def _promote(app: Console, rows: Sequence[OfJob]) -> None:
    state = app.workspace.state
    jobs = [job_in(state, each.job) for each in _under_way(state, rows)]
    app.propose(*(promoting(job, (), state) for job in jobs))


def _fail(app: Console, rows: Sequence[OfJob]) -> None:
    cluster, state = app.workspace.cluster, app.workspace.state
    deployments = _under_way(state, rows)
    propose_later(app, lambda: [failing(each, cluster) for each in deployments])


DEPLOYMENT_ACTIONS: tuple[Action[OfJob], ...] = (
    Action("deployment.promote", "P", "promote", "promote the canaries", _promote, True),
    Action("deployment.fail", "F", "fail", "fail the deployment", _fail, True),
)

COLUMNS: list[Column[DeploymentRow]] = [
    cells.name_column("Job", lambda row: row.job.id),
    cells.count_column("Ver", lambda row: row.deployment.job_version),
    cells.status_column(lambda row: row.status),
    Column(
        "Healthy",
        lambda row: total(row.deployment).healthy,
        lambda row: _progress(total(row.deployment)),
    ),
    cells.text_column("Canaries", lambda row: _canaries(row.deployment.groups.values()), spare=1),
    cells.namespace_column(lambda row: row.job, spare=3),
    cells.id_column(lambda row: row.deployment.id, spare=2),
    cells.text_column("Description", lambda row: row.description, spare=4),
]


def _allocations(row: DeploymentRow) -> View[AllocationRow]:
    version = row.deployment.job_version
    return allocations_view(
        lambda s: (each for each in s.state.allocations_of(row.job) if each.job_version == version),
        "Namespace",
        f"{row.job.id} version {version}",
    )


def _view(
    title: str, deployments: Callable[[Source], Iterable[Deployment]], order: Arrangement
) -> View[DeploymentRow]:
    def rows(source: Source) -> Iterable[DeploymentRow]:
        state, reports, now = source.state, reports_for(source), cells.now()
        for each in deployments(source):
            status = deployment_status(state, each, reports, now)
            yield DeploymentRow(each.job, recounted(each, state), status)

    def raw(source: Source, row: DeploymentRow) -> object:
        return source.raw("deployment", row.deployment.id, row.job.namespace, row.deployment)

    return View(
        title,
        COLUMNS,
        rows,
        key=lambda row: row.deployment.id,
        empty="No deployments.",
        order=order,
        opens=_allocations,
        actions=(*DEPLOYMENT_ACTIONS, LOGS, SHOW_JOB),
        detail=_detail,
        copied=lambda row: row.deployment.id,
        raw=raw,
    )


def all_deployments() -> View[DeploymentRow]:
    """Each job's latest, the worst first."""
    return _view(
        "Deploys",
        lambda source: (
            each for each in source.state.deployments.values() if source.shows(each.job)
        ),
        Arrangement(2),
    )


def deployments_of(key: JobKey) -> View[DeploymentRow]:
    def rows(source: Source) -> Iterable[Deployment]:
        kept = source.ask("earlier ones", lambda: source.operations.deployments(key)).value or []
        latest = filter(None, [source.state.deployments.get(key)])
        return {each.id: each for each in (*kept, *latest)}.values()

    return _view("Deployments", rows, Arrangement(1, descending=True))
