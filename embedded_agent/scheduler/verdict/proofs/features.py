"""The features that a group uses in a run.

Each proof names the features that it covers, and says nothing of a group that uses any other. A
new feature, or a new resource dimension, is therefore settled by simulated runs and is never
certain, until somebody shows that a proof holds for it and adds it there.
"""

from collections.abc import Iterator
from typing import Literal

from embedded_agent.scheduler.placement.dimensions import Dimension
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.verdict.proofs.known_fields import unknown_fields

Feature = Literal[
    Dimension,
    "static port",
    "one NUMA node",
    "distinct_hosts",
    "distinct_property",
    "several distinct_property",
    "claimed volume",  # by itself, a write claim rules out every node or none
    "per_alloc volume",
    "contended volume",  # where one allocation lands can rule a node out for another
    "unknown field",
    # What happens to the group, rather than what it asks for:
    "eviction",
    "older version",  # what moves while canaries wait keeps an older version of the job
    "several versions",
    "replacement of unlike cores",
]
Features = frozenset[Feature]


def named(*names: Feature) -> Features:
    return frozenset(names)


# Constraints, affinities, spreads and most volumes need no name: they only narrow or rank the
# nodes, and no proof assumes which node is chosen.
AMOUNTS = named("cpu", "memory", "disk", "bandwidth", "allocations")


def features(queue: Queue) -> Features:
    used: set[Feature] = set()
    for placer in {queue.placer, *queue.placers.values()}:
        used.update(asked_for(placer))
    if any(each.choice.eviction for each in queue.placements):
        used.add("eviction")
    if queue.placers.keys() - {queue.job.version}:
        used.add("older version")
    if len(queue.placers) > 1:
        used.add("several versions")
    if queue.placer.demand.cores and _replaces_unlike_cores(queue):
        used.add("replacement of unlike cores")
    return frozenset(used)


def asked_for(placer: Placer) -> Iterator[Feature]:
    demand = placer.demand
    yield from demand.measures
    if any(port.value for port in demand.ports):
        yield "static port"
    if demand.needs_one_numa_node:
        yield "one NUMA node"
    if len(placer.limits) > placer.limits_by_property:
        yield "distinct_hosts"
    if placer.limits_by_property:
        yield "distinct_property"
    if placer.limits_by_property > 1:
        yield "several distinct_property"
    if placer.volumes.may_bar:
        yield "claimed volume"
    if placer.volumes.by_index:
        yield "per_alloc volume"
    if placer.volumes.contended:
        yield "contended volume"
    if unknown_fields(placer.world.state, placer.job):
        yield "unknown field"


def _replaces_unlike_cores(queue: Queue) -> bool:
    """Whether it matters if an allocation is placed before its predecessor's cores are freed."""
    if not (queue.outdated or any(each.order.kind == "replace" for each in queue.placements)):
        return False
    if not (queue.placements or queue.unordered):
        return False  # every run tries the same one first, and finds no room for it
    placer = queue.placer
    nodes = map(placer.world.node, placer.candidates.ordered)
    return placer.demand.needs_one_numa_node or any(
        len(node.topology.cores_by_speed) > 1 for node in nodes
    )
