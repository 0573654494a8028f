"""The nodes on which a plan's allocations could get bad cores.

A plan is one run, and Nomad picks nodes at random. So on each node that has room, this plays every
order in which the plan's allocations could leave and arrive, with the scheduler's choice of cores.
It counts some orders that cannot happen, so it may call a safe node risky, but never the reverse.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.pinning import far_from, gpu_numa_nodes, is_split
from embedded_agent.model.plan import Action, Plan
from embedded_agent.model.resources import Resources
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import cores
from embedded_agent.scheduler.placement.census import one_per_host
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.world import World

MOST_STATES = 400  # of one node; past that it counts as risky

GroupKey = tuple[JobKey, str]


class Shape(NamedTuple):
    """All that decides which cores an allocation gets, and whether they are bad."""

    tasks: tuple[Resources, ...]  # those with cores, and only their cores and NUMA affinity
    takes_devices: bool

    @classmethod
    def of(cls, asked: Iterable[Resources]) -> "Shape":
        asked = list(asked)
        pinned = (Resources(cores=each.cores, numa=each.numa) for each in asked if each.cores)
        return cls(tuple(pinned), any(each.devices for each in asked))


Leaving = tuple[tuple[CoreSet, Shape | None], ...]  # with the successor's shape, if it has one
Arriving = frozenset[tuple[Shape, int]]  # how many may come from other nodes


class Site:
    """A node's cores, with the allocations that stay on it."""

    def __init__(self, node: Node, staying: Iterable[Allocation]) -> None:
        self.registered, self.hardware = node.topology, hardware_of(node).topology
        self.held: CoreSet = 0
        taken: set[str] = set()
        for each in staying:
            self.held |= each.cores
            taken.update(each.devices)
        # Nomad takes any free GPU, wherever it is.
        instances = {each.id for device in node.devices for each in device.instances}
        self.gpus = gpu_numa_nodes(node, instances - taken)

    @property
    def key(self) -> Hashable:
        return self.registered.cores, self.hardware.cores, self.held, self.gpus

    def pinned(self, shape: Shape, taken: CoreSet) -> list[CoreSet]:
        """Each task's cores, or none if there are too few."""
        chosen = cores.choose_each(shape.tasks, self.registered.usable & ~taken, self.registered)
        enough = all(c.bit_count() == t.cores for c, t in zip(chosen, shape.tasks, strict=True))
        return chosen if enough else []

    def is_bad(self, shape: Shape, by_task: list[CoreSet], others: CoreSet) -> bool:
        hardware, own = self.hardware, sum(by_task)
        return bool(
            any(is_split(hardware, each) for each in by_task)
            or own & hardware.efficiency
            or hardware.with_siblings(own) & others
            or (shape.takes_devices and far_from(hardware, own, self.gpus))
        )

    def takes_well(self, shape: Shape, count: int) -> bool:
        """Whether so many, one after another, would all get good cores."""
        held = self.held
        for _ in range(count):
            by_task = self.pinned(shape, held)
            if not by_task or self.is_bad(shape, by_task, held):
                return False
            held |= sum(by_task)
        return True

    def is_risky(self, leaving: Leaving, arriving: Arriving) -> bool:
        shapes = [shape for _, shape in leaving if shape] + [shape for shape, _ in arriving]
        if not any(map(self._can_be_bad, shapes)):
            return False
        start = self.held, leaving, arriving
        seen, to_do = {start}, [start]
        while to_do and len(seen) <= MOST_STATES:
            held, leaving, arriving = to_do.pop()
            following = list(_departures(held, leaving, arriving))
            for shape, _ in arriving:
                if by_task := self.pinned(shape, held | _still_held(leaving)):
                    if self.is_bad(shape, by_task, held):
                        return True
                    following.append((held | sum(by_task), leaving, _plus(arriving, shape, -1)))
            to_do += (each for each in following if each not in seen)
            seen.update(following)
        return bool(to_do)

    def _can_be_bad(self, shape: Shape) -> bool:
        hardware = self.hardware
        may_split = len(hardware.numa_cores) > 1 and any(each.cores > 1 for each in shape.tasks)
        may_be_far = shape.takes_devices and bool(self.gpus)
        return may_split or may_be_far or hardware.has_threads or bool(hardware.efficiency)


def _still_held(leaving: Leaving) -> CoreSet:
    return reduce(or_, (held for held, _ in leaving), 0)


def _departures(
    held: CoreSet, leaving: Leaving, arriving: Arriving
) -> Iterator[tuple[CoreSet, Leaving, Arriving]]:
    """A successor can be placed only once its predecessor's cores count as free."""
    for position, (_, shape) in enumerate(leaving):
        rest = leaving[:position] + leaving[position + 1 :]
        yield held, rest, _plus(arriving, shape, 1) if shape else arriving


def _plus(arriving: Arriving, shape: Shape, more: int) -> Arriving:
    counts = dict(arriving)
    counts[shape] = counts.get(shape, 0) + more
    return frozenset(each for each in counts.items() if each[1])


class Odds(NamedTuple):
    """Nodes, by ID."""

    roomy: frozenset[str]  # could take one of the allocations
    risky: frozenset[str]  # those of them that could give it bad cores


class _Movers:
    """The groups that a plan gives cores to."""

    def __init__(self, stage: Stage, placing: list[Action]) -> None:
        self._placing = placing
        self.shapes: dict[GroupKey, Shape] = {}
        self.asks = {}
        self._alone: set[GroupKey] = set()  # a node holds at most one of each
        for key, name in dict.fromkeys(map(_group_of, placing)):
            job = stage.job(key)
            group = job.group(name)
            assert group
            self.shapes[key, name] = Shape.of(task.resources for task in group.tasks)
            self.asks[key, name] = stage.asks(job, group)
            if job.on_every_node or one_per_host(job, group):
                self._alone.add((key, name))

    def arriving(self, node_id: str = "") -> Arriving:
        own, others = Counter[GroupKey](), Counter[GroupKey]()
        for action in self._placing:
            comes_from_here = action.old is not None and action.old.node_id == node_id
            (own if comes_from_here else others)[_group_of(action)] += 1
        by_shape = Counter[Shape]()
        for group, count in others.items():
            if group not in self._alone:
                by_shape[self.shapes[group]] += count
            elif not own[group]:
                by_shape[self.shapes[group]] += 1
        return frozenset(by_shape.items())

    def has_room_on(self, usage: Usage) -> bool:
        asks = self.asks.values()
        fits = any(needs.suits(usage.node) and request.fits(usage) for needs, request in asks)
        return fits and usage.node.accepts_work


def _group_of(action: Action) -> GroupKey:
    return action.allocation.job, action.allocation.group


class Landings:
    """It keeps what it learns of one state's nodes, since most plans touch few of them."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._roomy: dict[Hashable, frozenset[str]] = {}
        self._risky: dict[Arriving, frozenset[str]] = {}

    def odds(self, stage: Stage, plan: Plan) -> Odds:
        moves = [each for each in plan.actions if each.kind != "update"]
        movers = _Movers(stage, [each for each in moves if each.new and each.new.cores])
        left: dict[str, list[Action]] = {node_id: [] for node_id in stage.nodes}
        for action in moves:
            if action.old and action.old.node_id in self._state.nodes:
                left.setdefault(action.old.node_id, []).append(action)
        roomy = set[str]().union(*(self._roomy_for(stage, movers, each) for each in movers.asks))
        roomy -= left.keys()
        risky = roomy & self._risky_for(movers.arriving())
        for node_id, actions in left.items():
            node, gone = stage.node(node_id), {each.old.id for each in actions if each.old}
            staying = [
                each for each in self._state.usage(node_id).allocations if each.id not in gone
            ]
            if movers.has_room_on(Usage.of(node, staying, self._state.rules)):
                roomy.add(node_id)
                if Site(node, staying).is_risky(
                    _leaving(actions, movers), movers.arriving(node_id)
                ):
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
        """Each with the nodes that are like it."""
        alike: dict[Hashable, tuple[Site, list[str]]] = {}
        for node in self._state.nodes.values():
            site = Site(node, self._state.usage(node.id).allocations)
            alike.setdefault(site.key, (site, []))[1].append(node.id)
        return list(alike.values())


def _leaving(actions: list[Action], movers: _Movers) -> Leaving:
    return tuple(
        (each.old.cores, movers.shapes.get(_group_of(each)) if each.new else None)
        for each in actions
        if each.old and (each.old.cores or _group_of(each) in movers.shapes)
    )
