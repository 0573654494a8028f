"""Which sets of nodes to lose, the likeliest to leave work unplaced first."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property
from itertools import combinations
from random import Random

from embedded_agent.analysis.node_sets import NODE, by_value
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Draft
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.backlog import is_active
from embedded_agent.scheduler.placement.census import one_per_host
from embedded_agent.scheduler.placement.dimensions import RESOURCES, Resource
from embedded_agent.scheduler.placement.feasibility import Candidates
from embedded_agent.scheduler.rollout.property_counts import has_distinct_property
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
        self._state, self._by = state, by
        nodes = [node for node in state.nodes.values() if node.status != "down"]
        sets = {node.id: [node] for node in nodes} if by == NODE else by_value(nodes, by)
        self.members = {name: [node.id for node in each] for name, each in sets.items()}
        self._at_once = min(at_once, len(sets))
        self.total = math.comb(len(sets), self._at_once) if self._at_once else 0
        self._set_of = {node_id: name for name, each in self.members.items() for node_id in each}

    def hardest(self) -> Iterator[Loss]:
        """The hardest losses among all nodes, then among each part to which a group is confined."""
        if not self.total:
            return
        seen: set[Loss] = set()
        for node_ids in self._parts():
            for first, others in _RECIPES:
                for resource in _RANKED_BY:
                    ranked = self._top(1, first, resource, node_ids)
                    if not ranked:
                        continue
                    if self._at_once > 1:
                        ranked += self._top(self._at_once, others, resource, node_ids)
                    loss = frozenset(list(dict.fromkeys(ranked))[: self._at_once])
                    if loss not in seen:
                        seen.add(loss)
                        yield loss

    @property
    def are_few(self) -> bool:
        """Whether `every` leaves none out."""
        return self._at_once == 1 or self.total <= MOST_COMBINATIONS

    def every(self) -> list[Loss]:
        """Every loss, or a sample where there are too many.

        One loss stands for those just like it.
        """
        names = list(self.members)
        if not self.total:
            return []
        if self._at_once == 1 and self._by == NODE:
            names = list({self._likeness(each): each for each in reversed(names)}.values())[::-1]
        if self.are_few:
            return list(map(frozenset, combinations(names, self._at_once)))
        rng = Random(0)
        return list(
            dict.fromkeys(frozenset(rng.sample(names, self._at_once)) for _ in range(_SAMPLE))
        )

    def _likeness(self, node_id: str) -> Hashable:
        """Two nodes have the same if their loss takes the same room, and moves the same work."""
        usage = self._state.usage(node_id)
        room = tuple([each.free(usage) for each in RESOURCES.values()])
        open_to = tuple([node_id in each.ids for each in self._confines])
        work = Counter(map(self._work, usage.allocations))
        return room, usage.node.accepts_work, open_to, frozenset(work.items())

    def _work(self, allocation: Allocation) -> Hashable:
        job = self._state.job_of(allocation)
        group = job and job.group(allocation.group)
        if not (job and group and allocation.live) or group.volumes or has_distinct_property(job):
            return allocation.id
        held = tuple([each.held(allocation) for each in RESOURCES.values()])
        feasibility, request = self._world.stage.asks(job, group)
        deployment = self._state.deployments.get(job.key)
        is_particular = one_per_host(job, group) or (deployment and not deployment.has_ended)
        whose = (job.key, job.version, group.name) if is_particular else (job.type, job.priority)
        return whose, held, feasibility.key, request.ports, request.needs_one_numa_node

    def _parts(self) -> Iterator[Collection[str]]:
        yield self._set_of
        yield from (each.ordered for each in self._confines)

    @cached_property
    def _world(self) -> World:
        return World(staging.stage(self._state, Draft()))

    @cached_property
    def _confines(self) -> list[Candidates]:
        """Each set of nodes to which some group is confined."""
        world, found = self._world, dict[frozenset[str], Candidates]()
        for job in self._state.jobs.values():
            if is_active(job) and not job.on_every_node:
                for group in job.groups:
                    candidates = world.candidates(world.stage.asks(job, group)[0])
                    found[candidates.ids] = candidates
        return [each for each in found.values() if len(each.ids) < len(self._set_of)]

    def _top(
        self, count: int, measure: Measure, resource: Resource, node_ids: Collection[str]
    ) -> list[str]:
        totals: defaultdict[str, int] = defaultdict(int)
        for node_id in node_ids:
            name = self._set_of.get(node_id)
            if name and (amount := measure(resource, self._state.usage(node_id))):
                totals[name] += amount
        return heapq.nlargest(count, totals, key=totals.__getitem__)
