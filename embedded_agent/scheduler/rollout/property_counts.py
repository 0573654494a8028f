"""How Nomad's count for `distinct_property` strays while one plan both stops and places."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.node import Node
from embedded_agent.scheduler.placement.census import WHOLE_JOB, Tally
from embedded_agent.scheduler.placement.placer import Placer


def has_distinct_property(job: Job) -> bool:
    constraints = [*job.constraints, *(each for group in job.groups for each in group.constraints)]
    return any(each.operator == "distinct_property" for each in constraints)


class PlanSoFar:
    """What one attempt of an evaluation has stopped, and has placed or updated in place."""

    def __init__(self, stopped: list[Allocation], proposed: list[Allocation]) -> None:
        self.stopped, self.proposed = stopped, proposed

    def add(self, replaced: Allocation | None, placed: Allocation) -> None:
        if replaced:
            self.stopped.append(replaced)
        self.proposed.append(placed)

    @contextmanager
    def miscounting(self, placer: Placer, replaced: Allocation | None) -> Iterator[None]:
        """Apply Nomad's miscounts while one node is chosen.

        `replaced` is stopped for that choice.
        """
        stopped = [*self.stopped, replaced] if replaced else self.stopped
        tallies = {limit.tally for limit in placer.limits if not limit.tally.by_host}
        errors = [
            (tally, *each) for tally in tallies for each in self._errors(placer, tally, stopped)
        ]
        for tally, node, error in errors:
            tally.add(node, error)
        yield
        for tally, node, error in errors:
            tally.add(node, -error)

    def _errors(
        self, placer: Placer, tally: Tally, allocations: list[Allocation]
    ) -> Iterator[tuple[Node, int]]:
        """For each value, one of its nodes and how many too many Nomad counts there.

        It takes a stopped allocation off even if that had failed, and so was never counted. And
        where a plan places on a value from which it stops several, it takes one too few off.
        """

        def counted(allocations: list[Allocation]) -> list[tuple[Allocation, Node]]:
            own = (each for each in allocations if tally.group in (WHOLE_JOB, each.group))
            known = (each for each in own if each.node_id in placer.world.state.nodes or each.live)
            return [(each, placer.world.node(each.node_id)) for each in known]

        stopped = counted(allocations)
        if not stopped:
            return
        stops = Counter(tally.value_of(node) for _, node in stopped)
        failures = Counter(tally.value_of(node) for each, node in stopped if not each.live)
        proposed = {tally.value_of(node) for _, node in counted(self.proposed)}
        for value, node in {tally.value_of(node): node for _, node in stopped}.items():
            error = int(stops[value] > 1 and value in proposed) - failures[value]
            yield node, max(error, -tally.counts.get(value, 0))
