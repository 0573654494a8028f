"""Nomad's own plan for each job of a draft, and where it differs from ours."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import field, structs

from console.clusters.jobs import proposed_job
from console.clusters.nomad.api import Api
from console.clusters.nomad.diff import Diff, changed_lines
from console.clusters.nomad.evaluations import Shortage
from console.clusters.nomad.failures import BadToken, Denied, Refused
from console.clusters.nomad.reads import job_path
from console.clusters.nomad.submission import job_to_send, submission
from console.clusters.nomad.wire import Record
from console.clusters.protocol import Review
from embedded_agent.jobspec.concealing import Visibility, without_secrets
from embedded_agent.model.admission import JobLimits
from embedded_agent.model.draft import (
    Draft,
    RestartAllocation,
    RevertJob,
    RunJob,
    ScaleGroup,
)
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import clean, plural
from embedded_agent.scheduler.planner import plan as make_plan

ALONE = "Nomad plans each job alone, on the cluster as it is now."
IN_TURN = "Allocations restart one at a time, and the first that fails stops the rest."
UNASKED = "Nomad gave no plan of its own to compare with, as when the token may not ask for one."

_Planned = RunJob | ScaleGroup | RevertJob  # the changes that Nomad can plan


class _Updates(Record, frozen=True):
    place: int = 0
    canary: int = 0
    destructive_update: int = 0
    in_place_update: int = 0
    stop: int = 0
    migrate: int = 0


class _Evicted(Record, frozen=True):
    id: str = ""


class _Annotations(Record, frozen=True):
    evicted: list[_Evicted] | None = field(default=None, name="PreemptedAllocs")
    updates: dict[str, _Updates] | None = field(default=None, name="DesiredTGUpdates")


class NomadPlan(Record, frozen=True):
    diff: Diff
    job_modify_index: int = 0
    warnings: str = ""
    annotations: _Annotations | None = None
    failures: dict[str, Shortage] | None = field(default=None, name="FailedTGAllocs")


def ask_for_plan(api: Api, region: str, job: Job) -> NomadPlan:
    """Nomad's warnings and refusals may quote the job, so its hidden values are taken out."""
    body: dict[str, Any] = {"Job": job_to_send(job), "Diff": True}
    needs = f'submit-job in the namespace "{job.namespace}"'
    path = job_path(job.key, "/plan")
    sent = Draft((RunJob(job),))
    try:
        answer = api.ask(path, body, NomadPlan, needs=needs, namespace=job.namespace, region=region)
    except Refused as refusal:
        raise type(refusal)(without_secrets(str(refusal), sent)) from None
    return structs.replace(answer, warnings=without_secrets(answer.warnings, sent))


def review(api: Api, region: str, draft: Draft, plan: Plan) -> Review:
    versions = [each for each in draft.changes if isinstance(each, _Planned)]
    reviews = [_review_of(api, region, each, len(draft.changes) == 1, plan) for each in versions]
    notes = dict.fromkeys((*(each.note for each in reviews), *_restart_notes(draft, plan)))
    return Review(
        tuple(line for each in reviews for line in each.diff),
        tuple(text for each in reviews for text in each.warnings),
        tuple(text for each in reviews for text in each.disagreements),
        " ".join(filter(None, notes)),
    )


def _review_of(api: Api, region: str, change: _Planned, is_alone: bool, plan: Plan) -> Review:
    job, state = proposed_job(change, plan.state), plan.state
    theirs = _their_plan(api, region, change, job)
    if theirs is None:
        return Review(note=UNASKED)
    run = change if isinstance(change, RunJob) else RunJob(job)
    diff = changed_lines(theirs.diff, Visibility(run, state))
    warnings = [f"{job.id}: {each}" for each in _warnings(theirs.warnings)]
    if isinstance(change, RunJob):
        warnings += _discarded_source(change, plan)

    known, disagreements = state.jobs.get(job.key), []
    # For a template, Nomad shows what one child would do. Without nodes, our plan is Nomad's own.
    is_comparable = not (job.is_template or state.unseen_nodes)
    if theirs.job_modify_index != (known.modify_index if known else 0):
        disagreements.append(f"{job.id} has changed on the cluster since this preview.")
    elif is_comparable:
        ours = plan if is_alone else make_plan(state, Draft((change,)))
        disagreements += _disagreements(job, ours, theirs)
    return Review(
        tuple(diff or [clean(f'  job "{job.id}" is unchanged')]),
        tuple(warnings),
        tuple(disagreements),
        "" if is_alone else ALONE,
    )


def _restart_notes(draft: Draft, plan: Plan) -> Iterator[str]:
    restarts = [each for each in draft.changes if isinstance(each, RestartAllocation)]
    for key in dict.fromkeys(each.job for each in restarts if each.in_turn):
        yield IN_TURN
        running = Counter(each.group for each in plan.state.allocations_of(key) if each.live)
        for group, count in running.items():
            if count == 1:
                yield f"{key.id}.{group} has one allocation, so it is down while that restarts."


def _their_plan(api: Api, region: str, change: _Planned, job: Job) -> NomadPlan | None:
    """None where Nomad may make the change although it will not plan it.

    A token can scale or revert without the right to plan, and a scale skips admission.
    """
    try:
        return ask_for_plan(api, region, job)
    except Denied as denial:
        if isinstance(change, RunJob) or isinstance(denial, BadToken):
            raise
    except Refused:
        if not isinstance(change, ScaleGroup):
            raise
    return None


def _warnings(text: str) -> list[str]:
    """They come as `2 warnings:` and a list with bullets."""
    bullets = f"\n{text}".split("\n* ")
    return [" ".join(each.split()) for each in bullets[1:] or bullets if each.strip()]


def _discarded_source(run: RunJob, plan: Plan) -> Iterator[str]:
    """A preview sees only the job's file. This measures all that is sent as its source."""
    sent, limits = submission(run), plan.state.rules.admission.limits or JobLimits()
    flags = sent.get("VariableFlags", {})
    texts = (sent["Source"], sent.get("Variables", ""), *flags, *flags.values())
    warning = limits.source_warning(run.job.id, texts)
    if warning and warning not in plan.warnings:
        yield warning


def _disagreements(job: Job, ours: Plan, theirs: NomadPlan) -> Iterator[str]:
    """Groups that compete are placed in no set order, so room is compared for the whole job."""
    annotations = theirs.annotations or _Annotations()
    updates = annotations.updates or {}
    failures = [each for each in ours.immediate_failures if each.job == job.key]
    stuck = [each.group for each in failures if each.wave == 1]
    if theirs.failures and not failures:
        for group, why in theirs.failures.items():
            yield f"Nomad finds no room for {job.id}.{group} ({why}), but the preview does."
    elif stuck and not theirs.failures:
        for group in stuck:
            # A system job with no node to run on is no failure to Nomad.
            if updates.get(group, _Updates()) != _Updates():
                name = f"{job.id}.{group}"
                yield f"Nomad finds room for {name} to begin with, but the preview does not."
    else:
        if not theirs.failures and not job.on_every_node:  # for which Nomad counts nodes
            yield from _different_counts(job, ours, updates)
        yield from _different_evictions(job, ours, {each.id for each in annotations.evicted or ()})


def _different_counts(job: Job, ours: Plan, updates: dict[str, _Updates]) -> Iterator[str]:
    running = (each.group for each in ours.state.allocations_of(job.key) if each.live)
    for group in dict.fromkeys((*(each.name for each in job.groups), *running)):
        for verb, nomad_says, we_say in _counts(job, group, ours, updates.get(group, _Updates())):
            if nomad_says != we_say:
                yield (
                    f"Nomad would first {verb} {plural(nomad_says, 'allocation')} of "
                    f"{job.id}.{group}, but the preview says {we_say}."
                )


def _different_evictions(job: Job, ours: Plan, theirs: set[str]) -> Iterator[str]:
    """Chance may pick the victims, so only these count: whether there are any, and certain ones."""
    evictions = [action for action in ours.actions if action.kind == "evict"]
    first = [action for action in evictions if action.wave == 1]
    if theirs and not evictions:
        victims = plural(len(theirs), "allocation")
        yield f"Nomad would evict {victims} for {job.id}, but the preview evicts none."
    elif first and not theirs:
        victims = plural(len(first), "allocation")
        yield f"The preview evicts {victims} for {job.id}, but Nomad would evict none."
    else:
        for action in first:
            if action.certain and action.allocation.id not in theirs:
                name = action.allocation.name
                yield f"The preview evicts {name} for {job.id}, but Nomad would evict others."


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
