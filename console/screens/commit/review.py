"""What the commit dialog says, the gravest first."""

from collections.abc import Iterator, Sequence

from console.clusters.jobs import proposed_runs
from console.clusters.protocol import Identity, Review
from console.reports.changes import describe
from console.screens.header import cluster_badge
from console.screens.plan.diff import diff_lines, signed
from embedded_agent.model.draft import Draft
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.plan import verdict
from widgets.plan.lines import ActionTable, outcome_lines, problem_lines, warning_line

MOST_ACTIONS = 200


def intent_lines(identity: Identity, draft: Draft, state: ClusterState) -> Iterator[Line]:
    badge = cluster_badge(identity)
    facts = identity.address or identity.kind, identity.region
    where = ", ".join(each for each in facts if each not in ("", badge.text.strip()))
    yield ["On ", badge, muted(f" {where}")]
    for number, change in enumerate(draft.changes, 1):
        mark = f"{number}. " if draft.changes[1:] else f"{UNICODE.crumb} "
        yield [muted(mark), Span(describe(change, state), bold=True)]


def trouble_line(words: str) -> Line:
    return [Span(f"{UNICODE.bad} ", "error", True), Span(words, "error", True)]


def review_lines(draft: Draft, plan: Plan, review: Review) -> Iterator[Line]:
    yield ""
    yield verdict.badge(plan)
    yield from verdict.summary(plan)
    if any(each.code == "count-cut" for each in plan.notices):
        yield Span(" A COUNT THAT NO FILE HAS SET IS CUT ", "badge error")
    if review.disagreements:
        yield Span(" NOMAD'S OWN PLAN DISAGREES WITH THIS PREVIEW ", "badge error")
        yield from map(trouble_line, review.disagreements)
    yield from problem_lines(plan)
    yield from (warning_line(f"Nomad warns: {each}") for each in review.warnings)
    if review.note:
        yield muted(review.note)
    table, shown = ActionTable(plan.actions), min(len(plan.actions), MOST_ACTIONS)
    actions: list[Line] = [table.row(index) for index in range(shown)]
    if rest := len(plan.actions) - shown:
        actions.append(muted(f"and {rest:,} more"))
    yield from _section("Actions", actions)
    yield from _section("Once settled", list(outcome_lines(plan.outcome)))
    if review.diff:
        yield from _section("Nomad's diff", [_diff_line(line) for line in review.diff])
    else:
        yield from _section("Diff", diff_lines(proposed_runs(draft, plan.state), plan.state))


def _diff_line(line: str) -> Line:
    text = line.lstrip()
    return signed("~" if text.startswith("+/-") else text[:1], line)


def _section(title: str, lines: Sequence[Line]) -> list[Line]:
    return ["", Span(title, "muted", True), *lines] if lines else []
