"""Choosing what the main screen shows: a job for the editor, a node for the core map."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from console.reports.changes import job_name
from console.screens.protocol import Console
from console.shell.dialogs.choose import Option
from embedded_agent.model.text import plural


def pick_job(app: Console) -> None:
    workspace = app.workspace
    opened = {key: run.job for key, run in workspace.runs.items()}
    marks = dict.fromkeys(opened, "open") | {run.job.key: "staged" for run in workspace.draft.jobs}
    stored = {key: job for key, job in workspace.state.jobs.items() if not job.parent_id}
    jobs = sorted((stored | opened).values(), key=lambda job: (job.key not in opened, job.key))
    options = [
        Option(job_name(job.key), f"{job.type}, priority {job.priority}", marks.get(job.key, ""))
        for job in jobs
    ]
    if jobs:
        app.choose("Edit a job", options, lambda index: app.edit_job(jobs[index]))
    else:
        app.tell("This cluster has no jobs yet. Start with `nomadtui JOBFILE` to run one.")


def pick_node(app: Console, then: Callable[[str], None]) -> None:
    """Those that the plan touches come first."""
    plan = app.workspace.plan
    actions = plan.actions if plan else ()
    touched = Counter(
        node_id
        for action in actions
        for node_id in {node.id for node in (action.node, action.from_node) if node}
    )
    nodes = sorted(
        app.workspace.state.nodes.values(),
        key=lambda n: (n.id not in touched, not n.scanned, n.name),
    )
    options = [
        Option(
            node.name,
            f"{node.datacenter}, {plural(len(node.topology.cores), 'core')}",
            plural(touched[node.id], "action") if node.id in touched else "",
        )
        for node in nodes
    ]
    app.choose("Show the cores of", options, lambda index: then(nodes[index].id))
