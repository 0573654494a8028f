"""The fleet map, from which a node's cores are opened."""

from textual.app import ComposeResult
from textual.binding import Binding

from console.screens.frame import Frame
from console.screens.links import CoresLink
from console.screens.node_map import NodeMap
from embedded_agent.model.plan import Plan
from widgets.core_map import CoreMap
from widgets.fleet_map import FleetMap


class FleetView(Frame):
    DEFAULT_CSS = """
    FleetView FleetMap { height: 1fr; }
    FleetView CoreMap { height: 45%; display: none; }
    FleetView.-tall CoreMap { display: block; }
    """
    BINDINGS = [Binding("slash", "filter", "filter", id="fleet.filter")]
    AUTO_FOCUS = "FleetMap"

    crumb = "Fleet"

    def __init__(self) -> None:
        super().__init__()
        self._map = FleetMap(classes="pane")
        self._cores = NodeMap()

    def compose_body(self) -> ComposeResult:
        yield self._map
        yield self._cores

    def state_changed(self) -> None:
        self.plan_changed()

    @property
    def _plan(self) -> Plan | None:
        return None if self.workspace.planning else self.workspace.plan

    def plan_changed(self) -> None:
        self._map.show(self.workspace.state, self._plan)
        self.on_fleet_map_selected()

    def on_fleet_map_selected(self) -> None:
        state = self._plan.state if self._plan else self.workspace.state
        self._cores.show_planned(state, self._map.cursor, self._plan)

    def on_fleet_map_opened(self, message: FleetMap.Opened) -> None:
        self.console_app.open_page(CoresLink(message.node_id))

    def on_core_map_opened(self, message: CoreMap.Opened) -> None:
        self.console_app.open_page(CoresLink(message.node_id, core_id=message.core_id))

    def action_filter(self) -> None:
        self.console_app.filter(self._map.wanted, self._map.narrow_to)

    def action_back(self) -> None:
        if self._map.wanted:
            self._map.narrow_to("")
        else:
            super().action_back()
