"""Nomad's own plan for each job of a draft, and where it differs from ours."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import field

from console.clusters.nomad.api import Api
from console.clusters.nomad.diff import Diff, changed_lines
from console.clusters.nomad.evaluations import Shortage
from console.clusters.nomad.reads import job_path
from console.clusters.nomad.submission import job_to_send
from console.clusters.nomad.wire import Record
from console.clusters.protocol import Review
from embedded_agent.model.draft import Draft
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import clean, plural
from embedded_agent.scheduler.planner import plan as make_plan

ALONE = "Nomad plans each job alone, on the cluster as it is now."


class _Updates(Record, frozen=True):
    place: int = 0
    canary: int = 0
    destructive_update: int = 0
    stop: int = 0
    migrate: int = 0


class _Annotations(Record, frozen=True):
    updates: dict[str, _Updates] | None = field(default=None, name="DesiredTGUpdates")


class NomadPlan(Record, frozen=True):
    diff: Diff
    job_modify_index: int = 0
    warnings: str = ""
    annotations: _Annotations | None = None
    failures: dict[str, Shortage] | None = field(default=None, name="FailedTGAllocs")


def ask_for_plan(api: Api, region: str, job: Job) -> NomadPlan:
    body: dict[str, Any] = {"Job": job_to_send(job), "Diff": True}
    needs = f'submit-job in the namespace "{job.namespace}"'
    path = job_path(job.key, "/plan")
    return api.ask(path, body, NomadPlan, needs=needs, namespace=job.namespace, region=region)


def review(api: Api, region: str, draft: Draft, plan: Plan) -> Review:
    diff: list[str] = []
    warnings: list[str] = []
    disagreements: list[str] = []
    is_alone = len(draft.changes) == 1
    for run in draft.jobs:
        job, theirs = run.job, ask_for_plan(api, region, run.job)
        diff += changed_lines(theirs.diff) or [clean(f'  job "{job.id}" is unchanged')]
        warnings += (f"{job.id}: {each}" for each in _warnings(theirs.warnings))
        known = plan.state.jobs.get(job.key)
        if theirs.job_modify_index != (known.modify_index if known else 0):
            disagreements.append(f"{job.id} has changed on the cluster since this preview.")
        elif not job.is_template:  # for which Nomad shows what one child would do
            ours = plan if is_alone else make_plan(plan.state, Draft((run,)))
            disagreements += _disagreements(job, ours, theirs)
    note = ALONE if draft.jobs and not is_alone else ""
    return Review(tuple(diff), tuple(warnings), tuple(disagreements), note)


def _warnings(text: str) -> list[str]:
    """They come as `2 warnings:` and a list with bullets."""
    bullets = f"\n{text}".split("\n* ")
    return [" ".join(each.split()) for each in bullets[1:] or bullets if each.strip()]


def _disagreements(job: Job, ours: Plan, theirs: NomadPlan) -> Iterator[str]:
    """Groups that compete are placed in no set order, so room is compared for the whole job."""
    updates = (theirs.annotations and theirs.annotations.updates) or {}
    failures = [each for each in ours.immediate_failures if each.job == job.key]
    if theirs.failures:
        for group, why in () if failures else theirs.failures.items():
            yield f"Nomad finds no room for {job.id}.{group} ({why}), but the preview does."
    elif stuck := [each.group for each in failures if each.wave == 1]:
        # A system job with no node to run on is no failure to Nomad.
        for group in (each for each in stuck if updates.get(each, _Updates()) != _Updates()):
            yield f"Nomad finds room for {job.id}.{group} to begin with, but the preview does not."
    elif not job.on_every_node:  # for which Nomad counts nodes rather than allocations
        running = (each.group for each in ours.state.allocations_of(job.key) if each.live)
        for group in dict.fromkeys((*(each.name for each in job.groups), *running)):
            for verb, nomad_says, we_say in _counts(
                job, group, ours, updates.get(group, _Updates())
            ):
                if nomad_says != we_say:
                    yield (
                        f"Nomad would first {verb} {plural(nomad_says, 'allocation')} of "
                        f"{job.id}.{group}, but the preview says {we_say}."
                    )


def _counts(job: Job, group: str, ours: Plan, theirs: _Updates) -> list[tuple[str, int, int]]:
    """Nomad counts a lost allocation's successor as a start and a stop, and we as a replacement."""
    first_wave = Counter(
        action.kind
        for action in ours.actions
        if action.wave == 1 and (action.allocation.job, action.allocation.group) == (job.key, group)
    )
    restarts = first_wave["replace"] + first_wave["migrate"]
    their_restarts = theirs.destructive_update + theirs.migrate
    return [
        ("start", theirs.place + theirs.canary + their_restarts, first_wave["place"] + restarts),
        ("stop", theirs.stop + their_restarts, first_wave["stop"] + restarts),
    ]
