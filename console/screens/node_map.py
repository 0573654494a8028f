"""The core map as the console's screens use it: with live load, and `/` to find a core."""

from textual.binding import Binding

from console.screens.protocol import console_of
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from widgets.core_map import CoreMap


class NodeMap(CoreMap):
    BINDINGS = [
        Binding("slash", "find", "find", id="cores.find",
                tooltip="jump to a core by its number, or to an allocation by its name"),
    ]  # fmt: skip

    def __init__(self, *, opens: bool = True) -> None:
        super().__init__(classes="pane", opens=opens)
        self.load_source = lambda node_id: console_of(self).workspace.cluster.core_load(node_id)

    def action_find(self) -> None:
        console_of(self).filter("", self.find, "a core's number, or an allocation's name")


def home_node(state: ClusterState) -> Node | None:
    """The one to show when nothing else decides: this host, if it is a node."""
    own = (node for node in state.nodes.values() if node.scanned and node.status != "down")
    return next(own, None) or next(iter(state.nodes.values()), None)
