"""When one run speaks for all of them, whichever nodes Nomad draws and whichever job goes first."""

from embedded_agent.scheduler.placement.census import WHOLE_JOB
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run


def competitors(run: Run) -> list[Queue]:
    return [queue for queue in run.queues if queue.placers]


def are_rivals(first: Queue, second: Queue) -> bool:
    """Whether where one lands can matter to the other."""
    if first is second:
        return False
    shared = any(limit.tally.group is WHOLE_JOB for limit in first.placer.limits)
    return (first.key == second.key and shared) or any(
        not mine.candidates.ids.isdisjoint(theirs.candidates.ids)
        for mine in first.placers.values()
        for theirs in second.placers.values()
    )


def order_cannot_matter(run: Run) -> bool:
    """Like allocations with no rivals: each node holds so many, whichever is filled first."""
    queues = competitors(run)
    return not any(are_rivals(a, b) for a in queues for b in queues) and all(
        _fills_alike(queue) and not run.rollouts[queue.key].rejected for queue in queues
    )


def _fills_alike(queue: Queue) -> bool:
    placer = queue.placer
    if len(queue.placers) > 1 or any(each.choice.eviction for each in queue.placements):
        return False
    if queue.job.on_every_node:
        return not placer.limits_by_property
    if placer.limits_by_property > 1 or placer.volumes.by_index or placer.volumes.contended:
        return False
    replacing = queue.outdated or any(each.order.kind == "replace" for each in queue.placements)
    return not (replacing and _minds_which_cores(placer))


def _minds_which_cores(placer: Placer) -> bool:
    """Then it matters whether one is placed before or after a predecessor's cores are freed."""
    if not placer.demand.cores:
        return False
    nodes = map(placer.world.node, placer.candidates.ordered)
    return placer.demand.needs_one_numa_node or any(
        node.topology.cores_by_speed[1:] for node in nodes
    )
