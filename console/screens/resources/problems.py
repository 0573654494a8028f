"""The list of what is wrong, and the actions that deal with each kind of problem."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from console.health.problems import Problem, problems
from console.health.signs import Signs, read_blocked
from console.health.tasks import CRASH_LOOP
from console.reports.changes import job_name
from console.screens.links import AllocationLink, JobLink, Link, NodeLink
from console.screens.listing import cells
from console.screens.listing.answers import Pending
from console.screens.listing.view import AS_GIVEN, Action, Source, View
from console.screens.protocol import Console
from console.screens.resources.allocation_actions import show_logs
from console.screens.resources.deployments import DEPLOYMENT_ACTIONS
from console.screens.resources.job_actions import JOB_ACTIONS, LOGS
from console.screens.resources.job_rows import SHOW_JOB
from console.screens.resources.node_actions import NODE_ACTIONS
from console.screens.resources.vitals import vitals_of
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

_FOR_A_CRASH = ("job.logs", "job.edit", "job.show", "job.stop")
_FOR_NO_ROOM = ("job.why", "job.edit", "job.scale", "job.stop")
# By status, the IDs of the actions that may help, the likeliest first.
REMEDIES: dict[str, tuple[str, ...]] = {
    CRASH_LOOP: _FOR_A_CRASH,
    "OOM-killed": _FOR_A_CRASH,
    "restarted": _FOR_A_CRASH,
    "failed": _FOR_A_CRASH,
    "blocked": _FOR_NO_ROOM,
    "unplaced": _FOR_NO_ROOM,
    "degraded": ("job.logs", "job.why", "job.evaluate"),
    "stalled": ("job.logs", "deployment.fail", "job.edit"),
    "paused": ("job.logs", "deployment.fail"),
    "failed deployment": ("job.logs", "job.edit"),
    "awaiting promotion": ("deployment.promote", "deployment.fail", "job.logs"),
    "down": ("node.eligibility",),
    "disconnected": ("node.eligibility", "node.drain"),
    "draining": ("node.cancel_drain",),
    "ineligible": ("node.eligibility", "node.drain"),
}
_JOB_TABS = {
    "blocked": "Evaluations",
    "unplaced": "Evaluations",
    "failed deployment": "Versions",
    "paused": "Deployments",
}


def _rows(source: Source) -> list[Problem]:
    vitals = vitals_of(source)
    reports, operations = vitals.reports(source), vitals.operations
    if reports is None:  # the gravest may be among them, and the cursor starts on the first row
        raise Pending("Looking…")
    signs = Signs(cells.now(), reports)
    if operations and source.state.blocked != {}:
        answer = source.ask("evaluations", lambda: read_blocked(operations, source.namespace))
        signs = structs.replace(signs, blocked=answer.value or {})
    found = problems(source.state, signs)
    return [each for each in found if each.job is None or source.shows(each.job)]


def _name(problem: Problem) -> str:
    """A task's problem goes by its allocation's name. The details name the task."""
    name = problem.name.removesuffix(f"/{problem.task}") if problem.kind == "task" else problem.name
    return job_name(problem.job._replace(id=name)) if problem.job else name


def _cause(problem: Problem) -> Link | None:
    if problem.kind == "node":
        tab = "Events" if problem.status in ("down", "disconnected") else ""
        return NodeLink(problem.node_id, problem.name, tab)
    if problem.job is None:
        return None
    if problem.alloc_id and problem.status not in _JOB_TABS:
        return AllocationLink(problem.job, problem.alloc_id)
    return JobLink(problem.job, _JOB_TABS.get(problem.status, ""))


def _details(problem: Problem) -> list[Line]:
    mark = Span(f"{UNICODE.dot} ", "muted")
    role = cells.status(problem.status).role
    further: list[Line] = [[mark, each] for each in problem.details]
    return [Span(problem.reason, role, bold=True), *further]


def heading(problem: Problem) -> Line:
    return [muted(f"{problem.kind} "), Span(_name(problem), bold=True)]


def _logs(app: Console, rows: Sequence[Any]) -> None:
    """Show the logs of the allocation at fault if that is known, and otherwise the job's."""
    problem, *others = rows

    def targets(state: ClusterState) -> list[tuple[Allocation, str]]:
        own = state.allocations_of(problem.job)
        return [(each, problem.task) for each in own if each.id == problem.alloc_id]

    if others or not problem.alloc_id:
        LOGS.run(app, rows)
    else:
        show_logs(app, problem.name, targets)


def _remedy(action: Action[Any], app: Console, rows: Sequence[Problem]) -> None:
    state = app.workspace.state
    fitting = [each for each in rows if action.id in REMEDIES.get(each.status, ())]
    subjects: Sequence[object] = fitting
    if action in NODE_ACTIONS:
        subjects = [state.usage(each.node_id) for each in fitting if each.node_id in state.nodes]
    if not subjects:
        raise NomadtuiError(f"{action.label} is no remedy for that")
    action.run(app, subjects)


def _actions() -> list[Action[Problem]]:
    every: list[Action[Any]] = [*JOB_ACTIONS, *DEPLOYMENT_ACTIONS, *NODE_ACTIONS, SHOW_JOB]
    known = {each.id: each for each in every}
    known[LOGS.id] = replace(LOGS, run=_logs)
    used = dict.fromkeys(each for ids in REMEDIES.values() for each in ids)
    return [
        replace(known[each], run=partial(_remedy, known[each]), in_footer=True) for each in used
    ]


COLUMNS: list[Column[Problem]] = [
    cells.status_column(lambda each: each.status),
    cells.text_column("Kind", lambda each: each.kind, spare=2),
    cells.name_column("Subject", _name),
    cells.time_column("Ago", lambda each: each.at, cells.age, spare=1),
    Column("Why", lambda each: each.reason),
]


def all_problems() -> View[Problem]:
    return View(
        "Problems",
        COLUMNS,
        _rows,
        key=lambda each: (each.job, each.node_id),
        empty=f"{UNICODE.good} Nothing is wrong.",
        order=AS_GIVEN,
        opens=_cause,
        actions=_actions(),
        detail=_details,
        copied=_name,
        raw=lambda _, each: each,
    )
