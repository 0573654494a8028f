"""Deployments, with the progress of their canaries and their health."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from console.clusters.job_changes import failing, latest_deployment, promoting, require_under_way
from console.screens.listing import cells
from console.screens.listing.guards import propose_later
from console.screens.listing.view import Action, Source, View
from console.screens.protocol import Console
from console.screens.resources.allocations import AllocationRow, allocations_view
from console.screens.resources.job_actions import LOGS
from console.screens.resources.job_rows import SHOW_JOB, OfJob, job_in
from embedded_agent.model.allocation import Deployment, GroupProgress
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column
from widgets.table.sheet import Arrangement


def _unpromoted(deployment: Deployment) -> list[GroupProgress]:
    return [group for group in deployment.groups.values() if group.canaries and not group.promoted]


def deployment_status(deployment: Deployment) -> str:
    if deployment.status != "running":
        return deployment.status
    if any(group.unhealthy for group in deployment.groups.values()):
        return "stalled"
    waiting = _unpromoted(deployment)
    ready = all(group.healthy >= group.canaries for group in waiting)
    manual = not all(group.auto_promote for group in waiting)
    return "awaiting promotion" if ready and manual else "running"


def _total(deployment: Deployment) -> GroupProgress:
    groups = deployment.groups.values()
    return GroupProgress(
        wanted=sum(group.wanted for group in groups),
        placed=sum(group.placed for group in groups),
        healthy=sum(group.healthy for group in groups),
        unhealthy=sum(group.unhealthy for group in groups),
    )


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


def _detail(deployment: Deployment) -> list[Line]:
    lines: list[Line] = [deployment.description] if deployment.description else []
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
        if isinstance(row, Deployment):
            deployment = row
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

COLUMNS: list[Column[Deployment]] = [
    cells.name_column("Job", lambda each: each.job.id),
    cells.count_column("Ver", lambda each: each.job_version),
    cells.status_column(deployment_status),
    Column("Healthy", lambda each: _total(each).healthy, lambda each: _progress(_total(each))),
    cells.text_column("Canaries", lambda each: _canaries(each.groups.values()), spare=1),
    cells.namespace_column(lambda each: each.job, spare=3),
    cells.id_column(lambda each: each.id, spare=2),
    cells.text_column("Description", lambda each: each.description, spare=4),
]


def _view(
    title: str, rows: Callable[[Source], Iterable[Deployment]], order: Arrangement
) -> View[Deployment]:
    def allocations(deployment: Deployment) -> View[AllocationRow]:
        return allocations_view(
            lambda source: (
                each
                for each in source.state.allocations_of(deployment.job)
                if each.job_version == deployment.job_version
            ),
            "Namespace",
            f"{deployment.job.id} version {deployment.job_version}",
        )

    return View(
        title,
        COLUMNS,
        rows,
        key=lambda each: each.id,
        empty="No deployments.",
        order=order,
        opens=allocations,
        actions=(*DEPLOYMENT_ACTIONS, LOGS, SHOW_JOB),
        detail=_detail,
        copied=lambda each: each.id,
        raw=lambda source, each: source.raw("deployment", each.id, each.job.namespace, each),
    )


def all_deployments() -> View[Deployment]:
    """Each job's latest, the worst first."""
    return _view(
        "Deploys",
        lambda source: (
            each for each in source.state.deployments.values() if source.shows(each.job)
        ),
        Arrangement(2),
    )


def deployments_of(key: JobKey) -> View[Deployment]:
    def rows(source: Source) -> Iterable[Deployment]:
        kept = source.ask("earlier ones", lambda: source.operations.deployments(key)).value or []
        latest = filter(None, [source.state.deployments.get(key)])
        return {each.id: each for each in (*kept, *latest)}.values()

    return _view("Deployments", rows, Arrangement(1, descending=True))
