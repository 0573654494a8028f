"""The fleet map, from which a node's cores are opened."""

from textual.app import ComposeResult
from textual.binding import Binding

from console.screens.cores import CoresScreen
from console.screens.frame import Frame
from widgets.fleet_map import FleetMap


class FleetView(Frame):
    DEFAULT_CSS = "FleetView FleetMap { height: 1fr; }"
    BINDINGS = [Binding("slash", "filter", "filter", id="fleet.filter")]
    AUTO_FOCUS = "FleetMap"

    crumb = "Fleet"

    def __init__(self) -> None:
        super().__init__()
        self._map = FleetMap(classes="pane")

    def compose_body(self) -> ComposeResult:
        yield self._map

    def state_changed(self) -> None:
        self.plan_changed()

    def plan_changed(self) -> None:
        workspace = self.workspace
        self._map.show(workspace.state, None if workspace.planning else workspace.plan)

    def on_fleet_map_opened(self, message: FleetMap.Opened) -> None:
        self.app.push_screen(CoresScreen(message.node_id))

    def action_filter(self) -> None:
        self.console_app.filter(self._map.wanted, self._map.narrow_to)

    def action_back(self) -> None:
        if self._map.wanted:
            self._map.narrow_to("")
        else:
            super().action_back()
