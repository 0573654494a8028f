"""First guesses at how large a group's allocations can be, which spare a search most plans."""

from functools import cached_property

from embedded_agent.analysis.headroom.slots import Bounds, Slots
from embedded_agent.analysis.trials import largest
from embedded_agent.jobspec.edits import fields_of, value_of
from embedded_agent.model.draft import FieldName, JobField
from embedded_agent.model.job import Job
from embedded_agent.model.resources import MINIMUM_CPU_MHZ, MINIMUM_MEMORY_MB
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import RESOURCES, Dimension
from embedded_agent.scheduler.placement.placer import Placer

# The fields that are amounts of a dimension, and the least that each can be.
AMOUNTS: dict[FieldName, tuple[Dimension, int]] = {
    "cores": ("cores", 1),
    "cpu": ("cpu", MINIMUM_CPU_MHZ),
    "memory": ("memory", MINIMUM_MEMORY_MB),
    "disk": ("disk", MINIMUM_MEMORY_MB),
}


def amount_of(job: Job, field: JobField) -> int:
    value = value_of(job, field)
    assert isinstance(value, int)
    return value


def amounts_in(job: Job, group_name: str) -> list[JobField]:
    """The fields of the amounts that a group asks for. A task has either cpu or cores."""
    own = [each for each in fields_of(job) if each.group == group_name and each.name in AMOUNTS]
    return [each for each in own if amount_of(job, each)]


class Estimates:
    """Guesses as if the group started afresh and evicted nothing. Only a plan is believed."""

    def __init__(self, placer: Placer) -> None:
        self._placer = placer
        self._slots = Slots(placer.demand, placer.world.rules)

    def ceiling(self, field: JobField) -> int:
        """The most that any node has."""
        capacity = RESOURCES[AMOUNTS[field.name][0]].capacity
        return max([capacity(usage) for usage, _ in self._nodes], default=0)

    def guess(self, field: JobField, value: int) -> int | None:
        """The largest that it can be. `value` is what it is now."""
        placer, dimension = self._placer, AMOUNTS[field.name][0]
        if not self._nodes:
            return None
        measure = placer.demand.measures[dimension]
        rooms = []
        for usage, bounds in self._nodes:
            others = [count for name, count in bounds.items() if name != dimension]
            needed, free = measure(usage)
            free = usage.free_cores.bit_count() if dimension == "cores" else free
            rooms.append((free, min(self._most_on_a_node, *others)))
        wanted = len(rooms) if placer.job.on_every_node else placer.group.count

        def enough(size: int) -> bool:
            return sum([min(free // size, most) for free, most in rooms]) >= wanted

        size = largest(1, max(rooms)[0], enough, None)
        return None if size is None else value + size - needed

    @cached_property
    def _most_on_a_node(self) -> int:
        placer = self._placer
        alone = placer.job.on_every_node or any(each.tally.by_host for each in placer.limits)
        return 1 if alone else placer.group.count

    @cached_property
    def _nodes(self) -> list[tuple[Usage, Bounds]]:
        placer, world = self._placer, self._placer.world
        usages = {each: world.usage[each] for each in placer.candidates.ordered}
        for each in world.census(placer.job.key).of(placer.group.name).values():
            if each.node_id in usages:
                usages[each.node_id] = usages[each.node_id].minus(each)
        return [(usage, self._slots.bounds(usage)) for usage in usages.values()]
