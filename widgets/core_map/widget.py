"""The core map as a widget: a cursor, a zoom and a layer."""

import re
import threading
from collections.abc import Callable, Iterable, Mapping

from textual import events, on
from textual.binding import Binding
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
from themes.glyphs import ASCII
from themes.look import glyphs_of, palette_of
from widgets.canvas import Canvas
from widgets.core_map import captions
from widgets.core_map.layout import ASCII_BRACE, BRACE, ZOOMS, Layout, Zoom, lay_out
from widgets.core_map.occupancy import Occupancy, Owner, changes_on
from widgets.core_map.page import Margins, Page
from widgets.core_map.tiles import Layer, Painter
from widgets.filtering import passes
from widgets.lines import Line, fit, muted, segments
from widgets.titles import set_titles

LOAD_INTERVAL_S = 1.0


class CoreMap(Canvas, inherit_bindings=False):
    HELP_TITLE = "the core map"
    DEFAULT_CSS = "CoreMap { padding: 0 1; }"
    BINDINGS = [
        Binding("left,h", "move(-1, 0)", "left", id="cores.left", show=False),
        Binding("right,l", "move(1, 0)", "right", id="cores.right", show=False),
        Binding("up,k", "move(0, -1)", "up", id="cores.up", show=False),
        Binding("down,j", "move(0, 1)", "down", id="cores.down", show=False),
        Binding("home,g", "far(0)", "to the first core", id="cores.first", show=False),
        Binding("end,G", "far(-1)", "to the last core", id="cores.last", show=False),
        Binding("z", "zoom(1)", "zoom", id="cores.zoom", tooltip="zoom out, and round again"),
        Binding("Z", "zoom(-1)", "zoom in", id="cores.zoom_in", show=False),
        Binding("b", "layer", "layer", id="cores.layer", tooltip="owners, load, speed or caches"),
        Binding(
            "greater_than_sign",
            "next_owner",
            "alloc",
            id="cores.next",
            show=False,
            tooltip="light the next allocation",
        ),
        Binding(
            "Y",
            "copy",
            "copy cpuset",
            id="cores.copy",
            show=False,
            tooltip="copy the cpuset, for taskset or systemd",
        ),
        Binding("enter", "open", "open", id="cores.open", tooltip="this node's cores in full"),
    ]

    class Opened(Message):
        def __init__(self, node_id: str, core_id: int | None) -> None:
            super().__init__()
            self.node_id, self.core_id = node_id, core_id

    class Selected(Message):
        """The cursor has moved."""

    class _Loaded(Message, bubble=False):
        def __init__(self, node_id: str, load: Mapping[int, float], problem: str = "") -> None:
            super().__init__()
            self.node_id, self.load, self.problem = node_id, load, problem

    def __init__(self, *, classes: str = "", opens: bool = True) -> None:
        """`opens` is whether Enter shows the map in full. It is false where it already is."""
        super().__init__(classes=classes)
        self._opens = opens
        self.styles.scrollbar_size_vertical = 0  # its coming would change the layout
        # Gives each core's load on a node. It may block, and raise NomadtuiError.
        self.load_source: Callable[[str], Mapping[int, float]] | None = None
        self.occupancy: Occupancy | None = None
        self.cursor: int | None = None
        self.overlay: Layer = "owners"
        self.zoom: Zoom | None = None  # None is the roomiest that fits
        self.core_layout: Layout | None = None
        self._load: Mapping[int, float] = {}
        self._load_problem = self._not_found = ""
        self._asking_load = False
        self._singled_out = False  # the selection shows even without the focus
        self._page: Page | None = None
        self._strips: dict[tuple[int, int], Strip] = {}  # of this page, by line and width

    why_no_node = "No node to show."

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
            self.cursor, self._singled_out, self._not_found = None, False, ""
            self._load, self._load_problem = {}, ""
        if not (self.occupancy and old and old.topology == self.occupancy.topology):
            self.core_layout = None
        self._redraw()

    def show_planned(self, state: ClusterState, node_id: str, plan: Plan | None) -> None:
        allocations = state.allocations_on(node_id)
        self.show(state.nodes.get(node_id), allocations, *changes_on(plan, node_id), state.rules)

    @property
    def owner(self) -> Owner | None:
        """The allocation under the cursor."""
        if self.occupancy is None or self.cursor is None:
            return None
        return self.occupancy.owner_on(self.cursor)

    def select_allocation(self, alloc_id: str) -> None:
        if not self.occupancy:
            return
        for owner in self.occupancy.owners:
            if alloc_id in owner.alloc_ids:
                self._singled_out = True
                self._select_owner(owner)

    def find(self, wanted: str) -> None:
        """Select the core of that number, or else the first allocation whose name has the words."""
        wanted, self._not_found = wanted.strip(), ""
        if wanted and self.occupancy and self.occupancy.topology.cores:
            self._singled_out = True
            self._not_found = self._find(wanted, self.occupancy)
        self._redraw()

    def _find(self, wanted: str, occupancy: Occupancy) -> str:
        """Why it is not on the map, or nothing if it is."""
        if number := re.fullmatch(r"(?:cores? *)?([0-9]{1,9})", wanted):
            nearest = occupancy.topology.nearest_core(int(number[1]))
            self.select_core(nearest)
            return (
                ""
                if nearest == int(number[1])
                else f"No core {number[1]}; the nearest is {nearest}"
            )
        if any(self._select_owner(each) for each in occupancy.owners if passes(each.name, wanted)):
            return ""
        if unpinned := [each for each in occupancy.now.allocations if passes(each.name, wanted)]:
            return f"{unpinned[0].name} has no cores of its own"
        return f'No allocation here matches "{wanted}"'

    def _select_owner(self, owner: Owner | None) -> bool:
        if not (owner and self.occupancy):
            return False
        for core_id in cpuset.ids(owner.cores):
            on_map = core_id in self.occupancy.topology.by_id
            if on_map and self.occupancy.owner_on(core_id) is owner:
                self.select_core(core_id)
                return True
        return False

    def select_core(self, core_id: int) -> None:
        self.cursor, self._not_found = core_id, ""
        self._redraw()
        self._reveal_cursor()
        self.post_message(self.Selected())

    # Drawing

    def _redraw(self) -> None:
        occupancy, (width, height) = self.occupancy, self.size
        self._page, self._strips = None, {}
        if occupancy and occupancy.topology.cores and width:
            notice = self._not_found or self._load_problem
            self._page = Page(self._painter(occupancy), width, height, notice)
        self.virtual_size = Size(0, height + self._page.hidden if self._page else 0)
        title = captions.title(occupancy, width - 2) if occupancy else "Cores"
        set_titles(self, title, self._page.legend(self.scroll_offset.y) if self._page else "")
        self.repaint()

    def _lay_out(self, occupancy: Occupancy, zoom: Zoom | None) -> Layout:
        room = Margins.within(self.size.height).room
        brace = ASCII_BRACE if glyphs_of(self) is ASCII else BRACE
        return lay_out(occupancy.topology, self.size.width, room, zoom, brace)

    def _painter(self, occupancy: Occupancy) -> Painter:
        if not self.core_layout:
            self.core_layout = self._lay_out(occupancy, self.zoom)
        if self.cursor not in self.core_layout.places:
            self.cursor = next(iter(self.core_layout.places))
        selecting = self.has_focus or self._singled_out
        return Painter(
            occupancy,
            self.core_layout,
            self.overlay,
            self._load,
            self.cursor if selecting else None,
            self.owner if selecting else None,
            tints=not palette_of(self).ansi,
        )

    def draw_line(self, y: int, width: int) -> Strip:
        if (y, width) not in self._strips:
            self._strips[y, width] = Strip(segments(fit(self._line(y), width), palette_of(self)))
        return self._strips[y, width]

    def _line(self, y: int) -> Line:
        if self._page:
            return self._page.line(y, self.scroll_offset.y)
        nothing = "This node reports no cores." if self.occupancy else self.why_no_node
        return "" if y else muted(nothing)

    def _reveal_cursor(self) -> None:
        if self._page and self.cursor is not None:
            place, room = self._page.painter.layout.places[self.cursor], self._page.room
            margin = max(0, min(2, (room - place.height) // 2))  # for the heading above a row
            top = max(self.scroll_offset.y, place.bottom + margin - room)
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
        if offset is not None and self._page:
            found = self._page.at(offset.x, offset.y, self.scroll_offset.y)
            if isinstance(found, int):
                self.select_core(found)
            else:
                self._select_owner(found)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or self._opens

    def action_move(self, right: int, down: int) -> None:
        if self.core_layout and self.cursor is not None:
            self.select_core(self.core_layout.step(self.cursor, right, down))

    def action_far(self, index: int) -> None:
        if self.core_layout:
            self.select_core(list(self.core_layout.places)[index])

    def action_zoom(self, steps: int) -> None:
        """Back at the zoom that fits, the map follows the window's size again."""
        if self.core_layout and self.occupancy:
            zoom = ZOOMS[(ZOOMS.index(self.core_layout.form.zoom) + steps) % len(ZOOMS)]
            self.zoom = None if zoom == self._lay_out(self.occupancy, None).form.zoom else zoom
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

    def action_next_owner(self) -> None:
        owners = self.occupancy.owners if self.occupancy else []
        start = owners.index(self.owner) + 1 if self.owner else 0
        for owner in (*owners[start:], *owners[:start]):
            if self._select_owner(owner):
                return

    def action_copy(self) -> None:
        if self.cursor is not None:
            cores = cpuset.show(self.owner.cores if self.owner else 1 << self.cursor)
            self.app.copy_to_clipboard(cores)
            uses = f"taskset -c {cores} COMMAND\nAllowedCPUs={cores}"
            self.notify(uses, title=f"Copied {cores}", markup=False)

    def action_open(self) -> None:
        if self.occupancy:
            self.post_message(self.Opened(self.occupancy.node.id, self.cursor))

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
