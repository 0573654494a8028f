"""The nodes that the cluster could do without."""

from collections.abc import Collection

from embedded_agent.analysis.maintenance.drain_search import Batch, drainable
from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.trials import Trials
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import ShouldStop

_GAIN_WORTH_A_PROOF = 1 / 16  # over a set that is proved already; a large one takes seconds


def spare_nodes(
    state: ClusterState,
    nodes: Collection[Node],
    known: Batch,
    should_stop: ShouldStop | None = None,
) -> Batch:
    """A set of the nodes that could all go for good. It is no smaller than one `known` to."""
    emptiest_first = sorted(nodes, key=lambda n: (state.usage(n.id).fullness, by_name(n)))
    more_than = int(len(known.nodes) * (1 + _GAIN_WORTH_A_PROOF))
    found = drainable(Trials(state, should_stop), emptiest_first, more_than=more_than)
    return found[0] if found else known
