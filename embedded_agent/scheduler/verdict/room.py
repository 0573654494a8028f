"""The proof that there is so much room that no placement can fail, wherever the others land.

Nothing that the run frees is counted, and every rival is taken to do the most harm that it can.
"""

from collections.abc import Sequence
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.proof import are_rivals, competitors
from embedded_agent.scheduler.world import Usages


class _Load(NamedTuple):
    """Some allocations of one size."""

    number: int
    mhz: int  # besides those of the cores
    memory_mb: int
    disk_mb: int
    cores: int
    ports: int

    def size_on(self, usage: Usage) -> tuple[int, ...]:
        node = usage.node
        fastest = max(node.topology.cores_by_speed, default=(0,))[0]
        mhz = self.mhz + self.cores * fastest
        return mhz, self.memory_mb, self.disk_mb, self.cores, self.ports, bool(node.max_allocs)

    def slots_on(self, usage: Usage) -> int:
        room = (
            usage.free_mhz,
            usage.free_memory_mb,
            usage.free_disk_mb,
            usage.free_cores.bit_count(),
            usage.spare_ports,
            usage.node.max_allocs - len(usage.allocations),
        )
        pairs = zip(room, self.size_on(usage), strict=True)
        return max(0, min([free // size for free, size in pairs if size]))

    def slots_lost_to(self, other: "_Load", usage: Usage) -> int:
        pairs = zip(other.size_on(usage), self.size_on(usage), strict=True)
        return max([-(-theirs // size) for theirs, size in pairs if size])


def has_ample_room(run: Run, others: Sequence[Allocation] = ()) -> bool:
    """`others` may land anywhere as well."""
    queues, usages = competitors(run), Usages(run.stage)
    strangers = [
        _Load(
            1, each.cpu_mhz, each.memory_mb, each.disk_mb, each.cores.bit_count(), len(each.ports)
        )
        for each in others
    ]
    # All of them as one rival of the largest size: crude, but it spares pairing them up.
    everyone = strangers + [load for each in queues for load in _loads(each, False)]
    crowd = _Load(*map(max, zip(*everyone, strict=True))) if everyone else _Load(0, 0, 0, 0, 0, 0)
    crowd = crowd._replace(number=sum(each.number for each in everyone))
    for queue in queues:
        if queue.key not in run.stage.jobs and not queue.displaced:
            continue  # it waited for room before, and loses nothing if it still does
        placer = queue.placer
        if queue.blocked or len(queue.placers) > 1 or queue.placers.get(queue.job.version) is None:
            return False
        if placer.volumes.may_bar or placer.demand.mbits or placer.limits_by_property:
            return False
        everywhere = queue.job.on_every_node
        (own,) = _loads(queue, everywhere)
        if not everywhere and _fits_somewhere(placer, own, [crowd], usages):
            continue
        rivals = [each for each in queues if are_rivals(queue, each)]
        loads = strangers + [load for each in rivals for load in _loads(each, everywhere)]
        if not (_fits_everywhere if everywhere else _fits_somewhere)(placer, own, loads, usages):
            return False
    return True


def _loads(queue: Queue, on_one_node: bool) -> list[_Load]:
    number = (
        1 if on_one_node and queue.job.on_every_node else len(queue.placements) + queue.unplaced
    )
    demands = [placer.demand for placer in queue.placers.values()]
    return [
        _Load(number, d.shared_mhz, d.memory_mb, d.disk_mb, d.cores, len(d.ports)) for d in demands
    ]


def _fits_somewhere(placer: Placer, own: _Load, rivals: list[_Load], usages: Usages) -> bool:
    """Looks only until it has more nodes than the rest could spoil, or more slots."""
    nodes_needed = own.number + sum(each.number for each in rivals)
    nodes = slots = 0
    harm = [0] * len(rivals)
    particular = _is_particular(placer)
    for node_id in placer.candidates.ordered:
        usage = usages[node_id]
        if not (here := _slots(placer, own, usage)):
            continue
        nodes += 1
        if nodes >= nodes_needed:
            return True
        if not particular:
            slots += here
            for at, rival in enumerate(rivals):
                harm[at] = max(harm[at], rival.number * min(here, own.slots_lost_to(rival, usage)))
            if slots >= own.number + sum(harm):
                return True
    return False


def _fits_everywhere(placer: Placer, own: _Load, rivals: list[_Load], usages: Usages) -> bool:
    if rivals and _is_particular(placer):
        return False
    for usage in map(usages.__getitem__, placer.candidates.ordered):
        harm = sum([each.number * own.slots_lost_to(each, usage) for each in rivals])
        if _slots(placer, own, usage) <= harm:
            return False
    return True


def _is_particular(placer: Placer) -> bool:
    """Whether one small newcomer may take the very port, device or node that it needs."""
    demand = placer.demand
    static = any(port.value for port in demand.ports)
    return bool(static or demand.devices or demand.needs_one_numa_node or placer.limits)


def _slots(placer: Placer, own: _Load, usage: Usage) -> int:
    taken = placer.limits and any(each.job == placer.job.key for each in usage.allocations)
    return own.slots_on(usage) if not taken and placer.fits(usage) else 0
