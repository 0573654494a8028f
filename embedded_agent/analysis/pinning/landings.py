"""The nodes on which some moves could end with bad cores.

A plan is one run, and Nomad picks nodes at random. So every node that has room is asked.
"""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from embedded_agent.analysis.pinning.sites import Arriving, Leaving, Shape, Site
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Action
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.census import one_per_host
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.world import World

GroupKey = tuple[JobKey, str]


class Move(NamedTuple):
    group: GroupKey
    old: Allocation | None
    gets_cores: bool  # it has a new allocation, and that is pinned

    @classmethod
    def of(cls, action: Action) -> "Move":
        group = action.allocation.job, action.allocation.group
        return cls(group, action.old, bool(action.new and action.new.cores))


class Odds(NamedTuple):
    """Nodes, by ID."""

    roomy: frozenset[str]  # could take one of the allocations
    risky: frozenset[str]  # those of them that could give it bad cores

    @property
    def risk(self) -> float:
        return len(self.risky) / max(1, len(self.roomy))


class _Movers:
    """The groups that the moves give cores to."""

    def __init__(self, stage: Stage, moves: list[Move]) -> None:
        self._placing = [each for each in moves if each.gets_cores]
        self.shapes: dict[GroupKey, Shape] = {}
        self.asks = {}
        self._alone: set[GroupKey] = set()  # a node holds at most one of each
        for key, name in dict.fromkeys(each.group for each in self._placing):
            job = stage.job(key)
            group = job.group(name)
            assert group
            self.shapes[key, name] = Shape.of(task.resources for task in group.tasks)
            self.asks[key, name] = stage.asks(job, group)
            if job.on_every_node or one_per_host(job, group):
                self._alone.add((key, name))

    def arriving(self, node_id: str = "") -> Arriving:
        """The shapes of the allocations that may come here from other nodes, with counts."""
        own, others = Counter[GroupKey](), Counter[GroupKey]()
        for move in self._placing:
            comes_from_here = move.old is not None and move.old.node_id == node_id
            (own if comes_from_here else others)[move.group] += 1
        by_shape = Counter[Shape]()
        for group, count in others.items():
            if group not in self._alone:
                by_shape[self.shapes[group]] += count
            elif not own[group]:
                by_shape[self.shapes[group]] += 1
        return frozenset(by_shape.items())

    def leaving(self, moves: list[Move]) -> Leaving:
        return tuple(
            (old.cores, self.shapes[group] if gets_cores else None)
            for group, old, gets_cores in moves
            if old and (old.cores or gets_cores)
        )

    def has_room_on(self, usage: Usage) -> bool:
        asks = self.asks.values()
        fits = any(needs.suits(usage.node) and request.fits(usage) for needs, request in asks)
        return fits and usage.node.accepts_work


class Landings:
    """It keeps what it learns of one state's nodes, since most moves touch few of them."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._roomy: dict[Hashable, frozenset[str]] = {}
        self._risky: dict[Arriving, frozenset[str]] = {}

    def odds(self, stage: Stage, moves: list[Move]) -> Odds:
        movers = _Movers(stage, moves)
        touched: dict[str, list[Move]] = {node_id: [] for node_id in stage.nodes}
        for move in moves:
            if move.old and move.old.node_id in self._state.nodes:
                touched.setdefault(move.old.node_id, []).append(move)
        roomy = set[str]().union(*(self._roomy_for(stage, movers, each) for each in movers.asks))
        roomy.difference_update(touched)
        risky = roomy & self._risky_for(movers.arriving())
        for node_id, from_here in touched.items():
            node, gone = stage.node(node_id), {each.old.id for each in from_here if each.old}
            staying = [a for a in self._state.usage(node_id).allocations if a.id not in gone]
            if not movers.has_room_on(Usage.of(node, staying, self._state.rules)):
                continue
            roomy.add(node_id)
            leaving, arriving = movers.leaving(from_here), movers.arriving(node_id)
            if node_id in stage.repaired:  # it takes no work until all of them have left
                leaving, arriving = (), movers.arriving()
            if Site(node, staying).is_risky(leaving, arriving):
                risky.add(node_id)
        return Odds(frozenset(roomy), frozenset(risky))

    def _roomy_for(self, stage: Stage, movers: _Movers, group: GroupKey) -> frozenset[str]:
        needs, request = movers.asks[group]
        key = group, stage.job(group[0]).version, needs.key, movers.shapes[group]
        if key not in self._roomy:
            candidates = World(Stage(self._state)).candidates(needs).ordered
            usages = map(self._state.usage, candidates)
            self._roomy[key] = frozenset(each.node.id for each in usages if request.fits(each))
        return self._roomy[key]

    def _risky_for(self, arriving: Arriving) -> frozenset[str]:
        if arriving not in self._risky:
            groups = (ids for site, ids in self._sites if site.is_risky((), arriving))
            self._risky[arriving] = frozenset[str]().union(*groups)
        return self._risky[arriving]

    @cached_property
    def _sites(self) -> list[tuple[Site, list[str]]]:
        """Each distinct site, with the IDs of the nodes that are like it."""
        alike: dict[Hashable, tuple[Site, list[str]]] = {}
        for node in self._state.nodes.values():
            site = Site(node, self._state.usage(node.id).allocations)
            alike.setdefault(site.key, (site, []))[1].append(node.id)
        return list(alike.values())
