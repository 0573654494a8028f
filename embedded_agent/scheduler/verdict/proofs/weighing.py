"""Whether the evicted can use up all the room of one of them, by weight and not by number.

Each allocation gets a weight. To leave a node without room takes some least weight of them, in
whichever dimension runs out most easily. If the nodes together take more than there is, one of
them still has room. Any weights would be sound; these are each one's largest share of the room.
"""

from collections.abc import Mapping
from heapq import nlargest

from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.verdict.proofs.room import Load, fastest_core, room_on
from embedded_agent.scheduler.world import Usages


def keeps_room(
    placer: Placer, evictable: Mapping[str, list[Load]], most_cleared: int, usages: Usages
) -> bool:
    """For a group whose features are `room.IN_SLOTS`, and whose load is among the `evictable`.

    Any `most_cleared` of their nodes may be emptied of them, and have no room afterwards.
    """
    own = Load.of(placer, 1)
    nodes = [usages[each] for each in placer.candidates.ordered]
    nodes = [u for u in nodes if not u.node.max_allocs and own.slots_on(u) and placer.fits(u)]
    if not nodes:
        return False
    to_fill = {usage.node.id: _to_fill(own, usage) for usage in nodes}
    totals = {at: sum(each[at] for each in to_fill.values()) for at in to_fill[nodes[0].node.id]}

    fastest = max(nodes, key=fastest_core)
    sizes = {load: load.size_on(fastest) for load in set[Load]().union(*evictable.values())}
    weight = {load: max(size[at] / totals[at] for at in totals) for load, size in sizes.items()}
    # The most of each dimension that a unit of weight can take.
    density = {
        at: max(size[at] / weight[load] for load, size in sizes.items() if weight[load])
        for at in totals
    }
    takes = {n: min(each[at] / density[at] for at in totals) for n, each in to_fill.items()}
    harm = (takes.get(n, 0) + sum(map(weight.__getitem__, on)) for n, on in evictable.items())
    # The one that looks for room is counted too, which is far more than rounding can make up.
    return sum(takes.values()) >= sum(nlargest(most_cleared, harm))


def _to_fill(own: Load, usage: Usage) -> dict[int, int]:
    """For each dimension that it asks for: how much others must take before it no longer fits."""
    pairs = enumerate(zip(room_on(usage), own.size_on(usage), strict=True))
    return {at: free - size + 1 for at, (free, size) in pairs if size}
