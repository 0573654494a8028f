"""The batches in which nodes can be drained, and the nodes that the cluster could do without."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import structs
from textual.binding import Binding

from console.clusters.specs import analysis_state
from console.committing.runs.maintenance.proposal import MaintenanceProposal, Options, propose
from console.committing.runs.maintenance.report import course, lone_words, outage_title
from console.committing.runs.run import require_startable
from console.reports.document import capped
from console.reports.maintenance import IN_TURN, cost, spare_remarks, summary
from console.screens.analyses.base import marked, span
from console.screens.analyses.items import Item
from console.screens.analyses.listed import ListedAnswer
from console.shell.dialogs.base import Confirm
from console.shell.latest import Channel
from embedded_agent.analysis.maintenance.batches import Maintenance, Stuck, maintenance
from embedded_agent.analysis.maintenance.drain_search import Batch, drains
from embedded_agent.analysis.maintenance.spare_nodes import Spare
from embedded_agent.analysis.node_sets import by_value, chosen, groupings
from embedded_agent.analysis.what_if import Supposed, supposing
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, fit, muted, padded
from widgets.rows import Stretched

NAMES = 200
SPARE = "Could do without"
COMMAND_HINT = (
    "It gets $NOMADTUI_NODE, $NOMADTUI_NODE_ID and $NOMADTUI_NODE_ADDRESS.\n"
    "With none, the run waits for you after each drain."
)
SIZES = (0, 1, 2, 3, 5, 10, 25, 100)  # of a batch; 0 is as many as fit


class MaintenanceScreen(ListedAnswer):
    BINDINGS = [
        Binding("enter", "open", "stage drains", id="maintenance.stage",
                tooltip="stage the drains, and see their plan"),
        Binding("n", "nodes", "nodes", id="maintenance.nodes", tooltip="choose the nodes to cover"),
        Binding("b", "size", "batch size", id="maintenance.size",
                tooltip="the most nodes in a batch"),
        Binding("t", "run", "run", id="maintenance.run",
                tooltip="carry it out: drain, patch and bring back every batch"),
    ]  # fmt: skip

    crumb = "Maintenance"

    def __init__(self) -> None:
        super().__init__()
        self._conditions: list[str] = []
        self._at_most = 0
        self._answer: tuple[Supposed, Maintenance] | None = None
        self._so_far: Sequence[Batch] = ()  # shown until there is an answer

    def forget(self) -> None:
        self._answer, self._so_far = None, ()

    def question(self) -> Callable[[Channel], None]:
        cluster, draft = self.workspace.cluster, self.workspace.draft
        conditions, at_most = self._conditions, self._at_most

        def work(channel: Channel) -> None:
            after = supposing(analysis_state(cluster, channel.report), draft, channel.should_stop)
            nodes = chosen(after.state, (), conditions)
            on_batch = partial(channel.send, self._take_batches)
            found = maintenance(
                after.state, nodes, at_most, channel.report, channel.should_stop, on_batch
            )
            channel.send(setattr, self, "_answer", (after, found))

        return work

    def _take_batches(self, batches: Sequence[Batch]) -> None:
        self._so_far = batches
        self.show()

    def show(self) -> None:
        lines, found = self.status(), Maintenance(tuple(self._so_far))
        if self._answer:
            supposed, found = self._answer
            lines.insert(0, span(summary(found), bold=True))
            if found.batches[1:]:
                lines.append(muted(IN_TURN))
            lines += [marked(UNICODE.warning, "warning", each) for each in supposed.warnings]
        about = f"of {self._conditions[0] if self._conditions else 'all nodes'}"
        about += f", {self._at_most} at a time at most" if self._at_most else ""
        self.lay_out(about, lines, "Batches", list(self._items(found)))

    def _items(self, found: Maintenance) -> Iterator[Item]:
        named = {f"Batch {number}": each for number, each in enumerate(found.batches, 1)}
        if found.spare.nodes:
            named[SPARE] = found.spare.batch
        most = max((len(each.nodes) for each in named.values()), default=0)
        for name, batch in named.items():
            if self.passes(*(node.name for node in batch.nodes)):
                role = "success" if name == SPARE else "primary"
                row = Stretched(partial(_row, name, batch, most, role))
                details = partial(_details, name, batch, found.spare)
                yield Item([row], name, details, partial(self._stage, batch))
        for each in found.stuck:
            if self.passes(each.node.name):
                name_part = Span(f"{UNICODE.bad} {each.node.name}", "error", True)
                line: Line = [name_part, muted(" cannot be drained")]
                stage = partial(self._stage, Batch((each.node,)))
                yield Item([line], each.node.id, partial(_why_stuck, each), stage)

    def _stage(self, batch: Batch) -> None:
        self.workspace.stage(*drains(batch.nodes).changes)
        self.console_app.go("plan")

    def action_run(self) -> None:
        def entered(command: str) -> None:
            self._propose(Options(command.strip(), at_most=self._at_most))

        self.console_app.ask("A shell command for each drained node", entered, hint=COMMAND_HINT)

    def _propose(self, options: Options) -> None:
        cluster, conditions = self.workspace.cluster, self._conditions

        def work(channel: Channel) -> None:
            require_startable(cluster)
            state = analysis_state(cluster, channel.report)
            nodes = chosen(state, (), conditions, with_ineligible=True)
            proposal = propose(state, nodes, options, channel.report, channel.should_stop)
            channel.send(self._offer, options, proposal)

        self._refreshing = False
        self.latest.start(work)
        self.show()

    def _offer(self, options: Options, proposal: MaintenanceProposal) -> None:
        app, lines = self.console_app, _proposal_lines(proposal)

        def answered(is_agreed: bool) -> None:
            if is_agreed:
                app.runs.start(proposal.work)
                app.go("run")
            else:
                self._propose(structs.replace(options, surge=True))

        if not proposal.work.visits:
            app.notice("Nothing to run", lines)
            return
        other = "Surge them" if proposal.outages and not options.surge else ""
        title = f"Start this run on {self.workspace.cluster.identity.name}?"
        app.answer(Confirm(title, lines, "Start", no=other, large=True), answered)

    def action_nodes(self) -> None:
        nodes = chosen(self.workspace.state, (), ())
        options = [f"{by}={value}" for by in groupings(nodes) for value in by_value(nodes, by)]

        def picked(index: int) -> None:
            self._conditions = options[index - 1 : index] if index else []
            self.action_again()

        self.console_app.choose("Nodes to cover", ["all nodes", *options], picked)

    def action_size(self) -> None:
        def picked(index: int) -> None:
            self._at_most = SIZES[index]
            self.action_again()

        options = [plural(size, "node") if size else "as many as fit" for size in SIZES]
        self.console_app.choose("The most in a batch", options, picked)


def _row(name: str, batch: Batch, most: int, role: str, width: int) -> Line:
    count = len(batch.nodes)
    parts = Part(count, role), Part(most - count, "faint", UNICODE.free)
    return [
        padded(name, 18, bold=True),
        *fit(Stack(parts, countable=True), min(most, max(4, width - 58))),
        padded(f"  {plural(count, 'node')}", 14),
        muted(cost(batch)),
    ]


def _details(name: str, batch: Batch, spare: Spare) -> list[Line]:
    names = ", ".join(capped([node.name for node in batch.nodes], NAMES, str))
    lines = [name, marked(UNICODE.good, "success", f"Nothing is left unplaced: {cost(batch)}.")]
    if name == SPARE:
        if not spare.by_draining:
            lines[1] = f"Steered, {plural(spare.moves, 'move')} would empty them."
        lines += map(span, spare_remarks(spare))
    elif name != "Batch 1":
        lines.append(muted("That is once the earlier batches are back at work."))
    return [*lines, names]


def _why_stuck(stuck: Stuck) -> list[Line]:
    return [f"If {stuck.node.name} is drained", marked(UNICODE.bad, "error", stuck.reason)]


def _proposal_lines(proposal: MaintenanceProposal) -> list[Line]:
    """What can hurt comes first, as a small screen may show no more."""
    forecast = proposal.forecast
    lines: list[Line] = [span(summary(forecast), bold=True)]
    if proposal.outages:
        lines.append(Span(outage_title(proposal), "error", True))
    lines += [marked(UNICODE.bad, "error", lone_words(each)) for each in proposal.outages]
    lines += [marked(UNICODE.gained, "gain", f"surged: {lone_words(e)}") for e in proposal.surged]
    lines += [marked(UNICODE.warning, "warning", each.text) for each in proposal.notices]
    for node, reason in forecast.stuck:
        lines.append(marked(UNICODE.bad, "error", f"{node.name} is left out: {reason}"))
    lines += [muted(course(proposal)), ""]
    for number, batch in enumerate(forecast.batches, 1):
        names = ", ".join(capped([node.name for node in batch.nodes], NAMES, str))
        lines.append([padded(f"Batch {number}", 9, bold=True), names, muted(f" ({cost(batch)})")])
    return lines
