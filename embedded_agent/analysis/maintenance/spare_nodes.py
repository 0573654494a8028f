"""The nodes that the cluster could do without."""

from collections.abc import Collection

from embedded_agent.analysis.maintenance.drain_search import Batch, drainable
from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.trials import Trials
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import ShouldStop


def spare_nodes(
    state: ClusterState,
    nodes: Collection[Node],
    known: Batch,
    should_stop: ShouldStop | None = None,
) -> Batch:
    """A set of the nodes that could all go for good. It is no smaller than one `known` to."""
    emptiest_first = sorted(nodes, key=lambda n: (state.usage(n.id).fullness, by_name(n)))
    found = drainable(Trials(state, should_stop), emptiest_first, more_than=len(known.nodes))
    return found[0] if found else known
