"""The proof that a group which may have to evict is placed, and that its victims are too.

It is for a draft in which only that group lacks ample room. Two things must hold in every run:

- Once all that it may evict is gone, it has more nodes than the groups that it may not evict can
  take from it.
- Every other group has ample room, though each of its placements takes a whole node and evicts as
  many as any node holds. So nothing else evicts, and nothing else waits.
"""

from dataclasses import replace
from itertools import islice

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.plan import Plan
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.preemption import may_evict
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.verdict import outcome
from embedded_agent.scheduler.verdict.caveats import doubts
from embedded_agent.scheduler.verdict.proofs import room
from embedded_agent.scheduler.verdict.proofs.evictions import could_wake_others
from embedded_agent.scheduler.verdict.proofs.features import features, named
from embedded_agent.scheduler.verdict.proofs.rivals import competitors
from embedded_agent.scheduler.world import Usages, World

COVERED = named(
    "cpu", "memory", "disk", "allocations", "ports", "static port", "distinct_hosts", "eviction"
)
# Nomad never evicts for cores. The embedded scheduler does.
_WITHOUT_QUIRKS = named("cores", "one NUMA node", "replacement of unlike cores")
_WHOLE_NODE = 1 << 40


def evicting_group_has_room(stage: Stage, first: Plan) -> bool:
    """`first` is any one run of the stage."""
    if first.failures or any(each.awaiting_promotion for each in first.outcome):
        return False
    if len(first.actions) >= len(stage.state.nodes):  # far too many for the rest to hold
        return False
    run = Run(stage, seed=0)
    cramped = list(islice(room.lacking_ample_room(run), 2))
    if run.races_a_drain or run.by_lot or len(cramped) != 1 or not is_covered(cramped[0]):
        return False
    (queue,) = cramped
    world = World(stage)
    victims = {
        each: evictable(queue, world.usage[each]) for each in queue.placer.candidates.ordered
    }
    if could_wake_others(world, victims):
        return False
    everyone = _with_each_group_of_victims(stage, victims)
    if everyone is None:
        return False
    others = [each for each in everyone if (each.key, each.group) != (queue.key, queue.group)]
    if not others or not all(map(is_plain_mover, others)):
        return False
    own = room.Load.of(queue.placer, len(queue.placements))
    crowd = room.Load.crowd([room.Load.of(each.placer, len(each.placements)) for each in others])
    most_victims = own.number * max(map(len, victims.values()), default=0)
    crowd = crowd._replace(number=crowd.number + most_victims)
    if not _finds_nodes(queue, own, others, crowd, victims):
        return False
    rivals = [crowd, room.Load(own.number, *[_WHOLE_NODE] * (len(own) - 1))]
    usages = Usages(stage)
    return all(room.fits_somewhere(q, room.Load.of(q.placer, 1), rivals, usages) for q in others)


def is_covered(queue: Queue) -> bool:
    stage, placer, quirks = queue.world.stage, queue.placer, queue.world.rules.quirks
    if not placer.preempts or queue.job.on_every_node or stage.jobs.keys() - {queue.key}:
        return False
    if len(queue.job.groups) > 1 or queue.group.disk.sticky or queue.group.disk.migrate:
        return False
    if queue.blocked or not features(queue) <= (COVERED if quirks else COVERED | _WITHOUT_QUIRKS):
        return False
    if any(stage.node(each).max_allocs for each in placer.candidates.ordered):
        return False
    if not placer.candidates.ids.isdisjoint(stage.reservation_conflicts):
        return False  # no eviction is tried there
    if not quirks:
        return True
    # Nomad counts the job's own allocations on a node as free room, and may then evict too little.
    hosts = {each.node_id for each in stage.state.allocations_of(queue.key) if each.holds_resources}
    is_alone = len(queue.placements) == 1 or bool(placer.limits)
    return is_alone and hosts.isdisjoint(placer.candidates.ids)


def evictable(queue: Queue, usage: Usage) -> list[Allocation]:
    world, found = queue.world, []
    for each in usage.allocations:
        job = world.job_of(each)
        if job and each.job != queue.key and may_evict(queue.job, job.priority, world.rules):
            found.append(each)
    return found


def _with_each_group_of_victims(
    stage: Stage, victims: dict[str, list[Allocation]]
) -> list[Queue] | None:
    """The groups of a run in which one of each also moves. None unless all of that goes well."""
    live = [each for on_node in victims.values() for each in on_node if each.live]
    samples = {(each.job, each.group): each for each in live}
    run = Run(replace(stage, rescheduled=[*stage.rescheduled, *samples.values()]), seed=0)
    queues = competitors(run)
    if run.by_lot or samples.keys() - {(each.key, each.group.name) for each in queues}:
        return None
    if any(outcome.shortfalls(run, outcome.outcomes(run))):
        return None
    return None if doubts(run) else queues


def is_plain_mover(queue: Queue) -> bool:
    """Whether all that an eviction does to the group is to have one allocation placed again."""
    if queue.blocked or queue.halted or queue.canaries_wanted or queue.job.on_every_node:
        return False
    is_current = queue.census.roll.versions <= {queue.job.version}
    return is_current and features(queue) <= room.COVERED


def _finds_nodes(
    queue: Queue,
    own: room.Load,
    others: list[Queue],
    crowd: room.Load,
    victims: dict[str, list[Allocation]],
) -> bool:
    stage, rules = queue.world.stage, queue.world.rules
    cleared = Usages(stage)
    for node_id, on_node in victims.items():
        usage = cleared[node_id]
        gone = {each.id for each in on_node}
        rest = Usage.of(usage.node, [a for a in usage.allocations if a.id not in gone], rules)
        spare_ports = usage.spare_ports - crowd.number * crowd.ports  # none is evicted for those
        cleared[node_id] = structs.replace(rest, spare_ports=spare_ports)
    stronger = [each for each in others if not may_evict(queue.job, each.job.priority, rules)]
    rivals = [room.Load.of(each.placer, len(each.placements)) for each in stronger]
    return room.fits_somewhere(queue, own, rivals, cleared)
