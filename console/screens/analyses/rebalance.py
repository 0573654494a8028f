"""The moves of a rebalance, beside each node's load before and after."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec import structs
from textual.binding import Binding

from console.clusters.specs import analysis_state
from console.committing.runs.rebalancing import NEEDS_STEERING, Rebalancing, course
from console.committing.runs.run import require_startable
from console.reports import rebalance as words
from console.reports.changes import allocation_name, job_name
from console.reports.document import capped
from console.screens.analyses.base import marked, span
from console.screens.analyses.items import Item, note
from console.screens.analyses.listed import ListedAnswer
from console.screens.analyses.rebalance_terms import choose_terms, terms_words
from console.screens.links import AllocationLink, JobLink
from console.shell.dialogs.base import Confirm
from console.shell.latest import Channel
from embedded_agent.analysis.rebalance.moves import Move
from embedded_agent.analysis.rebalance.proposal import Left, RebalanceProposal, propose
from embedded_agent.analysis.rebalance.terms import Goal, Terms
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.gauges import Meter, Sparkline
from widgets.lines import Line, Piece, Span, fit, muted, padded
from widgets.rows import Stretched

MOVES, NODES = 500, 200  # the first; the filter finds the others
WIDEST_NAME, WIDEST_SKYLINE = 24, 48


class RebalanceScreen(ListedAnswer):
    BINDINGS = [
        Binding("t", "run", "run", id="rebalance.run", tooltip="make the moves"),
        Binding("n", "steer", "steer", id="rebalance.steer",
                tooltip="give each move its node, or leave that to Nomad"),
        Binding("equals_sign", "goal('even')", "even", id="rebalance.even",
                tooltip="level the load"),
        Binding("less_than_sign", "goal('pack')", "pack", id="rebalance.pack",
                tooltip="empty nodes"),
        Binding("f", "room", "for", id="rebalance.for", tooltip="make room for a job"),
        Binding("comma", "options", "options", id="rebalance.options",
                tooltip="what to survive, to include and to exclude"),
        Binding("enter", "open", "open", id="rebalance.open", show=False),
    ]  # fmt: skip

    crumb = "Rebalance"

    def __init__(self) -> None:
        super().__init__()
        self._terms = Terms()
        self._job: JobKey | None = None  # that room is made for; with none, the staged ones
        self._proposal: RebalanceProposal | None = None
        self._loads: list[words.Load] = []

    def forget(self) -> None:
        self._proposal, self._loads = None, []

    def question(self) -> Callable[[Channel], None]:
        cluster, terms, key = self.workspace.cluster, self._terms, self._job
        staged = Draft(self.workspace.previewed.jobs)

        def work(channel: Channel) -> None:
            state, wanted = analysis_state(cluster, channel.report), Draft()
            if terms.goal == "room":
                wanted = Draft((RunJob(state.find_job(key.id, key.namespace)),)) if key else staged
            found = propose(state, terms, wanted, channel.report, channel.should_stop)
            channel.send(self._take, found, words.loads(found))

        return work

    def _take(self, proposal: RebalanceProposal, loads: list[words.Load]) -> None:
        self._proposal, self._loads = proposal, loads

    def show(self) -> None:
        lines, found, items = self.status(), self._proposal, list[Item]()
        if found:
            lines = [span(words.summary(found), bold=True), *lines]
            if found.moves:
                lines.append(Stretched(partial(_skylines, self._loads)))
            lines += _cautions(found)
            items = list(self._items(found))
        self.lay_out(terms_words(self._terms), lines, "Moves, in order", items, after_draft=False)

    def _items(self, found: RebalanceProposal) -> Iterator[Item]:
        moves = [
            (number, each)
            for number, each in enumerate(found.moves, 1)
            if self.passes(each.allocation.name, each.from_node.name, each.node.name)
        ]
        for number, move in moves[:MOVES]:
            link = AllocationLink(move.allocation.job, move.allocation.id)
            row = Stretched(partial(_move_row, number, move))
            opened = partial(self.console_app.open_page, link)
            yield Item([row], str(number), partial(self._picture, move), opened)
        if moves[MOVES:]:
            yield note(muted(f"and {len(moves) - MOVES:,} more"))
        if not found.moves:
            yield Item([muted("No moves")], "none", self._picture)
        if left := [each for each in found.left if self.passes(each.job.id, each.group)]:
            yield note("", Span("Left where they are", bold=True))
        for each in left[:MOVES]:
            name = f"{job_name(each.job)}.{each.group}"
            role = "warning" if each.misplaced else "foreground"
            line: Line = [Span(name, role), muted(f"  {', '.join(each.reasons)}")]
            opened = partial(self.console_app.open_page, JobLink(each.job))
            key = f"{name} {each.reasons} {each.misplaced}"
            yield Item([line], key, partial(_why, name, each), opened)

    def _picture(self, move: Move | None = None) -> list[Line]:
        """Every node that changes, and first the two of this move."""
        own = (move.from_node.id, move.node.id) if move else ()
        loads = sorted(self._loads, key=lambda e: (e.node.id not in own, e.before == e.after))
        emptied = {node.id for node in self._proposal.emptied} if self._proposal else set()
        width = min(WIDEST_NAME, max((len(each.node.name) for each in loads), default=0))
        rows = [_load_row(e, width, e.node.id in own, e.node.id in emptied) for e in loads[:NODES]]
        if not move:
            return ["Load", *rows]
        return [f"Load, before {UNICODE.arrow} after", muted(words.move_words(move)), *rows]

    def _change(self, terms: Terms) -> None:
        self._terms = terms
        self.action_again()

    def action_goal(self, goal: Goal) -> None:
        self._change(structs.replace(self._terms, goal=goal))

    def action_steer(self) -> None:
        self._change(structs.replace(self._terms, steer=not self._terms.steer))

    def action_options(self) -> None:
        choose_terms(self.console_app, self._terms, self._change)

    def action_room(self) -> None:
        """The staged jobs come first, and then those that wait for room."""
        state = self.workspace.state
        active = (key for key, job in state.jobs.items() if not (job.stopped or job.parent_id))
        blocked = state.blocked or {}
        keys: list[JobKey | None] = [*sorted(active, key=lambda key: (key not in blocked, key))]
        if self.workspace.previewed.jobs:
            keys.insert(0, None)

        def picked(index: int) -> None:
            self._job = keys[index]
            self.action_goal("room")

        names = [job_name(key) if key else "the staged jobs" for key in keys]
        self.console_app.choose("Make room for", names, picked)

    def action_run(self) -> None:
        app, cluster, found = self.console_app, self.workspace.cluster, self._proposal
        if not (found and found.moves):
            app.tell("There is nothing to move." if found else "There is no proposal yet.")
            return
        work = Rebalancing.of(found)
        if not work.has_moves_to_try:
            app.tell(f"Nothing to run: {NEEDS_STEERING}.", "warning")
            return

        def start(is_agreed: bool) -> None:
            if is_agreed:
                app.runs.start(work)
                app.go("run")

        title = f"Start this run on {cluster.identity.name}?"
        box = Confirm(title, _confirmation(found), "Start", large=True)
        app.background(lambda: require_startable(cluster), lambda _: app.answer(box, start))


def _cautions(found: RebalanceProposal) -> list[Line]:
    """What can hurt comes first, as a small screen may show no more."""
    remarks = sorted(words.remarks(found), key=lambda each: each.tone in ("dim", "plain"))
    warnings = [marked(UNICODE.warning, "warning", each.text) for each in found.notices]
    return [*warnings, *map(span, remarks)]


def _confirmation(found: RebalanceProposal) -> list[Line]:
    moves = [
        f"{allocation_name(m.allocation)}  {m.from_node.name} {UNICODE.arrow} {m.node.name}"
        for m in found.moves
    ]
    head = span(words.summary(found), bold=True)
    return [head, *_cautions(found), muted(course(found)), "", *capped(moves, MOVES, str)]


def _skylines(loads: list[words.Load], width: int) -> Line:
    """The fleet from its fullest node to its emptiest."""
    most = max(2, min(WIDEST_SKYLINE, (width - 40) // 2))
    line: list[Piece] = []
    for name, shares in words.sides(loads).items():
        shown = words.profile(shares, most)
        skyline = fit(Sparkline(shown, 1), len(shown))
        line += [muted(f"{name} "), *skyline, f" {words.span_words(shares)}   "]
    return line


def _move_row(number: int, move: Move, width: int) -> Line:
    text, role, _ = span(words.odds(move))
    column = max(6, (width - 22) // 4)
    return [
        muted(f"{number:>3} "),
        padded(allocation_name(move.allocation), min(36, 2 * column), bold=True),
        padded(f" {move.from_node.name}", column + 1),
        muted(f" {UNICODE.arrow} "),
        padded(move.node.name, column),
        Span(f" {text}", role),
    ]


def _load_row(load: words.Load, width: int, is_own: bool, is_emptied: bool) -> Line:
    role = "muted" if load.before == load.after else "foreground"
    return [
        padded(load.node.name, width + 1, "accent" if is_own else role, is_own),
        Meter(load.before),
        Span(f"{load.before:5.0%} {UNICODE.arrow} ", role),
        Meter(load.after),
        Span(" empty", "success") if is_emptied else Span(f"{load.after:5.0%} ", role),
    ]


def _why(name: str, left: Left) -> list[Line]:
    lines: list[Line] = [
        name,
        f"{plural(left.allocations, 'allocation')}: {words.left_words(left)}.",
    ]
    if words.left_flags(left):
        lines.append(muted("The options can include such work."))
    return lines
