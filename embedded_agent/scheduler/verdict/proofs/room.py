"""The proof that there is so much room that no placement can fail, wherever the others land.

Nothing that the run frees is counted, and every rival is taken to do the most harm that it can.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.proofs.features import AMOUNTS, features, named
from embedded_agent.scheduler.verdict.proofs.rivals import are_rivals, competitors
from embedded_agent.scheduler.world import Usages

# What `Load` measures, so that the slots of a node can be counted.
IN_SLOTS = AMOUNTS | named("cores", "replacement of unlike cores", "ports", "claimed volume")
# One small newcomer may take the very port, device or node that such a group needs. Only nodes that
# nobody else can reach are then counted, one allocation to each.
_IN_NODES = named("static port", "devices", "one NUMA node", "distinct_hosts")
COVERED = IN_SLOTS | _IN_NODES


class Load(NamedTuple):
    """Some allocations of one size. The dimensions are spelt out, as this runs for every node."""

    number: int
    mhz: int  # besides those of the cores
    memory_mb: int
    disk_mb: int
    cores: int
    ports: int
    mbits: int

    @classmethod
    def of(cls, placer: Placer, number: int) -> "Load":
        asked = placer.demand
        amounts = asked.shared_mhz, asked.memory_mb, asked.disk_mb
        return cls(number, *amounts, asked.cores, len(asked.ports), asked.mbits)

    @classmethod
    def like(cls, each: Allocation) -> "Load":
        amounts = each.cpu_mhz, each.memory_mb, each.disk_mb
        return cls(1, *amounts, each.cores.bit_count(), len(each.ports), each.mbits)

    @classmethod
    def crowd(cls, loads: Sequence["Load"]) -> "Load":
        """One load for all of these, each taken at the largest size, to spare pairing them."""
        largest = cls(*map(max, zip(*loads, strict=True)))
        return largest._replace(number=sum(each.number for each in loads))

    def size_on(self, usage: Usage) -> tuple[int, ...]:
        mhz = self.mhz + self.cores * fastest_core(usage)
        places = 1 if usage.node.max_allocs else 0
        return mhz, self.memory_mb, self.disk_mb, self.cores, self.ports, self.mbits, places

    def slots_on(self, usage: Usage) -> int:
        pairs = zip(room_on(usage), self.size_on(usage), strict=True)
        return max(0, min([free // size for free, size in pairs if size]))

    def slots_lost_to(self, other: "Load", usage: Usage) -> int:
        pairs = zip(other.size_on(usage), self.size_on(usage), strict=True)
        return max([-(-theirs // size) for theirs, size in pairs if size])


def fastest_core(usage: Usage) -> int:
    return max(usage.node.topology.cores_by_speed, default=(0,))[0]


def room_on(usage: Usage) -> tuple[int, ...]:
    """What is free on the node, in the order of `Load.size_on`."""
    return (
        usage.free_mhz,
        usage.free_memory_mb,
        usage.free_disk_mb,
        usage.free_cores.bit_count(),
        usage.spare_ports,
        usage.free_mbits,
        usage.node.max_allocs - len(usage.allocations),
    )


def has_ample_room(run: Run, others: Sequence[Allocation] = ()) -> bool:
    """`others` may land anywhere as well."""
    return next(lacking_ample_room(run, others), None) is None


def lacking_ample_room(run: Run, others: Sequence[Allocation] = ()) -> Iterator[Queue]:
    queues, usages = competitors(run), Usages(run.stage)
    if not queues:
        return
    strangers = [Load.like(each) for each in others]
    crowd = Load.crowd(strangers + [load for each in queues for load in _loads(each, False)])
    for queue in queues:
        only_waits = queue.key not in run.stage.jobs and not queue.displaced
        if only_waits and not (queue.placer.preempts or queue.placements):
            continue  # it finds no room, loses nothing and harms nobody
        if queue.blocked or not features(queue) <= COVERED:
            yield queue
            continue
        everywhere = queue.job.on_every_node
        (own,) = _loads(queue, everywhere)
        if not everywhere and fits_somewhere(queue, own, [crowd], usages):
            continue
        rivals = [each for each in queues if are_rivals(queue, each)]
        loads = strangers + [load for each in rivals for load in _loads(each, everywhere)]
        fits = _fits_everywhere if everywhere else fits_somewhere
        if not fits(queue, own, loads, usages):
            yield queue


def _loads(queue: Queue, on_one_node: bool) -> list[Load]:
    number = len(queue.placements) + queue.unplaced
    if on_one_node and queue.job.on_every_node:
        number = 1
    return [Load.of(placer, number) for placer in queue.placers.values()]


def fits_somewhere(queue: Queue, own: Load, rivals: list[Load], usages: Usages) -> bool:
    """Looks only until it has more nodes than the rivals could spoil, or more slots."""
    placer, has_slots = queue.placer, features(queue) <= IN_SLOTS
    nodes_needed = own.number + sum(each.number for each in rivals)
    nodes = slots = 0
    harm = [0] * len(rivals)
    for node_id in placer.candidates.ordered:
        usage = usages[node_id]
        if not (here := slots_for(placer, own, usage)):
            continue
        nodes += 1
        if nodes >= nodes_needed:
            return True
        if has_slots:
            slots += here
            for at, rival in enumerate(rivals):
                harm[at] = max(harm[at], rival.number * min(here, own.slots_lost_to(rival, usage)))
            if slots >= own.number + sum(harm):
                return True
    return False


def _fits_everywhere(queue: Queue, own: Load, rivals: list[Load], usages: Usages) -> bool:
    if rivals and not features(queue) <= IN_SLOTS:
        return False
    for node_id in queue.placer.candidates.ordered:
        usage = usages[node_id]
        harm = sum([each.number * own.slots_lost_to(each, usage) for each in rivals])
        if slots_for(queue.placer, own, usage) <= harm:
            return False
    return True


def slots_for(placer: Placer, own: Load, usage: Usage) -> int:
    taken = placer.limits and any(each.job == placer.job.key for each in usage.allocations)
    return own.slots_on(usage) if not taken and placer.fits(usage) else 0
