"""The core map of the node that the plan's cursor is on."""

from console.screens.links import CoresLink
from console.screens.node_map import NodeMap, home_node
from console.screens.plan.overlay import overlay
from console.screens.protocol import console_of
from console.session.workspace import Workspace
from embedded_agent.model.draft import ReserveCores
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Action, Plan
from widgets.core_map import CoreMap


class MapPane(NodeMap):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._followed: Node | None = None
        self.pinned = ""  # the ID of a node that the operator chose

    def follow(self, plan: Plan | None, action: Action | None, wave: int) -> None:
        state = plan.state if plan else self._workspace.state
        node = self._followed = self._node_for(plan, action)
        if state.unseen_nodes:
            self.why_no_node = f"No cores: {state.unseen_nodes}"
        if not (node and plan):
            self.show(node, state.allocations_on(node.id) if node else (), rules=state.rules)
            return
        if any(isinstance(each, ReserveCores) for each in self._workspace.draft.changes):
            node = plan.after.nodes.get(node.id, node)
        self.show(node, *overlay(plan, node.id, wave), state.rules)

    def _node_for(self, plan: Plan | None, action: Action | None) -> Node | None:
        """The node that was chosen, or else the action's, or else one on which the job runs."""
        state = plan.state if plan else self._workspace.state
        run = self._workspace.run
        if self.pinned in state.nodes:
            return state.nodes[self.pinned]
        if action:
            return action.node or action.from_node
        running = [each for each in state.allocations_of(run.job.key) if each.live] if run else []
        homes = [each.node_id for each in sorted(running, key=lambda each: each.name)]
        last = self._followed.id if self._followed else ""
        keeps_last = last in homes or not homes or not plan  # so that the map does not jump about
        candidates = [last, *homes] if keeps_last else homes
        for node_id in candidates:
            if node_id in state.nodes:
                return state.nodes[node_id]
        return home_node(state)

    def on_core_map_opened(self, message: CoreMap.Opened) -> None:
        if message.node_id in self._workspace.state.nodes:
            console_of(self).open_page(CoresLink(message.node_id, core_id=message.core_id))
