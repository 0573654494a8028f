"""Which sets of nodes to lose, the likeliest to leave work unplaced first."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import combinations
from random import Random

from embedded_agent.analysis.node_sets import NODE, by_value
from embedded_agent.model.draft import Draft
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.backlog import is_active
from embedded_agent.scheduler.placement.dimensions import RESOURCES, Resource
from embedded_agent.scheduler.world import World

Loss = frozenset[str]  # node IDs, or with `by` the values that the lost nodes share

MOST_COMBINATIONS = 2000  # past this many, a sample stands for the losses of several
_SAMPLE = 300
_RANKED_BY = tuple(RESOURCES[name] for name in ("memory", "cpu", "cores", "devices", "disk"))


def _booked(resource: Resource, usage: Usage) -> int:
    return resource.capacity(usage) - resource.free(usage)


def _capacity(resource: Resource, usage: Usage) -> int:
    return resource.capacity(usage)


def _free(resource: Resource, usage: Usage) -> int:
    return resource.free(usage)


def _largest_allocation(resource: Resource, usage: Usage) -> int:
    return max(map(resource.held, usage.allocations), default=0)


Measure = Callable[[Resource, Usage], int]
# The first node to go has the most to move, and the others have the most room for it.
_RECIPES: tuple[tuple[Measure, Measure], ...] = (
    (_booked, _capacity),
    (_booked, _booked),
    (_largest_allocation, _free),
)


class Losses:
    """The ways to lose so many nodes, or sets of nodes, from one state."""

    def __init__(self, state: ClusterState, at_once: int, by: str) -> None:
        self._state = state
        nodes = [node for node in state.nodes.values() if node.status != "down"]
        sets = {node.id: [node] for node in nodes} if by == NODE else by_value(nodes, by)
        self.members = {name: [node.id for node in each] for name, each in sets.items()}
        self._at_once = min(at_once, len(sets))
        self.total = math.comb(len(sets), self._at_once) if self._at_once else 0
        self._set_of = {node_id: name for name, each in self.members.items() for node_id in each}

    def hardest(self) -> Iterator[Loss]:
        """For all the nodes, and then for each part of them to which some group is confined."""
        if not self.total:
            return
        seen: set[Loss] = set()
        for node_ids in self._parts():
            for first, others in _RECIPES:
                for resource in _RANKED_BY:
                    leader = self._top(1, first, resource, node_ids)
                    if not leader:
                        continue
                    followers = self._top(self._at_once, others, resource, node_ids)
                    loss = frozenset(list(dict.fromkeys(leader + followers))[: self._at_once])
                    if loss not in seen:
                        seen.add(loss)
                        yield loss

    def every(self) -> list[Loss]:
        """All of them, or a sample where there are too many."""
        names = list(self.members)
        if not self.total:
            return []
        if self._at_once == 1 or self.total <= MOST_COMBINATIONS:
            return list(map(frozenset, combinations(names, self._at_once)))
        rng = Random(0)
        return [frozenset(rng.sample(names, self._at_once)) for _ in range(_SAMPLE)]

    def _parts(self) -> Iterator[Collection[str]]:
        yield self._set_of
        yield from self._confines

    @cached_property
    def _confines(self) -> list[tuple[str, ...]]:
        world = World(staging.stage(self._state, Draft()))
        found: dict[frozenset[str], tuple[str, ...]] = {}
        for job in self._state.jobs.values():
            if is_active(job) and not job.on_every_node:
                for group in job.groups:
                    candidates = world.candidates(world.stage.asks(job, group)[0])
                    found[candidates.ids] = candidates.ordered
        return [each for each in found.values() if len(each) < len(self._set_of)]

    def _top(
        self, count: int, measure: Measure, resource: Resource, node_ids: Collection[str]
    ) -> list[str]:
        totals: defaultdict[str, int] = defaultdict(int)
        for node_id in node_ids:
            name = self._set_of.get(node_id)
            if name and (amount := measure(resource, self._state.usage(node_id))):
                totals[name] += amount
        return heapq.nlargest(count, totals, key=totals.__getitem__)
