"""Allocations of an older job version: updated where they are if they can be, or else queued."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.world import World

UNKNOWN_VERSION = "its job version is no longer known"
UNSUITED = "no longer suits it"


class Outdated(NamedTuple):
    allocation: Allocation
    reason: str  # why it has to be replaced; empty if it need not be


def classify(placer: Placer, allocations: Iterable[Allocation]) -> list[Outdated]:
    """In index order. Each is judged alone, as if nothing else had been stopped or moved."""
    found = []
    for each in sorted(allocations, key=lambda each: each.index):
        reason = placer.world.stage.why_replaced(each)
        reason = UNKNOWN_VERSION if reason is None else reason
        if not reason and not placer.could_stay(each):
            reason = f"{placer.world.node(each.node_id).name} {UNSUITED}"
        found.append(Outdated(each, reason))
    return found


def update_in_place(
    world: World, placer: Placer, allocations: Iterable[Allocation], spared: bool = True
) -> None:
    """`spared`: Nomad cannot have stopped one of these in another's place."""
    keeps_cores = not world.rules.quirks or (
        world.rules.update_in_place_keeps_cores and not placer.job.on_every_node
    )
    actions, demand, version = [], placer.demand, placer.job.version
    for old in allocations:
        without = world.usage_without(old)
        cores, mhz = old.cores, old.cpu_mhz if old.cores else demand.shared_mhz
        if old.cores and world.rules.quirks:  # even cores that are kept cost what fresh ones would
            fresh, mhz = demand.pin(without)
            cores = old.cores if keeps_cores else fresh
        # A change of lifecycle is made in place, and changes what the group holds.
        new = structs.replace(
            old,
            job_version=version,
            cpu_mhz=mhz,
            memory_mb=demand.memory_mb,
            cores=cores,
            canary=False,
        )
        world.update(old, new, without)
        actions.append(world.record("update", old, new, "in place, with no restart"))
    if world.rules.quirks:
        world.census(placer.job.key).count_twice([each.allocation for each in actions])
    # Nomad picks each one's cores as if the others had not moved, so they may even collide.
    moved = {each.old.node_id for each in actions if each.old and each.old.cores != each.cores}
    for action in actions:
        undisturbed = placer.job.on_every_node or action.allocation.node_id not in moved
        action.certain = spared and undisturbed
