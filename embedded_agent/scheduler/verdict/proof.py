"""When one run speaks for all of them, whichever nodes Nomad draws and whichever job goes first."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import ports
from embedded_agent.scheduler.placement.census import WHOLE_JOB
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.world import Usages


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


def order_cannot_matter(run: Run) -> bool:
    """Like allocations with no rivals: each node holds so many, whichever is filled first."""
    queues = competitors(run)
    return not any(are_rivals(a, b) for a in queues for b in queues) and all(
        _fills_alike(queue) and not run.rollouts[queue.key].rejected for queue in queues
    )


def _fills_alike(queue: Queue) -> bool:
    placer = queue.placer
    if len(queue.placers) > 1 or any(each.choice.eviction for each in queue.landings):
        return False
    if queue.job.on_every_node:
        return not placer.limits_by_property
    if placer.limits_by_property > 1 or placer.own_volumes:
        return False
    replacing = queue.outdated or any(each.order.kind == "replace" for each in queue.landings)
    return not (replacing and _minds_which_cores(placer))


def _minds_which_cores(placer: Placer) -> bool:
    """Then it matters whether one is placed before or after a predecessor's cores are freed."""
    if not placer.demand.cores:
        return False
    nodes = map(placer.world.node, placer.candidates.ordered)
    return _requires_numa(placer) or any(node.topology.cores_by_speed[1:] for node in nodes)


def _requires_numa(placer: Placer) -> bool:
    return any(task.resources.numa.affinity == "require" for task in placer.group.tasks)


class _Slot(NamedTuple):
    """Enough for any one of the allocations in question."""

    mhz: int
    memory_mb: int
    disk_mb: int
    cores: int
    ports: int

    def count_on(self, usage: Usage) -> int:
        node = usage.node
        fastest = max([mhz for mhz, _ in node.topology.cores_by_speed], default=0)
        room = (
            (usage.free_mhz, self.mhz + self.cores * fastest),
            (usage.free_memory_mb, self.memory_mb),
            (usage.free_disk_mb, self.disk_mb),
            (usage.free_cores.bit_count(), self.cores),
            (ports.spare_dynamic(usage) if self.ports else 0, self.ports),
            (node.max_allocs - len(usage.allocations), bool(node.max_allocs)),
        )
        return max(0, min([free // size for free, size in room if size], default=0))


def has_ample_room(run: Run, others: Sequence[Allocation] = ()) -> bool:
    """Whether every group has a slot left even if all the rest, and `others`, take from its own.

    Nothing that the run frees is counted, and a placement takes one slot at the most.
    """
    queues = competitors(run)
    demands = [placer.demand for queue in queues for placer in queue.placers.values()]
    sizes = [(d.shared_mhz, d.memory_mb, d.disk_mb, d.cores, len(d.ports)) for d in demands]
    sizes += [
        (a.cpu_mhz, a.memory_mb, a.disk_mb, a.cores.bit_count(), len(a.ports)) for a in others
    ]
    if not sizes:
        return True
    slot, usages = _Slot(*map(max, zip(*sizes, strict=True))), Usages(run.stage)
    loads = {queue: len(queue.landings) + queue.unplaced for queue in queues}
    in_all = sum(loads.values()) + len(others)
    on_one_node = len(others) + sum(1 if q.job.on_every_node else loads[q] for q in queues)
    for queue in queues:
        if queue.key not in run.stage.jobs and not queue.displaced:
            continue  # it waited for room before, and loses nothing if it still does
        if queue.blocked:
            return False
        for placer in queue.placers.values():
            if placer.own_volumes or placer.limits_by_property:
                return False
            slots = (_slots(placer, slot, usages[each]) for each in placer.candidates.ordered)
            if queue.job.on_every_node:
                if any(count < on_one_node for count in slots):
                    return False
            elif not _add_up_to(slots, in_all):
                return False
    return True


def _slots(placer: Placer, slot: _Slot, usage: Usage) -> int:
    demand = placer.demand
    static = any(port.value for port in demand.ports)
    if not (static or demand.devices or placer.limits or _requires_numa(placer)):
        return slot.count_on(usage)
    # One newcomer may take the very port, device or node that it needs.
    taken = placer.limits and any(each.job == placer.job.key for each in usage.allocations)
    return int(not taken and demand.fits(usage) and slot.count_on(usage) > 0)


def _add_up_to(counts: Iterable[int], total: int) -> bool:
    for count in counts:
        total -= count
        if total <= 0:
            return True
    return total <= 0
