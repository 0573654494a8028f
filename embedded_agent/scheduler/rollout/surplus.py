"""Which allocations Nomad stops when a service or batch group has more than its count."""

from collections.abc import Collection

from embedded_agent.model.allocation import Allocation
from embedded_agent.scheduler.rollout.headcount import Headcount
from embedded_agent.scheduler.rollout.queue import Queue


def surplus_of(headcount: Headcount) -> int:
    """Nomad leaves out the disconnected, the lost, and those that it reschedules at once."""
    if headcount.missing >= 0:
        return 0
    disconnected = sum(each.status == "unknown" for each in headcount.absent.values())
    overdue = sum(each.id in headcount.overdue for each in headcount.predecessors())
    return max(0, -headcount.missing - disconnected - overdue - len(headcount.lost))


def stop_surplus(queue: Queue, headcount: Headcount, canary_indexes: Collection[int]) -> None:
    """The namesakes of promoted canaries go first, then what migrates, then the highest indexes."""
    if surplus := surplus_of(headcount):
        if not queue.canaries_wanted:
            _stop_namesakes(queue, canary_indexes, surplus)
        _stop_migrating(queue, headcount)
        _stop_highest(queue, headcount)
    while headcount.missing < 0 and headcount.lost:
        lost = headcount.lost.pop()
        queue.world.record("stop", lost.previous, None, lost.reason, certain=True)


def _stop_namesakes(queue: Queue, canary_indexes: Collection[int], surplus: int) -> None:
    old = queue.census.not_of_version(queue.group.name, queue.job.version)
    namesakes = [each for each in old if each.index in canary_indexes]
    # Once the group has placed anything, this stop depends on that placement finding room.
    certain = not queue.placements and len(namesakes) <= surplus
    for each in queue.world.draw(namesakes, surplus):
        queue.world.stop(each, "its canary was promoted", certain)


def _stop_migrating(queue: Queue, headcount: Headcount) -> None:
    del headcount.cut_short[: surplus_of(headcount)]
    highest = sorted(headcount.migrating, key=lambda order: -order.index)
    for order in highest[: surplus_of(headcount)]:
        headcount.migrating.remove(order)
        queue.world.record("stop", order.previous, None, order.reason)


def _stop_highest(queue: Queue, headcount: Headcount) -> None:
    """Where the holder of a highest index cannot be stopped, any other goes in its place."""
    if not (surplus := surplus_of(headcount)):
        return
    world, reason = queue.world, f"the count is now {queue.group.count}"
    indexes = sorted({each.index for each in headcount.holders()}, reverse=True)
    highest = set(indexes[:surplus])
    stoppable = sorted(_stoppable(queue, headcount), key=lambda each: -each.index)
    due = [each for each in stoppable if each.index in highest]
    others = [each for each in stoppable if each.index not in highest]
    certain = not queue.placements and len(due) <= surplus
    for each in world.draw(due, surplus) + world.draw(others, max(0, surplus - len(due))):
        if each.live:
            world.stop(each, reason, certain and each.index in highest)
        else:
            headcount.forget(each)
            world.removed[each.id] = each
    queue.unordered |= len(due) != surplus


def _stoppable(queue: Queue, headcount: Headcount) -> list[Allocation]:
    found = [each for each in queue.live.values() if not each.canary]
    if queue.world.rules.scale_down_stops_failed_allocations:
        ended = (each for each in headcount.holders() if each.status == "failed")
        found += [each for each in ended if each.id not in headcount.overdue]
    return found
