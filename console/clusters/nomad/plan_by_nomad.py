"""A plan for a token that may not read nodes: what Nomad's own plan says, and no more.

Nomad plans one evaluation of one job. It does not say whether a rollout can go on, nor whether
what it evicts finds room again, so such a plan is never one that `fits`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from console.clusters.jobs import proposed_runs
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import BadToken, Denied
from console.clusters.nomad.review import NomadPlan, ask_for_plan
from embedded_agent.model.draft import Draft, RunJob, StopJob
from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import texts
from embedded_agent.model.plan import Action, Failure, GroupOutcome, Plan, Verdict
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean, plural
from embedded_agent.scheduler.staging import stage
from embedded_agent.scheduler.verdict.caveats.settings import variable_readers
from embedded_agent.scheduler.verdict.outages import outages, with_outages


def plan_by_nomad(api: Api, region: str, state: ClusterState, draft: Draft) -> Plan:
    if draft.promote:
        state.require_nodes()
    staged = stage(replace(state, unseen_nodes="", blocked={}), draft)  # it raises any refusal
    answers = dict(_answers(api, region, state, draft))
    failures = tuple(each for key in answers for each in _failures(key, answers[key]))
    stops = tuple(_stops(state, draft))
    counts = sum(map(_first_step, answers.values()), Counter(stop=len(stops))) + Counter()
    stopped_jobs = sum(isinstance(each, StopJob) for each in draft.changes)
    is_covered = len(answers) + stopped_jobs + len(staged.variables) == len(draft.changes)
    verdict, headline = _judgement(counts, failures, is_covered)
    outcome = _outcome(stops)
    notices = (*outages(state, [*outcome, *_by_counts(state, draft)]), *state.notices)
    notices += tuple(variable_readers(staged))
    return Plan(
        state,
        verdict,
        with_outages(headline, notices),
        stops,
        failures,
        texts(notices),
        outcome,
        notices=notices,
        has_unlisted_actions=not is_covered or bool(counts.keys() - {"update in place"}),
    )


def _judgement(
    counts: Counter[str], failures: tuple[Failure, ...], is_covered: bool
) -> tuple[Verdict, str]:
    if failures:
        unplaced = plural(sum(each.unplaced for each in failures), "allocation")
        return "does-not-fit", f"Nomad's own plan finds no room for {unplaced}"
    if counts["evict"]:
        evicted = plural(counts["evict"], "allocation")
        return "may-not-fit", f"Nomad would evict {evicted}, and may find no other room for them"
    if counts:
        steps = ", ".join(f"{verb} {count:,}" for verb, count in counts.items())
        return "unverified", f"Nomad would first {steps}"
    if is_covered:
        return "unverified", "Nomad would change no allocation"
    return "unverified", "What follows from this cannot be previewed"


def _answers(
    api: Api, region: str, state: ClusterState, draft: Draft
) -> Iterator[tuple[JobKey, NomadPlan]]:
    registered = {each.job.key for each in draft.changes if isinstance(each, RunJob)}
    for run in proposed_runs(draft, state):
        try:
            answer = ask_for_plan(api, region, run.job)
        except Denied as denial:
            if isinstance(denial, BadToken) or run.job.key in registered:
                raise
            continue  # a token may scale or revert a job that it may not plan
        if run.job.is_template:  # for which Nomad shows what one child would do
            answer = NomadPlan(answer.diff)
        yield run.job.key, answer


def _first_step(answer: NomadPlan) -> Counter[str]:
    counts: Counter[str] = Counter()
    if answer.annotations:
        for group in (answer.annotations.updates or {}).values():
            counts["place"] += group.place + group.canary
            counts["replace"] += group.destructive_update + group.migrate
            counts["update in place"] += group.in_place_update
            counts["stop"] += group.stop
        counts["evict"] = len(answer.annotations.evicted or ())
    return counts


def _failures(key: JobKey, answer: NomadPlan) -> Iterator[Failure]:
    for group, shortage in (answer.failures or {}).items():
        yield Failure(key, group, 1 + shortage.coalesced_failures, clean(str(shortage)))


def _stops(state: ClusterState, draft: Draft) -> Iterator[Action]:
    for change in draft.changes:
        if isinstance(change, StopJob):
            for each in state.allocations_of(change.job):
                if each.live:
                    yield Action("stop", 1, each, None, None, None, "the job is stopped", True)


def _by_counts(state: ClusterState, draft: Draft) -> Iterator[GroupOutcome]:
    """How the groups of the draft's jobs end, if each reaches its count."""
    for run in proposed_runs(draft, state):
        key = run.job.key
        before = Counter(each.group for each in state.allocations_of(key) if each.live)
        counts = {} if run.job.stopped else {group.name: group.count for group in run.job.groups}
        for name in before | Counter(counts):
            count = counts.get(name, 0)
            yield GroupOutcome(key, name, count, count, before=before[name])


def _outcome(stops: tuple[Action, ...]) -> tuple[GroupOutcome, ...]:
    before = Counter((each.allocation.job, each.allocation.group) for each in stops)
    return tuple(GroupOutcome(*group, 0, 0, before=count) for group, count in before.items())
