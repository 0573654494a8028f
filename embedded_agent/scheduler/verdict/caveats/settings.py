"""What follows from changing the scheduler's settings or a variable."""

import re
from collections.abc import Iterator

from embedded_agent.model.job import Job
from embedded_agent.model.notice import Notice
from embedded_agent.model.text import plural
from embedded_agent.model.variables import VariableKey
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.staging import Stage

NAMED = 5
_COMPUTED_PATH = re.compile(r'\bnomadVar\w*\b(?!\s+["`])')
_ON_CHANGE = {"restart": "restart", "signal": "get a signal", "script": "run a script"}


def scheduler_settings(run: Run) -> Iterator[Notice]:
    stage, change = run.stage, run.stage.configuration
    if not change:
        return
    if stage.wakes_blocked_jobs:
        yield from _next_evaluations(run)
    elif change.affects_placement and (stage.state.blocked or stage.short):
        text = (
            "Blocked jobs may use the new settings whenever they are next evaluated, and take room "
            "that this plan counts on. Commit the settings alone first."
        )
        yield Notice("blocked-jobs-may-wake", text, decides=True)
    if change.settings.pause_broker and not change.was.pause_broker:
        text = "With the broker paused, Nomad places and replaces nothing, even for a lost node."
        yield Notice("scheduling-stops", text, decides=bool(run.world.actions))
    if change.settings.reject_jobs and not change.was.reject_jobs:
        text = "Only a management token will be able to run, scale or dispatch a job."
        yield Notice("scheduling-stops", text, decides=bool(stage.jobs))
    if change.was.pause_broker and not change.settings.pause_broker:
        text = "Nomad then works through the evaluations that have waited, which this leaves out."
        yield Notice("scheduling-resumes", text, decides=bool(stage.jobs))


def _next_evaluations(run: Run) -> Iterator[Notice]:
    waiting = sorted({queue.job.id for queue in run.queues if queue.unplaced and not queue.lost})
    if run.world.actions and run.world.rules.quirks:
        text = (
            "The settings wake no job by themselves. This is what blocked jobs would do at their "
            "next evaluation, which comes when room appears or someone asks for one."
        )
        yield Notice("next-evaluation", text)
    if waiting:
        names = ", ".join(waiting[:NAMED])
        if waiting[NAMED:]:
            names += f" and {len(waiting) - NAMED:,} more"
        yield Notice("stays-blocked", f"Under these settings there is still no room for {names}.")


def variable_readers(stage: Stage) -> Iterator[Notice]:
    """A client renders a template again when a variable that it reads has changed."""
    state = stage.state
    for variable in stage.variables:
        in_namespace = (key for key in state.jobs if key.namespace == variable.namespace)
        live = {key: sum(each.live for each in state.allocations_of(key)) for key in in_namespace}
        running = [key for key, count in live.items() if count]
        state.require_specs(running)
        for key in running:
            if effects := _effects_on(state.jobs[key], variable):
                text = (
                    f"{key.id} reads {variable} in a template, so those tasks {effects}, all at "
                    f"about the same time. It has {plural(live[key], 'allocation')}."
                )
                yield Notice("variable-in-use", text, key)


def _effects_on(job: Job, variable: VariableKey) -> str:
    named = re.compile(f'["`]{re.escape(variable.path)}(@{re.escape(variable.namespace)})?["`]')
    tasks = (task for group in job.stored["TaskGroups"] for task in group.get("Tasks") or ())
    effects = set()
    for template in (each for task in tasks for each in task.get("Templates") or ()):
        text = template.get("EmbeddedTmpl") or ""
        may_compute_it = variable.is_open_to(job.key) and _COMPUTED_PATH.search(text)
        if (named.search(text) or may_compute_it) and not template.get("Once"):
            effects.add(_ON_CHANGE.get(template.get("ChangeMode"), "get a new file"))
    return " or ".join(sorted(effects))
