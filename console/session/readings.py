"""The console's own readings of tasks' usage, for a cluster with no Prometheus."""

import statistics
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from console.clusters.protocol import Cluster
from console.clusters.records import Use
from embedded_agent.analysis.rightsizing.history import (
    Curve,
    Histories,
    History,
    TaskKey,
    percentile,
)
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job

INTERVAL_S = 5
RETRY_S = 60  # for an allocation that gave no reading
# Each is a request that a server passes on to a node.
MOST_OF_A_GROUP, MOST_AT_ONCE = 8, 32
MOST_KEPT = 2000  # readings of a task
STEPS = 112


class _Reading(NamedTuple):
    time_s: float
    allocation_id: str
    use: Use


class Readings:
    def __init__(self, cluster: Cluster, rule: Rule) -> None:
        self._cluster, self._rule = cluster, rule
        self._kept: dict[TaskKey, deque[_Reading]] = defaultdict(lambda: deque(maxlen=MOST_KEPT))
        self._due_s: dict[str, float] = {}  # by allocation
        self._histories: dict[TaskKey, History] = {}

    def take(self, jobs: Sequence[Job]) -> Histories:
        """Asks the allocations that have waited longest, and gives all that is known."""
        now = time.monotonic()
        due = [each for each in self._allocations(jobs) if self._due_s.get(each.id, 0) <= now]
        due.sort(key=lambda each: self._due_s.get(each.id, 0))
        changed = set()
        for allocation in due[:MOST_AT_ONCE]:
            usage = {}
            with suppress(NomadtuiError):  # its node is out of reach; the others still count
                usage = self._cluster.operations().usage(allocation)
            self._due_s[allocation.id] = now + (INTERVAL_S / 2 if usage else RETRY_S)
            for task, use in usage.items():
                key = TaskKey(allocation.job, allocation.group, task)
                self._kept[key].append(_Reading(now, allocation.id, use))
                changed.add(key)
        self._histories |= {key: _history(self._kept[key], self._rule) for key in changed}
        return dict(self._histories)

    def _allocations(self, jobs: Sequence[Job]) -> Iterator[Allocation]:
        for job in jobs:
            groups = defaultdict[str, list[Allocation]](list)
            for each in self._cluster.state.allocations_of(job.key):
                if each.live and each.status == "running":
                    groups[each.group].append(each)
            for own in groups.values():
                yield from sorted(own, key=lambda each: each.name)[:MOST_OF_A_GROUP]


def _history(readings: deque[_Reading], rule: Rule) -> History:
    first_s, last_s = readings[0].time_s, readings[-1].time_s
    step_s = max(INTERVAL_S, (last_s - first_s) / (STEPS - 1))
    steps: list[list[Use]] = [[] for _ in range(round((last_s - first_s) / step_s) + 1)]
    by_allocation = defaultdict[str, list[float]](list)
    for time_s, allocation_id, use in readings:
        steps[round((time_s - first_s) / step_s)].append(use)
        by_allocation[allocation_id].append(use.cpu_mhz)
    cpu = (statistics.fmean(use.cpu_mhz for use in uses) if uses else None for uses in steps)
    memory = (max((use.memory_mb for use in uses), default=None) for uses in steps)
    return History(
        Curve(tuple(cpu), step_s),
        Curve(tuple(memory), step_s),
        max(percentile(each, rule.cpu_percentile) for each in by_allocation.values()),
        len(readings),
    )
