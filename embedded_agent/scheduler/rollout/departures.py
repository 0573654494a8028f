"""What becomes of the place of a service or batch allocation that has to leave its node."""

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Reschedule
from embedded_agent.scheduler.rollout.headcount import Headcount
from embedded_agent.scheduler.rollout.history import DRAINED_BATCH
from embedded_agent.scheduler.rollout.queue import Cause, Order, Queue


def depart(
    queue: Queue, headcount: Headcount, allocation: Allocation, cause: Cause, reason: str
) -> None:
    world = queue.world
    if allocation.canary:
        queue.ended_canaries += allocation.job_version == queue.job.version
        if cause != "eviction":
            world.record("stop", allocation, None, reason, certain=cause == "loss")
    elif cause == "eviction":
        headcount.why_vacant[allocation.index] = reason
    elif queue.progress and allocation.id in queue.progress.canary_ids:
        # A promoted canary does not migrate while its deployment lasts: it leaves a vacancy.
        world.record("stop", allocation, None, reason, certain=cause == "loss")
        headcount.why_vacant[allocation.index] = reason
    elif why := _why_not_replaced(queue, cause):
        world.record("stop", allocation, None, reason, certain=cause == "loss")
        queue.given_up = why
        if cause == "loss" or (cause == "drain" and world.rules.drained_batch_work_keeps_its_place):
            headcount.absent[allocation.id] = allocation
        else:
            headcount.cut_short.append(allocation)
    else:
        orders = headcount.lost if cause == "loss" else headcount.migrating
        orders.append(Order(allocation.index, reason, "migrate", allocation))
        if (progress := queue.progress) and progress.promoted and not progress.canary_ids:
            queue.may_rename = True  # it may be such a canary, for all that an older snapshot says


def _why_not_replaced(queue: Queue, cause: Cause) -> str:
    rules, group = queue.world.rules, queue.group
    if queue.job.type == "batch" and rules.quirks and rules.leaves_stopped_batch_work_unreplaced:
        policy = group.reschedule or Reschedule()
        if cause == "drain":
            return DRAINED_BATCH
        if cause == "request" and not (policy.attempts or policy.unlimited):
            return "its reschedule block allows no attempts"
    if cause == "loss" and group.disconnect and not group.disconnect.replace:
        return "its disconnect block says not to replace it"
    return ""


def stop_the_unplaced(queue: Queue, headcount: Headcount) -> None:
    """What had to leave its node is stopped in any case, and leaves a vacancy."""
    for order in (*headcount.lost, *headcount.migrating):
        if queue.blocked:
            reason = f"{order.reason}, and it has nowhere to go"
        else:
            reason = f"{order.reason}, and it is not replaced"
            queue.given_up = "one evaluation places at most the count, and canaries come first"
        queue.world.record("stop", order.previous, None, reason)
        headcount.why_vacant[order.index] = "waited for room"
    headcount.lost.clear()
    headcount.migrating.clear()
    headcount.cut_short.clear()
