"""The fleet map as a widget: the cells, and below them the node under the cursor."""

from collections.abc import Mapping
from statistics import fmean

from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from themes.look import palette_of
from widgets.canvas import Canvas
from widgets.filtering import passes
from widgets.fleet_map import cells
from widgets.fleet_map.cells import Mark, NodeChanges
from widgets.fleet_map.shelves import GROUPINGS, SIZES, Group, Row, Shelf, grouped, shelve
from widgets.lines import Line, fit, muted, segments
from widgets.titles import set_titles

DETAIL_LINES = 2
NO_CHANGES = NodeChanges()


class FleetMap(Canvas, inherit_bindings=False):
    HELP_TITLE = "the fleet map"
    DEFAULT_CSS = "FleetMap { padding: 0 1; }"
    BINDINGS = [
        Binding("left,h", "step(-1)", "left", id="fleet.left", show=False),
        Binding("right,l", "step(1)", "right", id="fleet.right", show=False),
        Binding("up,k", "climb(-1)", "up", id="fleet.up", show=False),
        Binding("down,j", "climb(1)", "down", id="fleet.down", show=False),
        Binding("pageup,ctrl+b", "page(-1)", "previous page", id="fleet.page_up", show=False),
        Binding("pagedown,ctrl+f", "page(1)", "next page", id="fleet.page_down", show=False),
        Binding("home,g", "far(0)", "to the first node", id="fleet.first", show=False),
        Binding("end,G", "far(-1)", "to the last node", id="fleet.last", show=False),
        Binding("enter", "open", "cores", id="fleet.open", tooltip="this node's cores"),
        Binding("b", "regroup", "group by", id="fleet.group", tooltip="datacenter, pool or class"),
        Binding("n", "next_change", "next change", id="fleet.next_change",
                tooltip="the next node that the plan changes"),
    ]  # fmt: skip

    class Opened(Message):
        def __init__(self, node_id: str) -> None:
            super().__init__()
            self.node_id = node_id

    class Selected(Message):
        """The cursor may have moved."""

    def __init__(self, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.styles.scrollbar_size_vertical = 0  # its coming would change the layout
        self.grouping = next(iter(GROUPINGS))
        self.wanted = ""  # the filter, on a node's name, place and state
        self.cursor = ""  # a node's ID
        self._state = ClusterState()
        self._changes: dict[str, NodeChanges] = {}
        self._marks: Mapping[str, Mark] = {}
        self._cell_size = SIZES[0]
        self._rows: list[Row] = []
        self._places: dict[str, tuple[int, int]] = {}  # each node's row and column, in order
        self._conditions: set[str] = set()
        self._fullness: dict[str, float] = {}  # of the groups that have been drawn
        self._shelves: dict[int, tuple[object, Strip]] = {}  # by line, with what each showed

    def show(
        self, state: ClusterState, plan: Plan | None, marks: Mapping[str, Mark] | None = None
    ) -> None:
        """A node's entry in `marks` is shown in place of its own condition."""
        marks = marks or {}
        moved = state.nodes is not self._state.nodes or marks != self._marks
        self._marks = marks
        self._state, self._changes, self._fullness = state, cells.changes_by_node(plan), {}
        if moved:
            self._arrange()
        self._redraw()

    def narrow_to(self, wanted: str) -> None:
        self.wanted = wanted
        self.on_resize()

    def _condition(self, node: Node) -> Mark | None:
        return self._marks.get(node.id) or cells.condition(node)

    def _matches(self, node: Node) -> bool:
        state = self._condition(node)
        words = node.name, node.datacenter, node.pool, node.node_class, state.word if state else ""
        return passes(" ".join(words), self.wanted)

    @property
    def _room(self) -> int:
        return max(1, self.size.height - DETAIL_LINES - 1)

    def _arrange(self) -> None:
        nodes = list(filter(self._matches, self._state.nodes.values()))
        groups = grouped(nodes, self.grouping)
        self._cell_size, self._rows = shelve(groups, self.size.width, self._room)
        self._places = {
            node.id: (y, x)
            for y, row in enumerate(self._rows)
            if isinstance(row, Shelf) and not row.line
            for x, node in enumerate(row.nodes)
        }
        unmarked = (node for node in nodes if node.id not in self._marks)
        self._conditions = {mark.glyph for mark in map(cells.condition, unmarked) if mark}
        self._fullness = {}
        if self.cursor not in self._places:
            own = (each for each in self._places if self._state.nodes[each].scanned)
            self.cursor = next(own, next(iter(self._places), ""))
        self.virtual_size = Size(0, len(self._rows) + self.size.height - self._room)

    def _redraw(self) -> None:
        count = plural(len(self._state.nodes), "node")
        if self.wanted:
            count = f"{len(self._places):,} of {count} matching {self.wanted}"
        legend = cells.legend(self._changes, self._conditions, self._marks.values())
        set_titles(self, f"Fleet · {count} · by {self.grouping}", legend)
        self.repaint()

    def draw_line(self, y: int, width: int) -> Strip:
        row, palette = self._row(y), palette_of(self)
        if y >= self._room or not isinstance(row, Shelf):
            return Strip(segments(fit(self._line(y, width), width), palette))
        # Thousands of cells are in view, and few of them change at a time.
        usages = [self._state.usage(node.id) for node in row.nodes]
        changes = [self._changes.get(node.id, NO_CHANGES) for node in row.nodes]
        here = [node.id == self.cursor for node in row.nodes]
        states = list(map(self._condition, row.nodes))
        shown = usages, changes, states, here, row.line, self._cell_size, palette
        if y not in self._shelves or self._shelves[y][0] != shown:
            spans = []
            for usage, change, state, lit in zip(usages, changes, states, here, strict=True):
                size, tints = self._cell_size, not palette.ansi
                spans += cells.cell(usage, change, state, size, row.line, here=lit, tints=tints)
            self._shelves[y] = shown, Strip(segments(spans, palette)).simplify()
        return self._shelves[y][1]

    def _line(self, y: int, width: int) -> Line:
        if self._state.unseen_nodes:
            return "" if y else muted(f"No nodes are shown, as {self._state.unseen_nodes}.")
        if not self.cursor:
            return "" if y else muted("No node matches." if self._state.nodes else "No nodes.")
        if y >= self._room:
            change = self._changes.get(self.cursor, NO_CHANGES)
            usage = self._state.usage(self.cursor)
            lines = ["", *cells.details(usage, change, self._condition(usage.node))]
            return lines[min(y - self._room, DETAIL_LINES)]
        row = self._row(y)
        if isinstance(row, Group):
            if row.name not in self._fullness:
                usages = (self._state.usage(node.id) for node in row.nodes)
                self._fullness[row.name] = fmean(min(1, each.fullness) for each in usages)
            return cells.heading(row, self._fullness[row.name], width)
        return ""

    def _row(self, y: int) -> Row:
        y += self.scroll_offset.y
        return self._rows[y] if y < len(self._rows) else None

    def select(self, node_id: str) -> None:
        self.cursor = node_id
        if node_id:
            y = self._places[node_id][0]
            top = max(self.scroll_offset.y, y + self._cell_size.lines - self._room)
            top = min(top, y - 1 if self._room > 1 else y)  # the row above may be its heading
            self.scroll_to(y=top, animate=False, force=True, immediate=True)
        self._redraw()
        self.post_message(self.Selected())

    def on_resize(self) -> None:
        self._arrange()
        self.select(self.cursor)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < self._room:
            row, column = self._row(offset.y), offset.x // self._cell_size.width
            if isinstance(row, Shelf) and column < len(row.nodes):
                self.select(row.nodes[column].id)
                if event.chain == 2:
                    self.action_open()

    def action_step(self, steps: int) -> None:
        if order := list(self._places):
            self.select(order[max(0, min(len(order) - 1, order.index(self.cursor) + steps))])

    def action_climb(self, shelves: int) -> None:
        if self.cursor:
            y, x = self._places[self.cursor]
            rows = self._rows[y + 1 :] if shelves > 0 else reversed(self._rows[:y])
            ahead = [row for row in rows if isinstance(row, Shelf) and not row.line]
            if passed := ahead[: abs(shelves)]:
                nodes = passed[-1].nodes
                self.select(nodes[min(x, len(nodes) - 1)].id)

    def action_page(self, pages: int) -> None:
        size = self._cell_size
        self.action_climb(pages * max(1, self._room // (size.lines + size.airy)))

    def action_far(self, index: int) -> None:
        if self._places:
            self.select(list(self._places)[index])

    def action_regroup(self) -> None:
        names = list(GROUPINGS)
        self.grouping = names[(names.index(self.grouping) + 1) % len(names)]
        self.on_resize()

    def action_next_change(self) -> None:
        changed = [node_id for node_id in self._places if node_id in self._changes]
        if changed:
            later = (each for each in changed if self._places[each] > self._places[self.cursor])
            self.select(next(later, changed[0]))

    def action_open(self) -> None:
        if self.cursor:
            self.post_message(self.Opened(self.cursor))
