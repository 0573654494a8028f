"""One node's cores in full, its hardware beside them, and what reserving cores would do."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from console.screens.frame import Frame
from console.screens.node_map import NodeMap, home_node
from console.screens.plan.pickers import pick_node
from embedded_agent.fingerprint.snippet import client_block, reservation
from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.draft import ReserveCores
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Action, Plan
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.core_map.facts import hardware_facts
from widgets.core_map.occupancy import changes_on
from widgets.core_map.tiles import STATE_WORDS
from widgets.lines import Line, Span, muted
from widgets.plan.lines import cores_of, nodes_of, problem_lines
from widgets.plan.verdict import badge
from widgets.rows import TextRows
from widgets.titles import set_titles

# A small terminal has room for the numbers of so many cores only with no panes beside them.
LARGE, WIDE, TALL = 128, 130, 36


def _move(action: Action) -> Line:
    mark = Span(f"{getattr(UNICODE, action.kind)} {action.kind} ", action.kind)
    return [mark, f"{action.allocation.name}  ", muted(f"{nodes_of(action)} {cores_of(action)}")]


class _Facts(TextRows):
    """The hardware pane. Its distance matrix depends on its width."""

    def __init__(self, core_map: NodeMap) -> None:
        super().__init__(classes="pane facts")
        self._map = core_map

    def follow_map(self) -> None:
        occupancy, cursor = self._map.occupancy, self._map.cursor
        core = occupancy.topology.by_id.get(cursor) if occupancy and cursor is not None else None
        width, here = self.size.width - 1, core.numa_node if core else None
        self.show(hardware_facts(occupancy, width, here) if occupancy else [])

    def on_resize(self) -> None:
        self.follow_map()


COPY_CONFIG = Binding("ctrl+y", "copy_block", "copy config", id="cores.copy_config",
                      tooltip="copy the client block that makes the reservation real")  # fmt: skip


class CoresScreen(Frame):
    DEFAULT_CSS = """
    CoresScreen #body { layout: vertical; }
    CoresScreen CoreMap { width: 1fr; height: 1fr; }
    CoresScreen #side { layout: horizontal; height: 7; }
    CoresScreen.-tall #side { height: 12; }
    CoresScreen TextRows { width: 1fr; height: 1fr; padding: 0 0 0 1; }
    CoresScreen .block { width: 34; }
    CoresScreen .displaced, CoresScreen .block, CoresScreen.-reserving .facts { display: none; }
    CoresScreen.-reserving .displaced, CoresScreen.-reserving .block { display: block; }
    CoresScreen.-map-only #side { display: none; }

    CoresScreen.-wide #body { layout: horizontal; }
    CoresScreen.-wide #side { layout: vertical; width: 54; height: 1fr; }
    CoresScreen.-wide .facts { display: block; }
    CoresScreen.-wide .block { width: 1fr; height: auto; }
    """
    BINDINGS = [
        Binding("exclamation_mark", "app.go('pinning')", "problems", id="cores.problems",
                tooltip="the fleet's badly pinned tasks, and their remedies"),
        Binding("space", "reserve(False)", "reserve", id="cores.reserve",
                tooltip="suppose this core reserved, or released"),
        Binding("asterisk", "reserve(True)", "reserve with siblings", id="cores.reserve_physical",
                show=False, tooltip="the same for all the threads of its physical core"),
        COPY_CONFIG,
        Binding("n", "node", "node", id="cores.node", tooltip="choose another node"),
        Binding("i", "toggle_side", "details", id="cores.details",
                tooltip="hide or show the panes beside the map"),
    ]  # fmt: skip
    AUTO_FOCUS = "CoreMap"

    def __init__(self, node_id: str = "", alloc_id: str = "", core_id: int | None = None) -> None:
        """With no `node_id`, it shows this host, or else the first node."""
        super().__init__()
        self._node_id, self._to_light, self._to_select = node_id, alloc_id, core_id
        self._map = NodeMap(opens=False)
        self._facts = _Facts(self._map)
        self._displaced = TextRows(classes="pane displaced")
        self._block = TextRows(classes="pane block")

    def compose_body(self) -> ComposeResult:
        home = home_node(self.workspace.state)
        self._turn_to(self._node_id or (home.id if home else ""))
        set_titles(self._facts, "Hardware")
        set_titles(
            self._block, "Client config", muted(f"{self.console_app.key_of(COPY_CONFIG)} copies")
        )
        side = Container(self._displaced, self._block, self._facts, id="side")
        yield Container(self._map, side, id="body")

    def _turn_to(self, node_id: str) -> None:
        self._node_id = node_id
        node = self._node
        self.crumb = f"{node.name} cores" if node else "cores"
        is_large = node is not None and len(hardware_of(node).topology.cores) >= LARGE
        self.set_class(
            is_large and self.app.size.height < TALL and self.app.size.width < WIDE, "-map-only"
        )

    @property
    def _node(self) -> Node | None:
        return self.workspace.state.nodes.get(self._node_id)

    @property
    def _staged(self) -> ReserveCores | None:
        supposed = (each for each in self.workspace.draft.changes if isinstance(each, ReserveCores))
        return next((each for each in supposed if each.node_id == self._node_id), None)

    def state_changed(self) -> None:
        self.plan_changed()

    def plan_changed(self) -> None:
        workspace, staged = self.workspace, self._staged
        plan = None if workspace.planning else workspace.plan
        state = plan.state if plan and self._node_id in plan.state.nodes else workspace.state
        node = state.nodes.get(self._node_id)
        if plan and staged:
            node = plan.after.nodes.get(self._node_id, node)
        # The map waits for a plan that is on its way, or it would flicker at every key.
        if not (workspace.planning and self._map.occupancy):
            held = state.allocations_on(self._node_id)
            self._map.show(node, held, *changes_on(plan, self._node_id), state.rules)
        if self._to_light:
            self._map.select_allocation(self._to_light)
        if self._to_select is not None:
            self._map.select_core(self._to_select)
        self._to_light, self._to_select = "", None
        if staged and not self.has_class("-reserving"):
            self.remove_class("-map-only")
        self.set_class(staged is not None, "-reserving")
        if staged:
            set_titles(self._displaced, f"With {cpuset.named(staged.cores)} reserved")
            self._displaced.show(self._consequences(plan, staged.cores))
            self._block.show(list(self._client_block().splitlines()))
        self._facts.follow_map()
        self.refresh_bindings()

    def _consequences(self, plan: Plan | None, reserved: CoreSet) -> list[Line]:
        """The verdict is that of the whole draft, which may hold other changes too."""
        if not plan:
            return [] if self.workspace.planning else [Span(self.workspace.plan_error, "error")]
        moves = [
            action
            for action in plan.actions
            if action.old and action.old.node_id == self._node_id and action.old.cores & reserved
        ]
        evictions = [each for each in plan.actions if each.kind == "evict" and each not in moves]
        count = plural(len(moves), "allocation") if moves else "nobody"
        lines: list[Line] = [[badge(plan), f" {count} displaced"], *map(_move, moves)]
        lines += [*problem_lines(plan), *map(_move, evictions)]
        if others := len(plan.actions) - len(moves) - len(evictions):
            lines.append(muted(f"The draft's plan has {plural(others, 'more action')}."))
        return lines

    def on_core_map_selected(self) -> None:
        self._facts.follow_map()

    def _client_block(self) -> str:
        node, staged = self._node, self._staged
        return client_block(reservation(node.topology, staged.cores)) if node and staged else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "copy_block" or self._staged is not None

    def action_reserve(self, with_siblings: bool) -> None:
        node, cursor = self._node, self._map.cursor
        core = hardware_of(node).topology.by_id.get(cursor) if node and cursor is not None else None
        if not (node and core):
            return
        now = cpuset.of(each.id for each in node.topology.cores if each.state == "reserved")
        if core.state not in ("usable", "reserved"):
            self.console_app.tell(
                f"Core {core.id} is {STATE_WORDS[core.state]}, so no job gets it."
            )
            return
        chosen: CoreSet = 1 << core.id | cpuset.of(core.siblings if with_siblings else ())
        chosen &= node.topology.usable | now
        before = self._staged.cores if self._staged else now
        change = ReserveCores(
            node.id, before & ~chosen if before >> core.id & 1 else before | chosen
        )
        if change.cores == now:
            self.workspace.unstage(change)
        else:
            self.workspace.stage(change)
        self.remove_class("-map-only")
        self.plan_changed()

    def action_node(self) -> None:
        def chosen(node_id: str) -> None:
            self._turn_to(node_id)
            self.show_header()
            self.plan_changed()

        pick_node(self.console_app, chosen)

    def action_copy_block(self) -> None:
        self.console_app.copy(self._client_block() + "\n")

    def action_toggle_side(self) -> None:
        self.toggle_class("-map-only")
        self._map.focus()
