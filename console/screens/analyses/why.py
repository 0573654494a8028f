"""Why the draft fits or not: the funnel, what would make it fit, each node, and the scores."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from console.clusters.specs import answer_about
from console.reports.changes import job_name
from console.reports.why import NO_SUGGESTION, names_of, no_obstacle
from console.screens.analyses.base import AnswerScreen, marked
from console.screens.analyses.items import Item, Items, note
from console.shell.latest import Channel
from embedded_agent.analysis.suggestions.nearest_fit import Suggestion
from embedded_agent.analysis.why.explanation import Explanation, Miss, alike, explain
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Action
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, fit, muted, padded
from widgets.plan import verdict
from widgets.plan.lines import action_details
from widgets.rows import Stretched, TextRows
from widgets.titles import set_titles

PLACEMENTS = 200
NODES_IN_FULL = 200


class WhyScreen(AnswerScreen):
    DEFAULT_CSS = """
    WhyScreen #top { height: 9; }
    WhyScreen.-tall #top { height: 11; }
    WhyScreen #funnel { width: 1fr; height: 1fr; }
    WhyScreen #nodes { width: 3fr; }
    WhyScreen #scores { display: none; width: 2fr; }
    WhyScreen.-wide.-placed #scores { display: block; }
    """
    BINDINGS = [
        Binding("enter", "open", "open", id="why.open",
                tooltip="stage the change, or show the nodes or the scores in full"),
        Binding("f", "nearest_fit", "fit", id="plan.nearest_fit", show=False,
                tooltip="stage the nearest change that makes it fit"),
        Binding("right_square_bracket", "group(1)", "group", key_display="[ ]",
                id="why.next_group", tooltip="the next group"),
        Binding("left_square_bracket", "group(-1)", "the previous group", show=False,
                id="why.previous_group"),
    ]  # fmt: skip
    AUTO_FOCUS = "#fixes"

    crumb = "Why"

    def __init__(self, job: JobKey | None = None) -> None:
        """With a `job`, it explains that job of the cluster and not the draft."""
        super().__init__()
        self.asks_about = job
        self._groups: list[Explanation] = []
        self._position = 0
        self._funnel = TextRows(classes="pane")
        self._fixes, self._misses, self._scores = Items(), Items(), Items()
        self._funnel.id, self._fixes.id = "funnel", "fixes"
        self._misses.id, self._scores.id = "nodes", "scores"

    def compose_body(self) -> ComposeResult:
        with Horizontal(id="top"):
            yield self._funnel
            yield self._fixes
        with Horizontal():
            yield self._misses
            yield self._scores

    def on_mount(self) -> None:
        self.workspace.advice_changed.subscribe(self, lambda _: self._show_fixes())

    def on_resize(self) -> None:
        self.call_after_refresh(self.show)

    def forget(self) -> None:
        self._groups = []

    def question(self) -> Callable[[Channel], None] | None:
        workspace = self.workspace
        plan, draft, cluster = workspace.plan, workspace.previewed, workspace.cluster
        first = self.asks_about or (workspace.run and workspace.run.job.key)
        if workspace.planning or not plan or plan.checking:
            return None

        def work(channel: Channel) -> None:
            groups = answer_about(
                cluster, plan, draft, lambda plan: explain(plan, draft, channel.should_stop)
            )
            groups.sort(key=lambda each: (not each.failure, each.job != first))
            channel.send(self._take, groups)

        return work

    def _take(self, groups: list[Explanation]) -> None:
        self._groups = groups

    def show(self) -> None:
        self.refresh_bindings()
        self._show_fixes()
        if not self._groups:
            self._show_nothing()
            return
        self._position %= len(self._groups)
        group = self._groups[self._position]
        among = f"{self._position + 1} of {len(self._groups)}" if len(self._groups) > 1 else ""
        unplaced = f" {group.failure.unplaced:,} UNPLACED " if group.failure else " FITS "
        badge = Span(unplaced, "badge error" if group.failure else "badge success")
        set_titles(self._funnel, [f"{job_name(group.job)}.{group.group} ", badge], among)
        self._funnel.show([*self.status(), *_funnel(group)])
        misses = [each for each in group.misses if self.passes(each.node.name)]
        nodes = [self._node_item(each) for each in alike(misses)] or [note(muted("No node."))]
        placed = [a for a in group.placements if self.passes(*(s.node.name for s in a.scores))]
        scores = [self._score_item(each) for each in placed[:PLACEMENTS]]
        self.set_class(bool(scores), "-placed")
        if scores and not self.has_class("-wide"):
            nodes += [note("", Span("Why here", "primary", True)), *scores]
        self._misses.show(nodes)
        self._scores.show(scores)
        set_titles(self._misses, self.titled("Nodes, nearest first"), plural(len(misses), "node"))
        set_titles(self._scores, "Why here", plural(len(placed), "placement"))

    def _show_nothing(self) -> None:
        workspace = self.workspace
        if workspace.plan_error:
            lines = [marked(UNICODE.bad, "error", workspace.plan_error.partition("\n")[0])]
        elif workspace.planning or (workspace.plan and workspace.plan.checking):
            lines = [muted(f"{UNICODE.busy} planning{UNICODE.ellipsis}")]
        else:
            idle = muted("No job is staged, and nothing is left unplaced. Open a job in the plan.")
            lines = self.status() or [idle]
        self._funnel.show(lines)
        set_titles(self._funnel, "Why")
        self._misses.show(())
        set_titles(self._misses, "Nodes")
        self.remove_class("-placed")

    def _show_fixes(self) -> None:
        advisor, plan = self.console_app.advisor, self.workspace.plan
        final = plan if plan and not (self.workspace.planning or plan.checking) else None
        items = [self._fix_item(each) for each in advisor.suggestions]
        if final and not final.failed_runs and self.workspace.previewed.changes:
            doubts = [marked(UNICODE.warning, "warning", each) for each in final.warnings]
            items = [note(*verdict.summary(final), *doubts)]
        elif final and final.failed_runs and (advisor.searching or not self.workspace.advice.lines):
            items.append(note(muted(f"{UNICODE.busy} looking{UNICODE.ellipsis}")))
        elif final and final.failed_runs and not items:
            items = [note(muted(NO_SUGGESTION))]
        self._fixes.show(items)
        title = "It fits with" if not final or final.failed_runs else "Plan"
        set_titles(self._fixes, title, "enter stages it" if advisor.suggestions else "")

    def _fix_item(self, suggestion: Suggestion) -> Item:
        price = muted(f"  {suggestion.price}" if suggestion.price else "")
        line: Line = [Span(f"{UNICODE.good} ", "success"), Span(suggestion.words, bold=True), price]
        return Item([line], suggestion.words, opened=partial(self._stage, suggestion))

    def _stage(self, suggestion: Suggestion) -> None:
        self.console_app.advisor.stage(suggestion)
        self.console_app.go("plan")

    def _node_item(self, misses: list[Miss]) -> Item:
        def in_full() -> None:
            lines = [line for each in misses[:NODES_IN_FULL] for line in _node_lines([each])]
            if (rest := len(misses) - NODES_IN_FULL) > 0:
                lines.append(muted(f"and {rest:,} more, which the filter finds"))
            self.console_app.notice(names_of(misses), lines, large=len(lines) > 12)

        return Item(list(_node_lines(misses)), misses[0].node.id, opened=in_full)

    def _score_item(self, action: Action) -> Item:
        name, best = action.allocation.name, action.scores[0]
        lines: list[Line] = [
            [Span(name, bold=True), muted(f" {UNICODE.arrow} "), Span(best.node.name, "primary")]
        ]
        width = min(24, max(len(each.node.name) for each in action.scores))
        for score in action.scores:
            parts = "  ".join(f"{part} {value:+.2f}" for part, value in score.parts)
            role = "success" if score is best else "foreground"
            front = f"  {padded(score.node.name, width).text} {score.total:+.3f}  "
            lines.append([Span(front, role), muted(parts)])
        details = partial(self.console_app.notice, name, list(action_details(action)))
        return Item(lines, action.allocation.id, opened=details)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "group" or len(self._groups) > 1

    def action_group(self, by: int) -> None:
        self._position += by
        self.show()

    def action_open(self) -> None:
        if isinstance(self.focused, Items):
            self.focused.action_open()

    def action_nearest_fit(self) -> None:
        if suggestions := self.console_app.advisor.suggestions:
            self._stage(suggestions[0])


def _funnel(group: Explanation) -> Iterator[Line]:
    everyone, digits = group.funnel[0].left, len(f"{group.funnel[0].left:,}")

    def row(label: str, left: int, before: int, width: int) -> Line:
        parts = (
            Part(left, "primary"),
            Part(before - left, "error", UNICODE.disabled),
            Part(everyone - before, "faint", UNICODE.free),
        )
        count = Span(f"{left:>{digits},} ", "foreground" if left else "error", True)
        return [count, *fit(Stack(parts), max(8, min(24, width - 30))), f" {label}"]

    before = everyone
    for label, left in group.funnel:
        yield Stretched(partial(row, label, left, before))
        before = left
    yield from (marked(UNICODE.doubtful, "warning", each) for each in group.hints)
    if group.scarcity:
        kind, _, rest = group.scarcity.text.partition(":")
        yield ["", Span(f"{kind}:", "warning", True), rest]
    if group.failure and (group.funnel[-1].left or not (group.scarcity or group.hints)):
        yield marked(UNICODE.bad, "error", group.failure.reason)


def _node_lines(misses: Sequence[Miss]) -> Iterator[Line]:
    first, name = misses[0], Span(names_of(misses), bold=True)
    if not first.obstacles:
        yield [name, Span(f"  {UNICODE.good} {no_obstacle(misses)}", "success")]
        return
    yield [name, muted(f"  has {first.holds:,} of the group" if first.holds else "")]
    for each in first.obstacles:
        detail = muted(f"; {each.detail()}" if each.detail else "")
        yield [Span(f"  {UNICODE.bad} ", "error"), each.gist, detail]
