"""The proof that an edit which evicts is rolled out, and that its victims are placed again.

It is for a draft of one job with one group. Two things must hold in every run:

- Once all that it may evict is gone, it fits on as many nodes as it has allocations. So one of
  those is always without any of its own.
- Whichever nodes it lands on, and though it empties them, the others keep room for every victim.
  So nothing else evicts, and nothing waits.
"""

from collections.abc import Hashable

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Plan
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.verdict.proofs import evicting_group, room
from embedded_agent.scheduler.verdict.proofs.evictions import could_wake_others, lone_job, movers
from embedded_agent.scheduler.verdict.proofs.features import features
from embedded_agent.scheduler.verdict.proofs.weighing import keeps_room
from embedded_agent.scheduler.world import Usages, World

COVERED_OF_VICTIMS = room.IN_SLOTS  # the group's own features are those of `evicting_group`

Victims = dict[str, list[Allocation]]  # by node


def evicting_edit_has_room(stage: Stage, first: Plan) -> bool:
    """`first` is any one run of the stage."""
    job = lone_job(stage, first)
    if job is None or first.failures or all(each.kind != "evict" for each in first.actions):
        return False
    queue = _covered_queue(stage, job)
    if queue is None:
        return False
    world = World(stage)
    nodes = queue.placer.candidates.ordered
    victims = {each: evicting_group.evictable(queue, world.usage[each]) for each in nodes}
    hosts = {each.node_id for each in stage.state.allocations_of(job.key) if each.live}
    if could_wake_others(world, hosts.union(nodes)):
        return False
    others = movers(stage, [each for on_node in victims.values() for each in on_node if each.live])
    if not others or not all(map(_is_plain_victim, others)):
        return False
    return _finds_nodes(queue, victims, others) and _victims_keep_room(queue, victims, others)


def _covered_queue(stage: Stage, job: Job) -> Queue | None:
    if job.on_every_node:
        return None
    run = Run(stage, seed=0)
    queue = run.rollouts[job.key].queues.get(job.groups[0].name)
    if queue is None or run.by_lot or queue.update.canary or queue.census.roll.canaries:
        return None
    return queue if evicting_group.is_covered(queue) else None


def _is_plain_victim(queue: Queue) -> bool:
    return evicting_group.is_plain_mover(queue) and features(queue) <= COVERED_OF_VICTIMS


def _finds_nodes(queue: Queue, victims: Victims, others: list[Queue]) -> bool:
    placer, stage = queue.placer, queue.world.stage
    own, usages = room.Load.of(placer, 1), Usages(stage)
    running = queue.census.roll.live.get(queue.group.name, {})
    most_ports = max(len(each.placer.demand.ports) for each in others)
    ports_taken = most_ports * sum(map(len, victims.values()))  # nothing is evicted for those
    nodes = 0
    for node_id, evictable in victims.items():
        usage, gone = usages[node_id], {each.id for each in evictable}
        staying = [a for a in usage.allocations if a.id not in gone and a.id not in running]
        rest = Usage.of(usage.node, staying, stage.state.rules)
        rest = structs.replace(rest, spare_ports=usage.spare_ports - ports_taken)
        nodes += room.slots_for(placer, own, rest) > 0
    return nodes >= max(queue.group.count, len(running))


def _victims_keep_room(queue: Queue, victims: Victims, others: list[Queue]) -> bool:
    loads = {(each.key, each.group.name): room.Load.of(each.placer, 1) for each in others}
    evictable = {
        node_id: [loads[each.job, each.group] for each in on_node if each.live]
        for node_id, on_node in victims.items()
    }
    # Many groups ask the same of the same nodes.
    unlike: dict[Hashable, Queue] = {
        (each.placer.needs.key, loads[each.key, each.group.name]): each for each in others
    }
    usages, count = Usages(queue.world.stage), queue.group.count
    return all(keeps_room(each.placer, evictable, count, usages) for each in unlike.values())
