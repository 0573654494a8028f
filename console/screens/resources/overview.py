"""The cluster at a glance: its capacity, and what needs attention."""

from collections.abc import Iterator
from typing import NamedTuple

from console.clusters.records import TaskReport, TaskState
from console.screens.links import AllocationLink, JobLink, Link, NodeLink
from console.screens.listing import cells
from console.screens.listing.view import Page, Panel, Source, View
from console.screens.resources.allocation_page import task_status
from console.screens.resources.capacity import capacity
from console.screens.resources.evaluations import failures
from console.screens.resources.jobs import job_row
from console.screens.resources.nodes import node_status
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural
from widgets.table.columns import Column
from widgets.table.sheet import Sheet
from widgets.table.widget import Glance

RECENT_S = 3600  # a task that has run for this long since its last restart is no concern
TASKS_EVERY_S = 5
HELD_UP = ("failed deployment", "stalled", "paused", "blocked", "awaiting promotion")


class Concern(NamedTuple):
    status: str
    subject: str
    why: str
    key: object
    cause: Link


def _nodes(source: Source) -> Iterator[Concern]:
    for node in source.state.nodes.values():
        status = node_status(node)
        if status not in ("ready", "initializing"):
            left = len(source.state.usage(node.id).allocations)
            why = f"{plural(left, 'allocation')} still on it" if left else "nothing runs on it"
            cause = NodeLink(node.id, node.name, "" if left else "Events")
            yield Concern(status, f"node {node.name}", why, node.id, cause)


def _blocked(source: Source) -> dict[JobKey, str]:
    answer = source.ask(
        "evaluations",
        lambda: source.operations.evaluations(source.namespace, status="blocked"),
    )
    return {each.job: ". ".join(failures(each)) or each.description for each in answer.value or ()}


def _jobs(source: Source) -> Iterator[Concern]:
    blocked = _blocked(source)
    for key, job in source.state.jobs.items():
        if job.stopped or not source.shows(key):
            continue
        row, deployment = job_row(source.state, job), source.state.deployments.get(key)
        if key in blocked:
            status, why, tab = "blocked", blocked[key], "Evaluations"
        elif deployment and row.status in HELD_UP:
            status, why, tab = row.status, deployment.description, "Deployments"
        elif row.status in ("degraded", "unplaced", "failed"):
            why = f"{row.running:,} of {row.wanted:,} running" if row.wanted else "nothing runs"
            status, tab = row.status, ""
        else:
            continue
        yield Concern(status, f"job {job.id}", why, key, JobLink(key, tab))


def _task(report: TaskReport, name: str, task: TaskState) -> Concern | None:
    status = task_status(task)
    ends = [each for each in task.events if each.type == "Terminated" or "Fail" in each.type]
    if not (ends and (task.restarts or task.failed)):
        return None
    if status not in ("OOM-killed", "failed", "restarting"):
        asked_for = any(each.type == "Restart Signaled" for each in task.events[-4:])
        if asked_for or cells.now() - ends[-1].time_ns / 1e9 > RECENT_S:
            return None
        status = "OOM-killed" if ends[-1].oom_killed else "restarted"
    why = f"{ends[-1].message}; {plural(task.restarts, 'restart')}"
    cause = AllocationLink(report.job, report.id)
    return Concern(status, f"task {report.name}/{name}", why, (report.id, name), cause)


def _tasks(source: Source) -> Iterator[Concern]:
    answer = source.ask(
        "tasks", lambda: source.operations.troubled_tasks(source.namespace), TASKS_EVERY_S
    )
    for report in answer.value or ():
        yield from filter(None, (_task(report, *each) for each in report.tasks.items()))


COLUMNS: list[Column[Concern]] = [
    cells.status_column(lambda each: each.status),
    cells.name_column("Subject", lambda each: each.subject),
    Column("Why", lambda each: each.why),
]


def overview() -> Page[None]:
    attention = View(
        "Needs attention",
        COLUMNS,
        lambda source: [*_jobs(source), *_tasks(source), *_nodes(source)],
        key=lambda each: each.key,
        empty="Nothing needs attention.",
        opens=lambda each: each.cause,
    )
    pools = capacity()
    panel = Panel(
        pools.title,
        lambda: Glance(Sheet(pools.columns, (), pools.key), pools.order),
        lambda source: Sheet(
            pools.columns, () if source.state.unseen_nodes else pools.rows(source), pools.key
        ),
    )
    return Page("Overview", [attention, pools], [panel])
