"""When a deployment's canaries are promoted. The groups that are named go together."""

from collections.abc import Collection

from msgspec import structs

from embedded_agent.scheduler.rollout.queue import Queue


def can_promote(queues: Collection[Queue]) -> bool:
    waiting = [queue for queue in queues if queue.canaries_wanted]
    ready = (not queue.halted and len(queue.canaries) >= queue.canaries_wanted for queue in waiting)
    return bool(waiting) and all(ready)


def promotes_itself(queues: Collection[Queue]) -> bool:
    waiting = [queue for queue in queues if queue.canaries_wanted]
    return all(each.update.auto_promote and not misses_auto_promote(each) for each in waiting)


def misses_auto_promote(queue: Queue) -> bool:
    """Nomad waits for exactly as many healthy canaries as it wants, and counts ended ones too."""
    has_quirk = queue.world.rules.quirks and not queue.job.on_every_node
    return has_quirk and queue.update.auto_promote and queue.ended_canaries > 0


def promote(queues: Collection[Queue]) -> None:
    for queue in queues:
        queue.canaries_wanted = 0
        for each in queue.canaries:
            queue.world.release(each)
            queue.world.hold(structs.replace(each, canary=False))
