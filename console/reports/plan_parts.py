"""The parts that a plan's reports are made of."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from console.reports.changes import allocation_name, job_name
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
from console.reports.job_diff import FieldDiff
from embedded_agent.model import cpuset
from embedded_agent.model.plan import Action, ActionKind, GroupOutcome, Plan
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE

# A report is for reading, and a comment on a pull request has a size limit. JSON holds it all.
ROWS_OF_A_KIND = 30
ROWS = 50
DIFF_LINES = 200
NAMED_FIELDS = 3

_TONES: dict[ActionKind, Tone] = {
    "place": "good",
    "update": "plain",
    "replace": "doubtful",
    "migrate": "doubtful",
    "stop": "bad",
    "evict": "bad",
}


def warning_blocks(heading: str, warnings: Sequence[str]) -> Iterator[Block]:
    if warnings:
        items = [Toned(each, "doubtful") for each in warnings]
        yield from (Heading(heading), Bullets(capped(items, ROWS, str), UNICODE.warning))


def failure_blocks(plan: Plan) -> Iterator[Block]:
    reasons = []
    for each in plan.failures:
        unplaced = "unplaced once promoted" if each.once_promoted else "unplaced"
        text = f"{job_name(each.job)}.{each.group}, {each.unplaced:,} {unplaced}: {each.reason}"
        reasons.append(Toned(text, "bad"))
    yield from (Heading("No room"), Bullets(capped(reasons, ROWS, str), UNICODE.bad))
    if any(each.once_promoted for each in plan.failures):
        hint = "The actions and the outcome stop at the canaries. --promote shows the rest."
        yield Paragraph(Toned(hint, "dim"))


def loss_alarm(plan: Plan, detailed: bool) -> Iterator[Alarm]:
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


def outage_alarm(plan: Plan, detailed: bool) -> Iterator[Alarm]:
    if plan.outages:
        details = [each.text for each in plan.outages] if detailed else []
        subject = "A SERVICE GOES" if len(plan.outages) == 1 else "SERVICES GO"
        yield Alarm(f"{subject} DOWN: no instance is left running", capped(details, ROWS, str))


def cut_alarm(plan: Plan) -> Iterator[Alarm]:
    if cuts := [each.text for each in plan.notices if each.code == "count-cut"]:
        yield Alarm("A COUNT THAT NO FILE HAS SET IS CUT", capped(cuts, ROWS, str))


def action_counts(actions: Iterable[Action]) -> str:
    """Such as `2 to place, 1 to stop`."""
    kinds = Counter(action.kind for action in actions)
    return ", ".join(f"{kinds[kind]:,} to {kind}" for kind in get_args(ActionKind) if kinds[kind])


def field_names(diffs: Iterable[FieldDiff]) -> str:
    names = list(dict.fromkeys(each.field or each.label for each in diffs))
    return ", ".join(capped(names, NAMED_FIELDS, str))


def diff_block(diffs: Iterable[FieldDiff]) -> Diff:
    return Diff(capped(list(_diff_lines(diffs)), DIFF_LINES, lambda more: f"  {more}"))


def _diff_lines(diffs: Iterable[FieldDiff]) -> Iterator[str]:
    for diff in diffs:
        values = " → ".join(_shortened(each) for each in (diff.old, diff.new) if each is not None)
        shown = "(value hidden)" if diff.withheld else values
        forces = "  [forces replacement]" if diff.forces_replacement else ""
        yield f"{diff.sign} {diff.label}{': ' if shown else ''}{shown}{forces}"
        yield from (f"{sign}     {_shortened(text)}" for sign, text in diff.lines)


def _shortened(text: str) -> str:
    return text if len(text) <= 300 else f"{text[:300]}…"


def action_blocks(actions: Sequence[Action], waves: int) -> Iterator[Block]:
    seen: Counter[ActionKind] = Counter()
    rows: list[Sequence[Cell]] = []
    wave = 0 if waves > 1 else 1
    for action in actions:
        seen[action.kind] += 1
        if seen[action.kind] <= ROWS_OF_A_KIND:
            rows.append((str(action.wave) if action.wave != wave else "", *_cells(action)))
            wave = action.wave
    yield Table(("wave", "action", "allocation", "node", "core IDs", "odds", "reason"), rows)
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


def outcome_table(outcome: Sequence[GroupOutcome]) -> Table:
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
    return Table(("group", "running now", "afterwards", "note"), rows)
