"""What the loss of each node, or of each datacenter, class or rack, would leave unplaced."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.binding import Binding

from console.clusters.specs import analysis_state
from console.reports.document import capped
from console.reports.resilience import failure_words, outage_words, result, summary
from console.screens.analyses.base import marked, span
from console.screens.analyses.items import Item
from console.screens.analyses.listed import ListedAnswer
from console.shell.latest import Channel
from embedded_agent.analysis.node_sets import NODE, groupings
from embedded_agent.analysis.resilience import Loss, losses, worst_first
from embedded_agent.analysis.what_if import Supposed, supposing
from embedded_agent.model.draft import LoseNode
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, fit, muted, padded
from widgets.rows import Stretched

LOSSES = 500  # the worst; the filter finds the others
NAMES = 40


class ResilienceScreen(ListedAnswer):
    BINDINGS = [
        Binding("enter", "open", "suppose it", id="resilience.suppose",
                tooltip="stage the loss, and see its plan"),
        Binding("b", "by", "by", id="resilience.by",
                tooltip="lose a datacenter, a class or a meta value at a time"),
    ]  # fmt: skip

    crumb = "Resilience"

    def __init__(self) -> None:
        super().__init__()
        self._by = NODE
        self._supposed: Supposed | None = None
        self._losses: list[Loss] = []  # the worker adds to it
        self._whole = False

    def forget(self) -> None:
        self._supposed, self._losses, self._whole = None, [], False

    def question(self) -> Callable[[Channel], None]:
        cluster, draft, by = self.workspace.cluster, self.workspace.draft, self._by
        found = [] if self._whole else self._losses

        def work(channel: Channel) -> None:
            after = supposing(analysis_state(cluster, channel.report), draft, channel.should_stop)
            for loss in losses(after.state, by, after.before, channel.report, channel.should_stop):
                found.append(loss)
            channel.send(self._take, after, found)

        return work

    def _take(self, supposed: Supposed, found: list[Loss]) -> None:
        self._supposed, self._losses, self._whole = supposed, found, True

    def show(self) -> None:
        found, lines = worst_first(list(self._losses)), self.status()
        if supposed := self._supposed:
            lines.insert(0, span(summary(self._by, found), bold=True))
            worse = sum(bool(each.worse) for each in found)
            if supposed.before:
                how_many = f"{worse:,} of them" if worse else "none"
                words = f"The staged changes make {how_many} worse."
                lines.append(Span(words, "error" if worse else "muted"))
            lines += [marked(UNICODE.warning, "warning", each) for each in supposed.warnings]
        if found:
            lines.append(_tally(found))
        shown = [each for each in found if self.passes(each.name, *(n.name for n in each.nodes))]
        widest = min(32, max((len(each.name) for each in shown), default=0))
        items = [
            Item(
                [Stretched(partial(_row, each, widest))],
                each.nodes[0].id,
                partial(_details, each),
                partial(self._suppose, each),
            )
            for each in shown[:LOSSES]
        ]
        title = f"The worst {LOSSES} losses" if len(shown) > LOSSES else "Losses, worst first"
        self.lay_out(f"by {self._by}", lines, title, items)

    def _suppose(self, loss: Loss) -> None:
        self.workspace.stage(*(LoseNode(node.id) for node in loss.nodes))
        self.console_app.go("plan")

    def action_by(self) -> None:
        options = [NODE, *groupings(self.workspace.state.nodes.values())]

        def chosen(index: int) -> None:
            self._by = options[index]
            self.action_again()

        self.console_app.choose("Lose one at a time", options, chosen)


def _tally(found: list[Loss]) -> Line:
    kinds = (
        ("does-not-fit", UNICODE.bad, "unsafe"),
        ("may-not-fit", UNICODE.doubtful, "doubtful"),
        ("fits", UNICODE.cell, "safe"),
    )
    parts = [
        Part(sum(each.verdict == kind for each in found), kind, mark) for kind, mark, _ in kinds
    ]
    counts = [
        Span(f"  {part.amount:,} {word}", part.role)
        for part, (_, _, word) in zip(parts, kinds, strict=True)
        if part.amount
    ]
    return [*fit(Stack(parts, countable=True), min(len(found), 36)), *counts]


def _row(loss: Loss, widest: int, width: int) -> Line:
    text, role, _ = span(result(loss))
    outages = f"{UNICODE.warning} {plural(len(loss.outages), 'group')} down" if loss.outages else ""
    return [
        padded(loss.name, widest + 2, bold=True),
        padded(text, 18, role),
        padded(plural(loss.allocations, "alloc"), 14, "muted"),
        Span(f"{UNICODE.descending} worse  " if loss.worse else "", "error", True),
        Span(outages, "warning"),
    ]


def _details(loss: Loss) -> list[Line]:
    return [f"If {loss.name} is lost", *_consequences(loss)]


def _consequences(loss: Loss) -> Iterator[Line]:
    yield from (marked(UNICODE.descending, "error", f"Worse: {each}") for each in loss.worse)
    if loss.safe:
        words = "All that can move is placed again." if loss.allocations else "Nothing runs there."
        yield marked(UNICODE.good, "success", words)
    if loss.doubt:
        yield marked(UNICODE.doubtful, "warning", loss.doubt)
    yield from (marked(UNICODE.bad, "error", failure_words(each)) for each in loss.failures)
    yield from (marked(UNICODE.warning, "warning", outage_words(each)) for each in loss.outages)
    if loss.evictions:
        yield marked(
            UNICODE.evict, "evict", f"{plural(loss.evictions, 'other allocation')} evicted"
        )
    if loss.nodes[1:]:
        yield muted(", ".join(capped([node.name for node in loss.nodes], NAMES, str)))
