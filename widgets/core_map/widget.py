"""The core map as a widget: gauges above, the cores, and below them what is selected."""

import threading
from collections.abc import Callable, Iterable, Mapping

from rich.text import Text
from textual import events, on
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean
from themes.look import palette_of
from widgets.canvas import Canvas
from widgets.core_map import captions
from widgets.core_map.layout import ZOOMS, Layout, Zoom, lay_out
from widgets.core_map.occupancy import Occupancy, Tenant, changes_on
from widgets.core_map.roster import roster
from widgets.core_map.tiles import Layer, Painter
from widgets.lines import Line, Piece, fit, muted, segments

LOAD_INTERVAL_S = 1.0


class CoreMap(Canvas, inherit_bindings=False):
    DEFAULT_CSS = "CoreMap { padding: 0 1; }"
    BINDINGS = [
        Binding("left,h", "move(-1, 0)", "left", id="cores.left", show=False),
        Binding("right,l", "move(1, 0)", "right", id="cores.right", show=False),
        Binding("up,k", "move(0, -1)", "up", id="cores.up", show=False),
        Binding("down,j", "move(0, 1)", "down", id="cores.down", show=False),
        Binding("home,g", "far(0)", "to the first core", id="cores.first", show=False),
        Binding("end,G", "far(-1)", "to the last core", id="cores.last", show=False),
        Binding("z", "zoom(1)", "zoom", id="cores.zoom", tooltip="Zoom out, and round again"),
        Binding("Z", "zoom(-1)", "zoom in", id="cores.zoom_in", show=False),
        Binding("L", "layer", "layer", id="cores.layer", tooltip="Owners, load, speed or caches"),
        Binding("a", "next_tenant", "alloc", id="cores.next", tooltip="Light the next allocation"),
        Binding("Y", "copy", "copy cpuset", id="cores.copy", tooltip="For taskset or systemd"),
        Binding("enter", "open", "open", id="cores.open", tooltip="This node's cores in full"),
    ]

    class Opened(Message):
        def __init__(self, node_id: str) -> None:
            super().__init__()
            self.node_id = node_id

    class Selected(Message):
        """The cursor has moved."""

    class _Loaded(Message, bubble=False):
        def __init__(self, node_id: str, load: Mapping[int, float], problem: str = "") -> None:
            super().__init__()
            self.node_id, self.load, self.problem = node_id, load, problem

    def __init__(self, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.styles.scrollbar_size_vertical = 0  # its coming would change the layout
        # Gives each core's load on a node. It may block, and raise NomadtuiError.
        self.load_source: Callable[[str], Mapping[int, float]] | None = None
        self.occupancy: Occupancy | None = None
        self.cursor: int | None = None
        self.overlay: Layer = "owners"
        self.zoom: Zoom | None = None  # None is the roomiest that fits
        self.core_layout: Layout | None = None
        self._load: Mapping[int, float] = {}
        self._load_problem = ""
        self._asking_load = False
        self._singled_out = False  # the selection shows even without the focus
        self._painter: Painter | None = None
        self._above: list[Line] = []
        self._below: list[Line] = []
        self._roster: list[tuple[list[Piece], Tenant | None]] = []

    def show(
        self,
        node: Node | None,
        allocations: Iterable[Allocation] = (),
        gained: Iterable[Allocation] = (),
        lost: Iterable[Allocation] = (),
        rules: Rules = EMBEDDED_RULES,
    ) -> None:
        """`allocations` are those there now; `gained` and `lost` are a plan's changes to them."""
        old = self.occupancy
        self.occupancy = Occupancy(node, allocations, gained, lost, rules) if node else None
        if not (node and old and old.node.id == node.id):
            self.cursor, self._load, self._singled_out = None, {}, False
        if not (node and old and old.topology == node.topology):
            self.core_layout = None
        self._redraw()

    def show_planned(self, state: ClusterState, node_id: str, plan: Plan | None) -> None:
        allocations = state.allocations_on(node_id)
        self.show(state.nodes.get(node_id), allocations, *changes_on(plan, node_id), state.rules)

    @property
    def tenant(self) -> Tenant | None:
        """The allocation under the cursor."""
        if self.occupancy is None or self.cursor is None:
            return None
        return self.occupancy.tenant_on(self.cursor)

    def select_allocation(self, alloc_id: str) -> None:
        for tenant in self.occupancy.tenants if self.occupancy else ():
            if alloc_id in tenant.alloc_ids:
                self._singled_out = True
                self._select_tenant(tenant)

    def _select_tenant(self, tenant: Tenant | None) -> bool:
        if not (tenant and self.occupancy):
            return False
        for core_id in cpuset.ids(tenant.cores):
            on_map = core_id in self.occupancy.topology.by_id
            if on_map and self.occupancy.tenant_on(core_id) is tenant:
                self.select_core(core_id)
                return True
        return False

    def select_core(self, core_id: int) -> None:
        self.cursor = core_id
        self._redraw()
        self._reveal_cursor()
        self.post_message(self.Selected())

    # Drawing

    @property
    def _room(self) -> int:
        """The lines left for cores."""
        return max(1, self.size.height - len(self._above) - len(self._below))

    def _redraw(self) -> None:
        occupancy, (width, height) = self.occupancy, self.size
        title = Content(clean(captions.title(occupancy.node, width - 2)) if occupancy else "Cores")
        self._set_border("border_title", title)
        if not (occupancy and occupancy.topology.cores and width):
            self._painter, self._above, self._below = None, [], []
            self._set_border("border_subtitle", Content())
            self.virtual_size = Size(0, 0)
            self.repaint()
            return
        above: list[Line] = [list(captions.gauges(occupancy, width)), ""]
        self._above = above[: (height >= 5) + (height >= 24)]
        self._below = [""] * ((height >= 3) + (height >= 12))
        if not self.core_layout:
            self.core_layout = lay_out(occupancy.topology, width, self._room, self.zoom)
        if self.cursor not in self.core_layout.places:
            self.cursor = next(iter(self.core_layout.places))
        selecting = self.has_focus or self._singled_out
        self._painter = Painter(
            occupancy,
            self.core_layout,
            self.overlay,
            self._load,
            self.cursor if selecting else None,
            self.tenant if selecting else None,
            washes=not palette_of(self).ansi,
        )
        spare = self._room - len(self.core_layout.rows)
        lettered = self.core_layout.form.zoom in ("numbers", "marks")
        roomy = spare > lettered * len(occupancy.tenants)
        self._roster = roster(occupancy, width, spare) if roomy else []
        lines = len(self._below) + (0 if roomy else max(0, spare))
        self._below = self._footer(self._painter, width, lines, keys=lettered and not roomy)
        self.virtual_size = Size(0, len(self.core_layout.rows) + height - self._room)
        self._show_legend(self._painter, width)
        self.repaint()

    def _footer(self, painter: Painter, width: int, count: int, *, keys: bool) -> list[Line]:
        """What matters most comes first, as there may be room for only one line."""
        occupancy = painter.occupancy
        lines: list[Line] = []
        if painter.layer == "load" and self._load_problem:
            lines.append(muted(self._load_problem))
        if painter.cursor is not None:
            core = occupancy.topology.by_id[painter.cursor]
            lines.append(captions.core_line(occupancy, core, self._load.get(core.id)))
        if painter.lit:
            lines.append(captions.tenant_line(occupancy, painter.lit))
        if conflict := captions.conflicts(occupancy):
            lines.append(conflict)
        if keys and painter.layer == "owners":
            flowed = captions.flowed(captions.tenant_keys(occupancy), width, count - len(lines))
            lines += (list(line) for line in flowed)
        return [*[""] * (count - len(lines)), *lines[:count]]

    def _show_legend(self, painter: Painter, width: int) -> None:
        palette, entries = palette_of(self), captions.legend(painter)
        if len(painter.layout.rows) > self._room:
            entries.insert(0, [muted(f"{'↑' * (self.scroll_y > 0)}{'↓' * self._more_below} more")])
        spans = [span for line in captions.flowed(entries, width, 1) for span in line]
        text = Text.assemble(*((each.text, each.style or "") for each in segments(spans, palette)))
        self._set_border("border_subtitle", Content.from_rich_text(text))

    @property
    def _more_below(self) -> bool:
        rows = len(self.core_layout.rows) if self.core_layout else 0
        return self.scroll_offset.y + self._room < rows

    def _set_border(self, name: str, content: Content) -> None:
        """Setting one repaints the whole widget."""
        shown = getattr(self, f"_shown_{name}", None)
        if shown is None or not content.is_same(shown):
            setattr(self, f"_shown_{name}", content)
            setattr(self, name, content)

    def draw_line(self, y: int, width: int) -> Strip:
        return Strip(segments(fit(self._line(y), width), palette_of(self)))

    def _line(self, y: int) -> Line:
        if not self._painter:
            nothing = "This node reports no cores." if self.occupancy else "No node to show."
            return "" if y else muted(nothing)
        y -= len(self._above)
        if y < 0:
            return self._above[y]
        if y >= self._room:
            return self._below[y - self._room] if y - self._room < len(self._below) else ""
        rows = self._painter.layout.rows
        y += self.scroll_offset.y
        if y < len(rows):
            return list(self._painter.paint(rows[y]))
        return self._roster[y - len(rows)][0] if y - len(rows) < len(self._roster) else ""

    def _reveal_cursor(self) -> None:
        if self.core_layout and self.cursor in self.core_layout.places:
            place = self.core_layout.places[self.cursor]
            margin = min(2, (self._room - place.height) // 2)  # for the heading above a row
            top = max(self.scroll_offset.y, place.bottom + margin - self._room)
            self.scroll_to(y=min(top, place.y - margin), animate=False, force=True, immediate=True)

    # Events

    def on_mount(self) -> None:
        self.set_interval(LOAD_INTERVAL_S, self._ask_load)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())

    def on_resize(self) -> None:
        self.core_layout = None
        self._redraw()
        self._reveal_cursor()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self._redraw()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._redraw()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self.core_layout:
            y = offset.y - len(self._above)
            core_id = self.core_layout.core_at(offset.x, y + self.scroll_offset.y)
            if core_id is not None and 0 <= y < self._room:
                self.select_core(core_id)
            elif 0 <= (line := y - len(self.core_layout.rows)) < len(self._roster):
                self._select_tenant(self._roster[line][1])

    def action_move(self, right: int, down: int) -> None:
        if self.core_layout and self.cursor is not None:
            self.select_core(self.core_layout.step(self.cursor, right, down))

    def action_far(self, index: int) -> None:
        if self.core_layout:
            self.select_core(list(self.core_layout.places)[index])

    def action_zoom(self, steps: int) -> None:
        if self.core_layout:
            self.zoom = ZOOMS[(ZOOMS.index(self.core_layout.form.zoom) + steps) % len(ZOOMS)]
            self.on_resize()

    def action_layer(self) -> None:
        cores = self.occupancy.topology.cores if self.occupancy else ()
        layers: list[Layer] = ["owners", "load", "speed"]
        if self.overlay == "cache" or any(core.l3 is not None for core in cores):
            layers.append("cache")
        self.overlay = layers[(layers.index(self.overlay) + 1) % len(layers)]
        self._load, self._load_problem = {}, ""
        self._ask_load()
        self._redraw()

    def action_next_tenant(self) -> None:
        tenants = self.occupancy.tenants if self.occupancy else []
        start = tenants.index(self.tenant) + 1 if self.tenant else 0
        any(self._select_tenant(tenant) for tenant in (*tenants[start:], *tenants[:start]))

    def action_copy(self) -> None:
        if self.cursor is not None:
            cores = cpuset.show(self.tenant.cores if self.tenant else 1 << self.cursor)
            self.app.copy_to_clipboard(cores)
            uses = f"taskset -c {cores} COMMAND\nAllowedCPUs={cores}"
            self.notify(uses, title=f"Copied {cores}", markup=False)

    def action_open(self) -> None:
        if self.occupancy:
            self.post_message(self.Opened(self.occupancy.node.id))

    # Live load

    def _ask_load(self) -> None:
        wanted = self.overlay == "load" and self.screen.is_current and not self._asking_load
        if wanted and self.occupancy and self.load_source:
            self._asking_load = True
            # Not a worker, which would keep the process alive until a silent node had answered.
            arguments = self.load_source, self.occupancy.node.id
            threading.Thread(target=self._fetch_load, args=arguments, daemon=True).start()

    def _fetch_load(self, source: Callable[[str], Mapping[int, float]], node_id: str) -> None:
        try:
            self.post_message(self._Loaded(node_id, source(node_id)))
        except NomadtuiError as error:
            self.post_message(self._Loaded(node_id, {}, str(error)))

    @on(_Loaded)
    def _take_load(self, message: _Loaded) -> None:
        self._asking_load = False
        if self.occupancy and self.occupancy.node.id == message.node_id and self.overlay == "load":
            self._load, self._load_problem = message.load, message.problem
            self._redraw()
