"""What can be done to a job, from any row that belongs to one."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from console.clusters.job_changes import NothingToDo, restarting
from console.clusters.jobs import amended, job_in
from console.screens.analyses.why import WhyScreen
from console.screens.listing.guards import only, propose_later, whole_number
from console.screens.listing.reader import Reader
from console.screens.listing.view import Action
from console.screens.protocol import Console
from console.screens.resources.allocation_actions import show_logs
from console.screens.resources.job_rows import OfJob
from console.shell.dialogs.choose import Option
from embedded_agent.jobspec.edits import with_edits
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import (
    Change,
    Edit,
    EvaluateJob,
    JobField,
    LaunchJob,
    RunJob,
    ScaleGroup,
    StopJob,
)
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.job import Job, JobKey, TaskGroup
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from widgets.pager.painters import as_hcl

LARGEST_COUNT = 50_000  # Nomad's default job_max_count
LARGEST_PAYLOAD = 16 << 10  # Nomad's limit


def _jobs(app: Console, rows: Sequence[OfJob]) -> list[Job]:
    app.workspace.state.require_specs(row.job for row in rows)
    return [job_in(app.workspace.state, key) for key in dict.fromkeys(row.job for row in rows)]


def _edit(app: Console, rows: Sequence[OfJob]) -> None:
    for job in _jobs(app, rows):
        app.edit_job(job)


def _why(app: Console, rows: Sequence[OfJob]) -> None:
    job = only(_jobs(app, rows), "asking why")
    app.workspace.ask_about(job.key)
    app.push_screen(WhyScreen(job.key))


def _scale(app: Console, rows: Sequence[OfJob]) -> None:
    jobs = _jobs(app, rows)
    groups = [(job, group) for job in jobs for group in job.groups]
    if len(jobs) == 1 and len(groups) > 1:
        options = [Option(group.name, f"count {group.count}") for _, group in groups]
        app.choose("Scale which group?", options, lambda index: ask_count(app, [groups[index]]))
    else:
        ask_count(app, groups)


def ask_count(app: Console, groups: Sequence[tuple[Job, TaskGroup]]) -> None:
    def scaled(typed: str) -> list[Change]:
        counts: dict[JobKey, dict[str, int]] = {}
        for job, group in groups:
            if (count := new_count(typed, group.count)) != group.count:
                counts.setdefault(job.key, {})[group.name] = count
        if not counts:
            raise NothingToDo("that is the count already")
        return [_recounted(app.workspace.state, key, each) for key, each in counts.items()]

    job, group = groups[0]
    what = f"{job.id}.{group.name}" if len(groups) == 1 else plural(len(groups), "group")
    now = ", ".join(f"{group.count:,}" for _, group in groups[:12])
    hint = f"The count is {now}. Type the new one, or a step such as +2 or -1."
    app.ask(f"Scale {what}", lambda typed: propose_later(app, lambda: scaled(typed)), hint=hint)


def _recounted(state: ClusterState, key: JobKey, counts: dict[str, int]) -> Change:
    """Nomad scales one group of a job at a time, so several take a registration."""
    scales = [ScaleGroup(key, group, count) for group, count in counts.items()]
    if len(scales) == 1:
        return scales[0]
    edits = [Edit(JobField("count", each.group), each.count) for each in scales]
    return with_edits(RunJob(job_in(state, key)), edits, state.rules)


def new_count(typed: str, count: int) -> int:
    typed = typed.strip()
    if typed.startswith(("+", "-")):
        step = whole_number(typed[1:], 0, LARGEST_COUNT)
        return count + step if typed[0] == "+" else max(0, count - step)
    return whole_number(typed, 0, LARGEST_COUNT)


def _stop(app: Console, rows: Sequence[OfJob]) -> None:
    running = [job for job in _jobs(app, rows) if not job.stopped]
    if not running:
        raise NomadtuiError("already stopped; purge it to remove it")
    app.propose(*(StopJob(job.key) for job in running))


def _purge(app: Console, rows: Sequence[OfJob]) -> None:
    app.propose(*(StopJob(job.key, purge=True) for job in _jobs(app, rows)))


def _start(app: Console, rows: Sequence[OfJob]) -> None:
    stopped = [job for job in _jobs(app, rows) if job.stopped]
    if not stopped:
        raise NomadtuiError("only a stopped job can be started")
    app.propose(*(RunJob(amended(job, Stop=False)) for job in stopped))


def _restart(app: Console, rows: Sequence[OfJob]) -> None:
    state = app.workspace.state
    app.propose(*(change for job in _jobs(app, rows) for change in restarting(job, state)))


def _evaluate(app: Console, rows: Sequence[OfJob]) -> None:
    app.propose(*(EvaluateJob(job.key) for job in _jobs(app, rows)))


def _force(app: Console, rows: Sequence[OfJob]) -> None:
    jobs = _jobs(app, rows)
    if other := next((job for job in jobs if not job.stored.get("Periodic")), None):
        raise NomadtuiError(f"{other.id} is not a periodic job")
    app.propose(*(LaunchJob(job.key) for job in jobs))


def _dispatch(app: Console, rows: Sequence[OfJob]) -> None:
    jobs = _jobs(app, rows)
    for job in jobs:
        if job.stored.get("ParameterizedJob") is None or not job.is_template:
            raise NomadtuiError(f"{job.id} is not a parameterized job")
    terms = jobs[0].stored["ParameterizedJob"]
    required, optional = (terms.get(key) or () for key in ("MetaRequired", "MetaOptional"))
    hint = [
        "Meta as KEY=VALUE, quoted as in a shell, and @FILE for a payload.",
        f"Required: {', '.join(required) or 'none'}. Optional: {', '.join(optional) or 'none'}. "
        f"A payload is {terms.get('Payload') or 'optional'}.",
    ]
    app.ask(
        f"Dispatch {', '.join(job.id for job in jobs)}",
        lambda typed: propose_later(app, lambda: [dispatch_of(job, typed) for job in jobs]),
        hint="\n".join(hint),
    )


def dispatch_of(job: Job, typed: str) -> LaunchJob:
    try:
        words = shlex.split(typed)
    except ValueError as error:
        raise NomadtuiError(f"cannot read the meta: {str(error).lower()}") from None
    terms, meta, payload = job.stored["ParameterizedJob"], {}, b""
    required = terms.get("MetaRequired") or []
    allowed = [*required, *(terms.get("MetaOptional") or ())]
    for word in words:
        key, equals, value = word.partition("=")
        if word.startswith("@"):
            payload = _payload(word[1:])
        elif not equals:
            raise NomadtuiError(f'"{word}" is neither KEY=VALUE nor @FILE')
        elif key not in allowed:
            raise NomadtuiError(f'{job.id} takes no meta "{key}"{near_miss(key, allowed)}')
        else:
            meta[key] = value
    if missing := [key for key in required if key not in meta]:
        raise NomadtuiError(f"{job.id} requires the meta {', '.join(missing)}")
    if terms.get("Payload") == ("forbidden" if payload else "required"):
        raise NomadtuiError(f"a payload is {terms['Payload']} for {job.id}")
    return LaunchJob(job.key, meta, payload)


def _payload(path: str) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            payload = file.read(LARGEST_PAYLOAD + 1)
    except OSError as error:
        raise NomadtuiError(f"cannot read the payload {path}: {error.strerror}") from None
    if len(payload) > LARGEST_PAYLOAD:
        raise NomadtuiError(f"{path} is larger than the {LARGEST_PAYLOAD >> 10} KiB of a payload")
    return payload


def _logs(app: Console, rows: Sequence[OfJob]) -> None:
    keys = [job.key for job in _jobs(app, rows)]
    title = keys[0].id if len(keys) == 1 else plural(len(keys), "job")
    show_logs(
        app, title, lambda state: [(each, "") for key in keys for each in _latest(state, key)]
    )


def _latest(state: ClusterState, key: JobKey) -> list[Allocation]:
    """The running allocations of a job and its children, or else the newest that has ended."""
    family = [job.key for job in state.jobs.values() if JobKey(job.namespace, job.parent_id) == key]
    allocations = [each for job in (key, *family) for each in state.allocations_of(job)]
    allocations.sort(key=lambda each: each.created_at, reverse=True)
    return [each for each in allocations if each.holds_resources] or allocations[:1]


def _source(app: Console, rows: Sequence[OfJob]) -> None:
    show_source(app, only(_jobs(app, rows), "showing the source"))


def show_source(app: Console, job: Job) -> None:
    operations = app.workspace.cluster.operations()

    def load() -> bytes:
        source = operations.submission(job.key, job.version)
        if source.variables:
            app.on_ui(app.tell, f"It was submitted with values for {', '.join(source.variables)}.")
        return source.text.encode()

    title = f"Version {job.version} of {job.id}, as it was submitted"
    app.push_screen(Reader(f"{job.id}.nomad.hcl", load, as_hcl, title))


WHY = Action("job.why", "w", "why", "explain why it fits or not", _why, True)
LOGS = Action("job.logs", "l", "logs", "the logs of all its allocations, merged", _logs, True)
JOB_ACTIONS: tuple[Action[OfJob], ...] = (
    Action("job.edit", "e", "edit", "change its resources in the editor", _edit, True),
    LOGS,
    Action("job.scale", "S", "scale", "scale the job", _scale, True),
    Action("job.stop", "x", "stop", "stop the job", _stop, True),
    Action("job.source", "d", "source", "show the job's source, as submitted", _source, True),
    WHY.unlisted(),
    Action("job.start", "t", "start", "start a stopped job", _start),
    Action("job.restart", "B", "restart", "restart its allocations, one at a time", _restart),
    Action("job.purge", "X", "purge", "stop the job and purge it", _purge),
    Action("job.dispatch", "A", "dispatch", "dispatch a parameterized job", _dispatch),
    Action("job.force", "N", "run now", "force a run of a periodic job", _force),
    Action("job.evaluate", "r", "evaluate", "have the scheduler look at it again", _evaluate),
)
