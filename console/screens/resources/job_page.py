"""One job: its groups, allocations or children, versions, deployments and evaluations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from console.clusters.jobs import job_in
from console.screens.listing import cells
from console.screens.listing.view import AS_GIVEN, Action, Page, Panel, Source, View
from console.screens.protocol import Console
from console.screens.resources.allocations import allocations_view
from console.screens.resources.deployments import DEPLOYMENT_ACTIONS, deployments_of
from console.screens.resources.evaluations import evaluations_of
from console.screens.resources.job_actions import JOB_ACTIONS, ask_count
from console.screens.resources.jobs import (
    LATEST_FIRST,
    JobRow,
    job_row,
    jobs_view,
    parent_of,
    running_of,
    submitted,
)
from console.screens.resources.versions import versions_of
from console.screens.resources.vitals import reports_for
from embedded_agent.model.job import Job, JobKey, Task, TaskGroup
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from widgets.facts import Fact, Facts
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column


class Subject(NamedTuple):
    job: JobKey


class GroupRow(NamedTuple):
    spec: Job
    group: TaskGroup
    running: int
    outdated: int


def _group_rows(state: ClusterState, key: JobKey) -> Iterator[GroupRow]:
    job = job_in(state, key)
    running = [each for each in state.allocations_of(key) if each.live and each.status == "running"]
    for group in job.groups:
        versions = [each.job_version for each in running if each.group == group.name]
        yield GroupRow(job, group, len(versions), len(versions) - versions.count(job.version))


def _request(task: Task) -> str:
    wants = task.resources
    cpu = plural(wants.cores, "core") if wants.cores else cells.speed(wants.cpu_mhz)
    devices = (f"{device.count} {device.name}" for device in wants.devices)
    return ", ".join([cpu, cells.memory(wants.memory_mb), *devices])


def _group_detail(row: GroupRow) -> list[Line]:
    lines: list[Line] = []
    for task in row.group.tasks:
        lines.append(
            [muted("task  "), Span(task.name, bold=True), f"  {task.driver}: {_request(task)}"]
        )
    for constraint in (*row.spec.constraints, *row.group.constraints):
        lines.append([muted("where "), str(constraint)])
    return lines


def _rollout(group: TaskGroup) -> str:
    if not (group.update and group.update.max_parallel):
        return ""
    canaries = f", {group.update.canary} canary" if group.update.canary else ""
    return f"{group.update.max_parallel} at a time{canaries}"


def _scale_groups(app: Console, rows: Sequence[GroupRow]) -> None:
    ask_count(app, [(row.spec, row.group) for row in rows])


GROUP_ACTIONS = (Action("group.scale", "S", "scale", "scale the group", _scale_groups, True),)


def _groups(key: JobKey) -> View[GroupRow]:
    def allocations(row: GroupRow) -> View[Any]:
        return allocations_view(
            lambda s: (a for a in s.state.allocations_of(key) if a.group == row.group.name),
            "Namespace",
            row.group.name,
        )

    def raw(_: Source, row: GroupRow) -> object:
        return next(
            each for each in row.spec.stored["TaskGroups"] if each["Name"] == row.group.name
        )

    columns: list[Column[GroupRow]] = [
        cells.name_column("Group", lambda row: row.group.name),
        cells.count_column("Count", lambda row: row.group.count),
        cells.count_column("Running", lambda row: row.running),
        cells.count_column("Outdated", lambda row: row.outdated, spare=1),
        Column("Tasks", lambda row: ", ".join(task.name for task in row.group.tasks)),
        cells.text_column("Rollout", lambda row: _rollout(row.group), spare=2),
    ]
    return View(
        "Groups",
        columns,
        lambda source: _group_rows(source.state, key),
        key=lambda row: row.group.name,
        order=AS_GIVEN,
        opens=allocations,
        actions=GROUP_ACTIONS,
        detail=_group_detail,
        raw=raw,
    )


def _facts(row: JobRow) -> list[Fact]:
    job = row.spec
    changed = f"  changed {cells.age(submitted(job))} ago" if submitted(job) else ""
    restarts = f"  {plural(row.health.restarts, 'restart')}" if row.health.restarts else ""
    holds = [plural(row.cores, "core")] if row.cores else []
    holds += [cells.speed(row.cpu_mhz), cells.memory(row.memory_mb)]
    facts = [
        Fact("status", [cells.status(row.health.status), Span(restarts, "warning")]),
        Fact("running", running_of(row)),
        Fact("type", [job.type, muted(" priority "), str(job.priority)]),
        Fact("holds", ", ".join(holds)),
        Fact("version", [str(job.version), muted(changed)]),
        Fact("runs in", [", ".join(job.datacenters), muted(" pool "), job.pool]),
    ]
    if periodic := job.stored.get("Periodic"):
        times = "; ".join(periodic.get("Specs") or [periodic.get("Spec") or ""])
        facts.append(
            Fact("cron", [times, muted(f" {periodic.get('TimeZone') or 'UTC'}")], wide=True)
        )
    return facts


def job_page(key: JobKey, tab: str, template: bool) -> Page[Subject]:
    def facts(source: Source) -> list[Fact]:
        state = source.state
        children = sum(parent_of(job) == key for job in state.jobs.values()) if template else 0
        return _facts(job_row(source, job_in(state, key), reports_for(source), children))

    def subject(state: ClusterState) -> Subject:
        return Subject(job_in(state, key).key)

    views: list[View[Any]] = [_groups(key), versions_of(key)]
    if template:
        views.insert(0, jobs_view("Children", lambda _, job: parent_of(job) == key, LATEST_FIRST))
    else:
        views.insert(0, allocations_view(lambda s: s.state.allocations_of(key), "Namespace"))
        views += [deployments_of(key), evaluations_of(key)]
    panel = Panel(f"{key.namespace}/{key.id}", Facts, facts)
    actions = (*JOB_ACTIONS, *(each.unlisted() for each in DEPLOYMENT_ACTIONS))
    return Page(key.id, views, [panel], subject, actions, tab)
