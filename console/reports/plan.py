"""A plan for people to read."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from console.clusters.jobs import proposed_runs
from console.reports.changes import allocation_name, describe, job_name
from console.reports.document import (
    Alarm,
    Block,
    Bullets,
    Cell,
    Diff,
    Heading,
    Paragraph,
    Table,
    Tone,
    Toned,
    capped,
)
from console.reports.job_diff import FieldDiff, Values, job_diff
from embedded_agent.model import cpuset
from embedded_agent.model.draft import Draft
from embedded_agent.model.plan import Action, ActionKind, GroupOutcome, Plan
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE

# A report is for reading, and a comment on a pull request has a size limit. JSON holds it all.
ROWS_OF_A_KIND = 30
ROWS = 50
DIFF_LINES = 200

_VERDICTS = {
    "fits": Toned("FITS", "good"),
    "may-not-fit": Toned("MAY NOT FIT", "doubtful"),
    "does-not-fit": Toned("DOES NOT FIT", "bad"),
}
_TONES: dict[ActionKind, Tone] = {
    "place": "good",
    "update": "plain",
    "replace": "doubtful",
    "migrate": "doubtful",
    "stop": "bad",
    "evict": "bad",
}


def plan_blocks(draft: Draft, plan: Plan, values: Values) -> Iterator[Block]:
    """The verdict and any loss come first. `closing_blocks` repeats them at the end."""
    word, tone = _VERDICTS[plan.verdict]
    yield from _loss(plan, detailed=True)
    yield Paragraph(Toned(f"Plan: {word}. {plan.headline}", tone))
    changes = [describe(each, plan.state) for each in draft.changes]
    if draft.promote:
        changes.append("suppose canaries are promoted")
    yield from (Heading("Changes"), Bullets(changes))
    for run in proposed_runs(draft, plan.state):
        if diffs := job_diff(run, plan.state, values):
            yield Heading(f"Diff of {job_name(run.job.key)}")
            yield Diff(capped(list(_diff_lines(diffs)), DIFF_LINES, lambda more: f"  {more}"))
        elif run.job.key in plan.state.jobs:
            yield Paragraph(
                Toned(f"The cluster has {job_name(run.job.key)} just as it is here.", "dim")
            )
    if plan.actions:
        yield from _actions(plan)
    if plan.failures:
        yield from _failures(plan)
    if plan.outcome:
        yield from _outcome(plan.outcome)
    yield from warning_blocks("Warnings", plan.warnings)


def closing_blocks(plan: Plan) -> Iterator[Block]:
    word, tone = _VERDICTS[plan.verdict]
    kinds = Counter(action.kind for action in plan.actions)
    counts = ", ".join(f"{kinds[kind]:,} to {kind}" for kind in get_args(ActionKind) if kinds[kind])
    verb = "restarts" if plan.restarts == 1 else "restart"
    restarts = f" {plural(plan.restarts, 'running allocation')} {verb}." if plan.restarts else ""
    if plan.failures and not plan.immediate_failures:
        word += " once promoted. Until then"
    yield Paragraph(Toned(f"{word}: {counts or 'no allocation changes'}.{restarts}", tone))
    yield from _loss(plan, detailed=False)


def warning_blocks(heading: str, warnings: Sequence[str]) -> Iterator[Block]:
    if warnings:
        items = [Toned(each, "doubtful") for each in warnings]
        yield from (Heading(heading), Bullets(capped(items, ROWS, str), UNICODE.warning))


def _failures(plan: Plan) -> Iterator[Block]:
    reasons = []
    for each in plan.failures:
        unplaced = "unplaced once promoted" if each.once_promoted else "unplaced"
        text = f"{job_name(each.job)}.{each.group}, {each.unplaced:,} {unplaced}: {each.reason}"
        reasons.append(Toned(text, "bad"))
    yield from (Heading("No room"), Bullets(capped(reasons, ROWS, str), UNICODE.bad))
    if any(each.once_promoted for each in plan.failures):
        hint = "The actions and the outcome stop at the canaries. --promote shows the rest."
        yield Paragraph(Toned(hint, "dim"))


def _loss(plan: Plan, detailed: bool) -> Iterator[Alarm]:
    if not plan.lost:
        return
    lost: Counter[str] = Counter()
    if detailed:
        for failure in plan.failures:
            lost[f"{job_name(failure.job)}.{failure.group}"] += failure.lost
    left = {f"{job_name(each.job)}.{each.group}": each.running for each in plan.outcome}
    details = [
        f"{group} loses {count:,}" + (", and has none left" if left.get(group) == 0 else "")
        for group, count in lost.most_common()
        if count
    ]
    verb = "stops" if plan.lost == 1 else "stop"
    text = f"RUNNING WORK IS LOST: {plural(plan.lost, 'allocation')} {verb} with nowhere to run"
    if not any(each.lost for each in plan.immediate_failures):
        text += ", once promoted"
    yield Alarm(text, capped(details, ROWS, str))


def _diff_lines(diffs: Iterable[FieldDiff]) -> Iterator[str]:
    for diff in diffs:
        values = " → ".join(_shortened(each) for each in (diff.old, diff.new) if each is not None)
        shown = "(value hidden)" if diff.withheld else values
        forces = "  [forces replacement]" if diff.forces_replacement else ""
        yield f"{diff.sign} {diff.label}{': ' if shown else ''}{shown}{forces}"
        yield from (f"{sign}     {_shortened(text)}" for sign, text in diff.lines)


def _shortened(text: str) -> str:
    return text if len(text) <= 300 else f"{text[:300]}…"


def _actions(plan: Plan) -> Iterator[Block]:
    seen: Counter[ActionKind] = Counter()
    rows: list[Sequence[Cell]] = []
    wave = 0 if plan.waves > 1 else 1
    for action in plan.actions:
        seen[action.kind] += 1
        if seen[action.kind] <= ROWS_OF_A_KIND:
            rows.append((str(action.wave) if action.wave != wave else "", *_cells(action)))
            wave = action.wave
    yield Heading("Actions")
    yield Table(("wave", "action", "allocation", "node", "cores", "odds", "reason"), rows)
    left_out = [f"{n - ROWS_OF_A_KIND:,} to {k}" for k, n in seen.items() if n > ROWS_OF_A_KIND]
    if left_out:
        yield Paragraph(Toned(f"Not shown: {', '.join(left_out)}. JSON lists them all.", "dim"))


def _cells(action: Action) -> Sequence[Cell]:
    def change(sides: Iterable[str]) -> str:
        return " → ".join(dict.fromkeys(filter(None, sides)))

    return (
        Toned(f"{getattr(UNICODE, action.kind)} {action.kind}", _TONES[action.kind]),
        allocation_name(action.allocation),
        change(node.name for node in (action.from_node, action.node) if node),
        change(cpuset.show(each.cores) for each in (action.old, action.new) if each),
        "certain" if action.certain else Toned("likely", "dim"),
        action.reason,
    )


def _outcome(outcome: Sequence[GroupOutcome]) -> Iterator[Block]:
    def row(group: GroupOutcome) -> Sequence[Cell]:
        notes = (
            f"{group.outdated:,} of an older version" if group.outdated else "",
            "canaries await promotion" if group.awaiting_promotion else "",
        )
        tone: Tone = "bad" if group.running < group.wanted else "plain"
        return (
            f"{job_name(group.job)}.{group.group}",
            f"{group.before:,}",
            Toned(f"{group.running:,} of {group.wanted:,}", tone),
            "; ".join(filter(None, notes)),
        )

    short_first = sorted(outcome, key=lambda group: group.running >= group.wanted)
    rows = capped([row(each) for each in short_first], ROWS, lambda more: (more, "", "", ""))
    yield from (Heading("Outcome"), Table(("group", "running now", "afterwards", "note"), rows))
