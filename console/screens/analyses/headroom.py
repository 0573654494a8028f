"""How many more of each group fit and where, and what is free in each pool and datacenter."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from console.clusters.specs import answer_on
from console.reports.changes import job_name
from console.reports.headroom import how_many, what_runs_out
from console.screens.analyses.base import AnswerScreen, marked
from console.screens.analyses.items import Item, Items, note
from console.screens.links import CoresLink
from console.shell.latest import Channel
from embedded_agent.analysis.headroom.free_capacity import Capacity, Resource, Supply
from embedded_agent.analysis.headroom.groups import Headroom, Room, Survey, survey
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from embedded_agent.scheduler.placement.dimensions import RESOURCES
from themes.glyphs import UNICODE
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, fit, muted, padded
from widgets.rows import Stretched, TextRows
from widgets.titles import set_titles

ROOMS = 200  # of one group; the filter finds the others


class HeadroomScreen(AnswerScreen):
    DEFAULT_CSS = """
    HeadroomScreen #capacity { width: 1fr; height: 1fr; }
    HeadroomScreen.-narrow #panes { layout: vertical; }
    HeadroomScreen.-narrow #capacity { height: auto; max-height: 12; }
    """
    BINDINGS = [Binding("enter", "open", "cores", id="headroom.open", tooltip="the node's cores")]
    AUTO_FOCUS = "Items"

    crumb = "Headroom"

    def __init__(self) -> None:
        super().__init__()
        self._survey: Survey | None = None
        self._groups, self._capacity = Items(), TextRows(classes="pane")
        self._capacity.id = "capacity"

    def compose_body(self) -> ComposeResult:
        with Horizontal(id="panes"):
            yield self._groups
            yield self._capacity

    def forget(self) -> None:
        self._survey = None

    def question(self) -> Callable[[Channel], None]:
        state, draft, run = self.workspace.state, self.workspace.draft, self.workspace.run
        cluster = self.workspace.cluster

        def work(channel: Channel) -> None:
            def ask(state: ClusterState) -> Survey:
                return survey(state, draft, [run] if run else [], channel.should_stop)

            channel.send(self._take, answer_on(cluster, ask, draft, first=state))

        return work

    def _take(self, found: Survey) -> None:
        self._survey = found

    def show(self) -> None:
        found = self._survey or Survey([], [], ())
        warnings = [marked(UNICODE.warning, "warning", each) for each in found.warnings]
        items = [note(*self.status(), *warnings)]
        for group in found.groups:
            items += self._group_items(group)
        if self._survey and not found.groups:
            items.append(note(muted("Open a job in the plan to count how many more of it fit.")))
        self._groups.show(items)
        set_titles(self._groups, self.titled("Room for more"), "with nothing evicted")
        self._capacity.show([line for each in found.capacity for line in _place(each)])
        legend = [Span(UNICODE.cell, "success"), muted(" largest allocation  ")]
        set_titles(
            self._capacity,
            "Free capacity",
            [*legend, Span(UNICODE.cell, "primary"), muted(" the rest")],
        )

    def _group_items(self, group: Headroom) -> Iterator[Item]:
        badge = Span(
            f" {how_many(group).upper()} ", "badge success" if group.more else "badge error"
        )
        name = Span(f"{job_name(group.job)}.{group.group}  ", bold=True)
        yield note(
            [name, badge, muted(f"  beside {group.running:,} running")], what_runs_out(group)
        )
        rooms = [each for each in group.rooms if self.passes(each.node.name)]
        widest = min(32, max((len(each.node.name) for each in rooms[:ROOMS]), default=0))
        for room in rooms[:ROOMS]:
            line = Stretched(partial(_room, room, group.rooms[0].more, widest))
            yield Item([line], f"{group.group}/{room.node.id}", opened=partial(self._cores, room))
        yield note(muted(f"and {len(rooms) - ROOMS:,} more nodes" if len(rooms) > ROOMS else ""))

    def _cores(self, room: Room) -> None:
        if room.node.id in self.workspace.state.nodes:
            self.console_app.open_page(CoresLink(room.node.id))

    def action_open(self) -> None:
        self._groups.action_open()


def _room(room: Room, most: int, widest: int, width: int) -> Line:
    parts = Part(room.more, "success"), Part(most - room.more, "faint", UNICODE.free)
    digits = len(f"{most:,}")
    count = Span(f" {room.more:>{digits},} ", "foreground" if room.more else "muted", True)
    bar = fit(Stack(parts, countable=True), max(1, min(most, width - widest - 32)))
    return [
        padded(room.node.name, widest + 1),
        count,
        *bar,
        muted(f"  then out of {room.limit}" if room.more else f"  out of {room.limit}"),
    ]


def _place(place: Capacity) -> Iterator[Line]:
    nodes = muted(f"  pool {place.pool} {UNICODE.dot} {plural(place.nodes, 'node')}")
    yield [Span(place.datacenter, "primary", True), nodes]
    yield from (Stretched(partial(_supply, *each)) for each in place.supplies.items())


def _supply(name: Resource, supply: Supply, width: int) -> Line:
    total, free, largest, node = supply
    parts = (
        Part(largest, "success"),
        Part(free - largest, "primary"),
        Part(total - free, "faint", UNICODE.free),
    )
    return [
        padded(f" {name}", 8, "muted"),
        *fit(Stack(parts), max(6, width - 62)),
        f"{RESOURCES[name].amount(free):>15}",
        muted(" free, largest "),
        Span(RESOURCES[name].amount(largest), "success" if largest else "error", True),
        muted(f" {node}"),
    ]
