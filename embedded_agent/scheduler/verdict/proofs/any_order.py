"""The proof that the order cannot matter, whichever nodes Nomad draws and whichever job goes first.

A group's allocations are alike. If it has no rivals, each node holds a fixed number of them,
whichever node is filled first.
"""

from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.proofs.features import AMOUNTS, features, named
from embedded_agent.scheduler.verdict.proofs.rivals import are_rivals, competitors

_NODE_BY_NODE = (
    AMOUNTS
    | named("cores", "one NUMA node", "ports", "static port", "devices")
    | named("distinct_hosts", "claimed volume")
)
COVERED = _NODE_BY_NODE | named("distinct_property", "older version")
# A system job's allocations each have their own node, so none can take another's volume or cores.
COVERED_ON_EVERY_NODE = _NODE_BY_NODE | named(
    "per_alloc volume", "contended volume", "replacement of unlike cores"
)


def order_cannot_matter(run: Run) -> bool:
    queues = competitors(run)
    if any(are_rivals(first, second) for first in queues for second in queues):
        return False
    return all(_is_covered(queue) and not run.rollouts[queue.key].rejected for queue in queues)


def _is_covered(queue: Queue) -> bool:
    return features(queue) <= (COVERED_ON_EVERY_NODE if queue.job.on_every_node else COVERED)
