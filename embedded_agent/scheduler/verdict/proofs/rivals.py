"""Which groups compete for room in a run."""

from embedded_agent.scheduler.placement.census import WHOLE_JOB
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
