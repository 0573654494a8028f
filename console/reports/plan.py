"""A plan for people to read."""

from collections.abc import Iterator

from console.clusters.jobs import proposed_runs
from console.reports.changes import describe, job_name
from console.reports.document import (
    Block,
    Bullets,
    Heading,
    Paragraph,
    Toned,
)
from console.reports.job_diff import Values, job_diff
from console.reports.plan_by_job import JobByJob
from console.reports.plan_parts import (
    DIFF_LINES,
    ROWS,
    action_blocks,
    action_counts,
    cut_alarm,
    diff_block,
    failure_blocks,
    loss_alarm,
    outage_alarm,
    outcome_table,
    warning_blocks,
)
from embedded_agent.hcl.source import shown_path
from embedded_agent.model.draft import Draft
from embedded_agent.model.notice import OUTAGE
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import plural

__all__ = ["DIFF_LINES", "ROWS", "closing_blocks", "plan_blocks", "warning_blocks"]

MOST_JOBS_IN_FULL = 3  # more than these get a line each, as a repository's do
_VERDICTS = {
    "fits": Toned("FITS", "good"),
    "may-not-fit": Toned("MAY NOT FIT", "doubtful"),
    "does-not-fit": Toned("DOES NOT FIT", "bad"),
    "unverified": Toned("UNVERIFIED", "doubtful"),
}


def verdict_line(plan: Plan) -> Toned:
    word, tone = _verdict(plan)
    return Toned(f"Plan: {word}. {plan.headline}", tone)


def plan_blocks(draft: Draft, plan: Plan, values: Values) -> Iterator[Block]:
    """The verdict and any loss come first. `closing_blocks` repeats them at the end."""
    yield from loss_alarm(plan, detailed=True)
    yield from outage_alarm(plan, detailed=True)
    yield from cut_alarm(plan)
    yield Paragraph(verdict_line(plan))
    warnings = [each.text for each in plan.notices if each.code not in ("count-cut", OUTAGE)]
    if draft.job_files is not None or len(draft.jobs) > MOST_JOBS_IN_FULL:
        by_job = JobByJob(draft, plan, values)
        yield from (*by_job.summary(), *warning_blocks("Warnings", warnings), *by_job.details())
    else:
        yield from (*_in_full(draft, plan, values), *warning_blocks("Warnings", warnings))


def _verdict(plan: Plan) -> Toned:
    verdict = _VERDICTS[plan.verdict]
    return verdict._replace(tone="bad") if plan.outages else verdict


def _in_full(draft: Draft, plan: Plan, values: Values) -> Iterator[Block]:
    changes = [describe(each, plan.state) for each in draft.changes]
    if draft.promote:
        changes.append("suppose canaries are promoted")
    yield from (Heading("Changes"), Bullets(changes))
    for source in (run.source for run in draft.jobs if run.source and run.source.variable_files):
        files = ", ".join(map(shown_path, source.variable_files))
        yield Paragraph(Toned(f"{shown_path(source.path)} is read with {files}.", "dim"))
    for run in proposed_runs(draft, plan.state):
        if diffs := job_diff(run, plan.state, values):
            yield Heading(f"Diff of {job_name(run.job.key)}")
            yield diff_block(diffs)
        elif run.job.key in plan.state.jobs:
            yield Paragraph(
                Toned(f"The cluster has {job_name(run.job.key)} just as it is here.", "dim")
            )
    if plan.actions:
        yield from (Heading("Actions"), *action_blocks(plan.actions, plan.waves))
    if plan.failures:
        yield from failure_blocks(plan)
    if plan.outcome:
        yield from (Heading("Outcome"), outcome_table(plan.outcome))


def closing_blocks(plan: Plan) -> Iterator[Block]:
    word, tone = _verdict(plan)
    counts = action_counts(plan.actions)
    verb = "restarts" if plan.restarts == 1 else "restart"
    restarts = f" {plural(plan.restarts, 'running allocation')} {verb}." if plan.restarts else ""
    if plan.failures and not plan.immediate_failures:
        word += " once promoted. Until then"
    if plan.state.unseen_nodes:
        counts = plan.headline
    yield Paragraph(Toned(f"{word}: {counts or 'no allocation changes'}.{restarts}", tone))
    yield from loss_alarm(plan, detailed=False)
    yield from outage_alarm(plan, detailed=False)
