"""The operator's own commands, from the settings. A row reaches one only in its environment."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from console.screens.links import AllocationLink, JobLink, NodeLink
from console.screens.listing.guards import only
from console.screens.listing.view import Action, Page, View
from console.screens.protocol import Console
from console.settings import OwnCommand
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean
from widgets.lines import Line, muted
from widgets.table.export import as_record

PREFIX = "NOMADTUI_"
FACTS = ("NAMESPACE", "JOB", "GROUP", "TASK", "ALLOC_ID", "NODE", "NODE_ID", "NODE_ADDRESS")


def with_own_commands(page: Page[Any], app: Console) -> Page[Any]:
    """They come last, so a command's key takes the place of an action's."""
    if not app.own_commands:
        return page
    views = [replace(v, actions=(*v.actions, *_actions(page, v, app))) for v in page.views]
    return replace(page, views=views)


def _actions(page: Page[Any], view: View[Any], app: Console) -> Iterator[Action[Any]]:
    is_on = not app.workspace.cluster.identity.read_only
    for name, command in app.own_commands.items():
        if not command.views or {page.title, view.title} & set(command.views):
            run, help = partial(_start, name, command, view), command.description or name
            yield Action(f"command.{name}", command.key, clean(name), clean(help), run, is_on)


def _start(
    name: str, command: OwnCommand, view: View[Any], app: Console, rows: Sequence[Any]
) -> None:
    cluster = app.workspace.cluster
    if cluster.identity.read_only:
        raise NomadtuiError(f"your command {name} is off, as the cluster is open read-only")
    row = only(rows, name)
    facts = facts_of(view, row, app.workspace.state)
    # The shell's own NOMAD_* may be those of another cluster than the one that is open.
    inherited = {key: text for key, text in os.environ.items() if not _leads_to_nomad(key)}
    run = partial(_run, app, name, command, inherited | cluster.environment() | facts)
    if command.confirm:
        lines: list[Line] = [*command.run.splitlines(), ""]
        lines += ([muted(f"{PREFIX}{n}="), facts[PREFIX + n]] for n in FACTS if facts[PREFIX + n])
        subject = view.columns[0].value(row)
        app.confirm(f"Run {name} on {subject}, on {cluster.identity.name}?", lines, "Run", run)
    else:
        run()


def _leads_to_nomad(variable: str) -> bool:
    if variable.startswith("NOMAD_"):
        return not variable.startswith("NOMAD_VAR_")
    return variable == "NOMADTUI_CONTEXT"


def facts_of(view: View[Any], row: Any, state: ClusterState) -> dict[str, str]:
    """Every variable is set, and is empty where the row has no such thing."""
    facts = dict.fromkeys(FACTS, "")
    job, allocation, node_id = _subjects(view, row, state)
    if job:
        facts |= {"NAMESPACE": job.namespace, "JOB": job.id}
    if allocation:
        facts |= {"GROUP": allocation.group, "ALLOC_ID": allocation.id}
        facts["TASK"] = task if isinstance(task := getattr(row, "task", ""), str) else ""
    if node_id:
        facts |= {"NODE": state.node_name(node_id), "NODE_ID": node_id}
    if node := state.nodes.get(node_id):
        facts["NODE_ADDRESS"] = node.address
    facts |= {"VIEW": view.title, "ROW": json.dumps(as_record(view.columns, row))}
    return {PREFIX + name: text.replace("\0", "") for name, text in facts.items()}


def _subjects(
    view: View[Any], row: Any, state: ClusterState
) -> tuple[JobKey | None, Allocation | None, str]:
    """A row's job, allocation and node ID, by the fields that actions read or else by its link."""
    if isinstance(allocation := getattr(row, "allocation", None), Allocation):
        return allocation.job, allocation, allocation.node_id
    if isinstance(node := getattr(row, "node", None), Node):
        return None, None, node.id
    match view.opens(row) if view.opens else None:
        case AllocationLink(job, alloc_id):
            found = next((each for each in state.allocations_of(job) if each.id == alloc_id), None)
            return job, found, found.node_id if found else ""
        case NodeLink(node_id):
            return None, None, node_id
        case JobLink(job):
            return job, None, ""
    key = getattr(row, "job", None)
    return key if isinstance(key, JobKey) else None, None, ""


def _run(app: Console, name: str, command: OwnCommand, environment: dict[str, str]) -> None:
    def on_terminal() -> int:
        code = subprocess.call(["sh", "-c", command.run], env=environment, stdout=2)
        if code or command.wait:
            print(f"\n{clean(name)} ended with exit code {code}. Press Enter.", file=sys.__stderr__)
            with suppress(OSError):
                os.read(0, 4096)
        return code

    try:
        code = app.lend_terminal(on_terminal)
    except (OSError, NomadtuiError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        app.tell(f"Cannot run {name}: {cause}", "error")
    else:
        app.tell(f"{name} ended with exit code {code}.", "warning" if code else "information")
