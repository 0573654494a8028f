"""What can be done to an allocation, or to one of its tasks."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from typing import Protocol

from console.screens.links import CoresLink, NodeLink
from console.screens.listing.guards import only, writable
from console.screens.listing.screen import screen_for
from console.screens.listing.view import Action
from console.screens.protocol import Console
from console.screens.resources.files import folder
from console.screens.resources.job_rows import SHOW_JOB
from console.screens.resources.logs import Logs, LogSource
from console.screens.resources.terminal import hand_over, require_raw_terminal
from console.shell.dialogs.choose import Option
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import RescheduleAllocation, RestartAllocation, SignalAllocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey, Task
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean, plural

SIGNALS = {
    "SIGHUP": "hang up; many servers reload their settings",
    "SIGUSR1": "the program's own meaning",
    "SIGUSR2": "the program's own meaning",
    "SIGINT": "interrupt",
    "SIGTERM": "ask it to end",
    "SIGQUIT": "quit; Go and Java print their stacks",
    "SIGKILL": "end it at once",
    "SIGSTOP": "freeze it",
    "SIGCONT": "let a frozen one go on",
    "SIGWINCH": "the window has changed; some servers retire workers",
    "SIGABRT": "abort, with a core dump",
}


class Target(Protocol):
    @property
    def allocation(self) -> Allocation: ...

    @property
    def task(self) -> str:
        """Empty for all of them."""


def allocation_in(state: ClusterState, job: JobKey, alloc_id: str) -> Allocation | None:
    return next((each for each in state.allocations_of(job) if each.id == alloc_id), None)


def tasks_of(state: ClusterState, allocation: Allocation) -> Sequence[Task]:
    job = state.job_of(allocation) or state.jobs.get(allocation.job)
    group = job and job.group(allocation.group)
    return group.tasks if group else ()


def _name(target: Target) -> str:
    task = f" task {target.task}" if target.task else ""
    return f"{target.allocation.name} ({target.allocation.id[:8]}){task}"


def _require_running(rows: Sequence[Target]) -> None:
    if ended := next((row for row in rows if not row.allocation.holds_resources), None):
        raise NomadtuiError(f"{_name(ended)} is not running: it is {ended.allocation.status}")


def show_logs(
    app: Console, title: str, targets: Callable[[ClusterState], list[tuple[Allocation, str]]]
) -> None:
    def sources(state: ClusterState) -> list[LogSource]:
        found = targets(state)
        state.require_specs(allocation.job for allocation, _ in found)
        return [
            LogSource(allocation, name)
            for allocation, task in found
            for name in ([task] if task else [each.name for each in tasks_of(state, allocation)])
        ]

    operations = app.workspace.cluster.operations()
    if not sources(app.workspace.state):
        raise NomadtuiError(f"{title} has no task whose logs could be read")
    app.push_screen(Logs(title, operations, sources))


def _logs(app: Console, rows: Sequence[Target]) -> None:
    def targets(state: ClusterState) -> list[tuple[Allocation, str]]:
        jobs = {row.allocation.job for row in rows}
        now = {each.id: each for job in jobs for each in state.allocations_of(job)}
        return [(now[row.allocation.id], row.task) for row in rows if row.allocation.id in now]

    count = len({row.allocation.id for row in rows})
    show_logs(app, rows[0].allocation.name if count == 1 else plural(count, "allocation"), targets)


def _shell(app: Console, rows: Sequence[Target]) -> None:
    operations = writable(app)
    require_raw_terminal()
    _require_running(rows)
    row = only(rows, "a shell")
    allocation, cluster = row.allocation, app.workspace.cluster.identity.name
    tasks = [row.task] if row.task else [t.name for t in tasks_of(app.workspace.state, allocation)]

    def ask_command(task: str) -> None:
        where = clean(f"{task} of {allocation.name} on {cluster}")

        def run(typed: str) -> None:
            app.background(
                lambda: operations.execute(allocation, task, _words(typed)),
                lambda session: hand_over(app, session, where),
            )

        app.ask(f"Run in {where}", run, "/bin/sh", "Enter runs this command in the task.")

    if len(tasks) == 1:
        ask_command(tasks[0])
    else:
        app.choose("In which task?", tasks, lambda index: ask_command(tasks[index]))


def _words(typed: str) -> list[str]:
    try:
        if words := shlex.split(typed):
            return words
    except ValueError as error:
        raise NomadtuiError(f"cannot read the command: {str(error).lower()}") from None
    raise NomadtuiError("there is no command to run")


def _restart(app: Console, rows: Sequence[Target]) -> None:
    writable(app)
    _require_running(rows)
    app.propose(*(RestartAllocation(r.allocation.job, r.allocation.id, r.task) for r in rows))


def _signal(app: Console, rows: Sequence[Target]) -> None:
    writable(app)
    _require_running(rows)

    def chosen(index: int) -> None:
        signal = list(SIGNALS)[index]
        app.propose(
            *(SignalAllocation(r.allocation.job, r.allocation.id, signal, r.task) for r in rows)
        )

    app.choose("Send which signal?", [Option(*each) for each in SIGNALS.items()], chosen)


def _reschedule(app: Console, rows: Sequence[Target]) -> None:
    allocations = {row.allocation.id: row.allocation for row in rows}.values()
    if gone := next((each for each in allocations if each.desired != "run" or each.replaced), None):
        raise NomadtuiError(f"{gone.name} ({gone.id[:8]}) has been stopped or replaced already")
    app.propose(*(RescheduleAllocation(each.job, each.id) for each in allocations))


def _files(app: Console, rows: Sequence[Target]) -> None:
    row = only(rows, "browsing files")
    app.push_screen(screen_for(folder(row.allocation, f"/{row.task}")))


def _node_of(app: Console, row: Target) -> Node:
    app.workspace.state.require_nodes()
    if node := app.workspace.state.nodes.get(row.allocation.node_id):
        return node
    raise NomadtuiError(f"the node of {row.allocation.name} is no longer in the cluster")


def _node(app: Console, rows: Sequence[Target]) -> None:
    node = _node_of(app, rows[0])
    app.open_page(NodeLink(node.id, node.name))


def _cores(app: Console, rows: Sequence[Target]) -> None:
    app.open_page(CoresLink(_node_of(app, rows[0]).id, rows[0].allocation.id))


def _job(app: Console, rows: Sequence[Target]) -> None:
    SHOW_JOB.run(app, [rows[0].allocation])


ALLOCATION_ACTIONS: tuple[Action[Target], ...] = (
    Action("alloc.logs", "l", "logs", "follow the logs; of marked rows, merged", _logs, True),
    Action("alloc.shell", "s", "shell", "exec a shell or a command in the task", _shell, True),
    Action("alloc.files", "o", "files", "browse the allocation's files", _files, True),
    Action("alloc.restart", "R", "restart", "restart in place", _restart, True),
    Action("alloc.signal", "K", "signal", "send a signal", _signal),
    Action("alloc.reschedule", "M", "reschedule", "reschedule: stop and replace it", _reschedule),
    Action("alloc.cores", "m", "cores", "show it on its node's core map", _cores),
    Action("alloc.node", "n", "node", "go to its node", _node),
    Action("alloc.job", "J", "job", "go to its job", _job),
)
