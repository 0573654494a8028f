"""One node's cores, and every order in which allocations could leave it and arrive on it.

Each arrival gets the cores that the scheduler would choose. Memory and the like are left out, so
some orders that cannot happen are counted: a safe node may be called risky, but never the reverse.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.node import Node
from embedded_agent.model.pinning import far_from, gpu_numa_nodes, is_split
from embedded_agent.model.resources import Resources
from embedded_agent.scheduler.placement import cores

MOST_STATES = 400  # of one node; past that it counts as risky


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
