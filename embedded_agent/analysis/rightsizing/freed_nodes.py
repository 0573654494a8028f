"""How many nodes a plan frees."""

from embedded_agent.analysis.maintenance.drain_search import Batch
from embedded_agent.analysis.maintenance.spare_nodes import spare_nodes
from embedded_agent.analysis.rightsizing.survey import SpareNodes
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import ShouldStop


def spare_around(plan: Plan, should_stop: ShouldStop | None = None) -> SpareNodes | None:
    """The nodes that could go for good, before the plan and after it. None unless it fits."""
    if plan.verdict != "fits" or not plan.actions:
        return None

    def spare(state: ClusterState) -> tuple[Node, ...]:
        nodes = [node for node in state.nodes.values() if node.accepts_work]
        return spare_nodes(state, nodes, Batch(), should_stop, quick=True).nodes

    return SpareNodes(spare(plan.state), spare(plan.after))
