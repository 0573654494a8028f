"""The fleet's badly pinned tasks, and the remedies that can be staged."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.binding import Binding

from console.clusters.specs import answer_on
from console.reports.cores import NO_REMEDY, audit_summary, cost_words, problem_words
from console.screens.analyses.base import marked, span
from console.screens.analyses.items import Item, note
from console.screens.analyses.listed import ListedAnswer
from console.screens.links import CoresLink
from console.shell.dialogs.choose import Option
from console.shell.latest import Channel
from embedded_agent.analysis.pinning import audit
from embedded_agent.analysis.pinning.remedies import Remedy
from embedded_agent.model.notice import Notice
from embedded_agent.model.pinning import Problem
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted, padded
from widgets.rows import Stretched

PROBLEMS = 500  # the first; the filter finds the others


def _key(problem: Problem) -> str:
    return f"{problem.kind} {problem.cores:x} {' '.join(each.id for each in problem.allocations)}"


class PinningScreen(ListedAnswer):
    DEFAULT_CSS = "PinningScreen.-narrow #details { height: 55%; }"
    BINDINGS = [
        Binding("enter", "open", "remedy", id="pinning.remedy",
                tooltip="stage a remedy, and see its plan"),
        Binding("m", "map", "cores", id="pinning.map", tooltip="show it on its node's core map"),
    ]  # fmt: skip

    crumb = "Pinning"

    def __init__(self) -> None:
        super().__init__()
        self._problems: list[Problem] | None = None
        self._blind_spots: list[Notice] = []
        self._remedies: dict[str, list[Remedy]] = {}  # by the problem's key; the worker adds to it

    def forget(self) -> None:
        self._problems, self._blind_spots, self._remedies = None, [], {}

    def question(self) -> Callable[[Channel], None]:
        cluster, staged, remedies = (
            self.workspace.cluster,
            self.workspace.draft.jobs,
            self._remedies,
        )

        def search(channel: Channel, state: ClusterState) -> None:
            nodes = state.nodes.values()
            problems = audit.problems(state, nodes)
            channel.send(self._take, problems, audit.blind_spots(state, nodes))
            for each in audit.findings(
                state, problems, staged, channel.report, channel.should_stop
            ):
                remedies[_key(each.problem)] = each.remedies

        return lambda channel: answer_on(cluster, partial(search, channel))

    def _take(self, problems: list[Problem], blind_spots: list[Notice]) -> None:
        self._problems, self._blind_spots = problems, blind_spots
        self.show()

    def show(self) -> None:
        lines, problems = self.status(), self._problems or []
        if self._problems is not None:
            lines.insert(0, span(audit_summary(problems, len(self.workspace.state.nodes)), True))
            lines += [marked(UNICODE.warning, "warning", each.text) for each in self._blind_spots]
        shown = [p for p in problems if self.passes(p.kind, p.node.name, problem_words(p))]
        widest = min(24, max((len(each.node.name) for each in shown), default=0))
        items = [
            Item(
                [Stretched(partial(_row, each, widest))],
                _key(each),
                partial(self._details_of, each),
                partial(self._offer, each),
            )
            for each in shown[:PROBLEMS]
        ]
        if problems and not shown:
            items = [note(muted("No problem matches."))]
        elif self._problems == []:
            items = [note(muted("None. A badly pinned task would be listed with its remedies."))]
        self._details.display = self._problems != []
        title = f"The first {PROBLEMS} problems" if shown[PROBLEMS:] else "Problems"
        self.lay_out("", lines, title, items, after_draft=False)

    def _details_of(self, problem: Problem) -> list[Line]:
        remedies = self._remedies.get(_key(problem))
        lines: list[Line] = [f"{problem.kind} on {problem.node.name}", f"{problem_words(problem)}."]
        if remedies is None:
            return [*lines, muted(f"{UNICODE.busy} Its remedies are still to be proved.")]
        if not remedies:
            return [*lines, muted(NO_REMEDY)]
        return [*lines, *(line for each in remedies for line in _remedy_lines(each))]

    def _offer(self, problem: Problem) -> None:
        remedies = self._remedies.get(_key(problem), [])
        if len(remedies) > 1:
            options = [Option(each.words, _terms(each)) for each in remedies]
            self.console_app.choose(
                "Stage", options, lambda index: self._stage(problem, remedies[index])
            )
        elif remedies:
            self._stage(problem, remedies[0])

    def _stage(self, problem: Problem, remedy: Remedy) -> None:
        if self.console_app.sources.broken:
            self.console_app.tell(
                "The job's source has a mistake. Mend it or undo it first.", "warning"
            )
            return
        self.workspace.stage(*remedy.changes)
        if remedy.kind == "setting":  # only supposed: that screen has the config to copy
            self.console_app.open_page(CoresLink(problem.node.id))
        else:
            self.console_app.go("plan")

    def action_map(self) -> None:
        current = self.items.current
        for problem in self._problems or ():
            if current and _key(problem) == current.key:
                self.console_app.open_page(CoresLink(problem.node.id, problem.allocations[0].id))


def _row(problem: Problem, widest: int, width: int) -> Line:
    return [
        padded(problem.kind, 17, "warning"),
        padded(problem.node.name, widest, bold=True),
        "  " + ", ".join(each.name for each in problem.allocations),
    ]


def _terms(remedy: Remedy) -> str:
    return f"{'certain' if remedy.certain else 'likely'}, {cost_words(remedy)}"


def _remedy_lines(remedy: Remedy) -> Iterator[Line]:
    glyph, role = (UNICODE.good, "success") if remedy.certain else (UNICODE.doubtful, "warning")
    yield [
        Span(f"{glyph} ", role, True),
        Span(remedy.words, bold=True),
        muted(f"  {_terms(remedy)}"),
    ]
    yield ["  ", muted(remedy.how)]
    if remedy.doubt:
        yield ["  ", Span(remedy.doubt, "warning")]
