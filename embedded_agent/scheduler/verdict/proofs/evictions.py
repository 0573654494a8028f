"""The proof that whatever a system job evicts will find room elsewhere.

A system job that lands in one wave finds room, evicts or fails on the same nodes in every run. Only
its victims are chosen by lot. So one run speaks for all if the rest of the cluster has ample room
for the most victims that there can be, whichever groups they come from.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Action, Plan
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.backlog import is_active
from embedded_agent.scheduler.placement.dimensions import COMPARABLE, RESOURCES
from embedded_agent.scheduler.placement.fit import Shortage
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.placement.preemption import may_evict
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.verdict.caveats import doubts
from embedded_agent.scheduler.verdict.proofs import room
from embedded_agent.scheduler.verdict.proofs.features import AMOUNTS, asked_for, features, named
from embedded_agent.scheduler.world import Usages, World

COVERED = AMOUNTS | named("ports", "static port")  # of the system job; its victims' are `room`'s
_EVICTED_FOR = named(*(each.name for each in COMPARABLE))


class _Victims(NamedTuple):
    possible: list[Allocation]
    most: int  # how many of those one run can evict


def evicted_work_has_room(stage: Stage, first: Plan) -> bool:
    """`first` is any one run of the stage."""
    job = lone_job(stage, first)
    if job is None or not job.on_every_node:
        return False
    world = World(stage)
    placer = Placer(world, job, job.groups[0])
    own = [each for each in first.actions if each.allocation.job == job.key]
    lands_at_once = all(each.wave == 1 and each.kind != "stop" for each in own)
    if not (lands_at_once and COVERED.issuperset(asked_for(placer))):
        return False
    victims = _land(placer, own)
    if victims is None or not victims.most:
        return False
    freed = {each.node_id for each in victims.possible}
    freed.update(each.old.node_id for each in own if each.old)
    return not could_wake_others(world, freed) and _have_room(stage, victims, world.usage)


def lone_job(stage: Stage, first: Plan) -> Job | None:
    """The draft's only change, if it is a job of one group whose rollout has ended."""
    state = stage.state
    if len(stage.jobs) != 1 or stage.nodes or stage.rescheduled or stage.repaired:
        return None
    (job,) = stage.jobs.values()
    if len(job.groups) != 1:
        return None
    if any(each.job != job.key for each in first.failures):
        return None
    if any(each.awaiting_promotion or each.outdated for each in first.outcome):
        return None
    return None if any(node.drain for node in state.nodes.values()) else job


def _land(placer: Placer, actions: list[Action]) -> _Victims | None:
    """Books the job's allocations and evicts nothing. None if a node's victims cannot be told."""
    usages, possible, most = placer.world.usage, [], 0
    for action in actions:
        usage = usages[action.allocation.node_id]
        if action.old:
            usage = usage.minus(action.old)
        if action.kind != "update" and not placer.fits(usage):
            victims = _victims_on(usage, placer)
            if victims is None:
                return None
            possible += victims.possible
            most += victims.most
        usages[usage.node.id] = usage.plus(action.allocation)
    return _Victims(possible, most)


def _victims_on(usage: Usage, placer: Placer) -> _Victims | None:
    """Nomad goes to a higher priority only when the lower ones together do not free enough."""
    world, shortages = placer.world, placer.demand.shortages(usage)
    if not shortages or any(each.dimension not in _EVICTED_FOR for each in shortages):
        return None
    by_priority = defaultdict(list)
    for each in usage.allocations:
        if each.job == placer.job.key:
            return None  # Nomad counts it as free room, and may evict too little
        if job := world.job_of(each):
            by_priority[job.priority].append(each)
    possible: list[Allocation] = []
    for priority in sorted(by_priority):
        if not may_evict(placer.job, priority, world.rules):
            break
        possible += by_priority[priority]
        most = max(_most_needed(possible, each) for each in shortages)
        if most <= len(possible):
            return _Victims([each for each in possible if each.live], most)
    return None


def _most_needed(allocations: list[Allocation], shortage: Shortage) -> int:
    """How many it takes if the smallest go first. More than there are, if all are too little."""
    freed = list(accumulate(sorted(map(RESOURCES[shortage.dimension].held, allocations))))
    return 1 + bisect_left(freed, shortage.needed - shortage.available)


def could_wake_others(world: World, node_ids: Collection[str]) -> bool:
    """Whether a job that waits for room could take some on these nodes."""
    stage, state = world.stage, world.state
    waiting = {}
    for key, job in state.jobs.items():
        may_wait = job.on_every_node or key in stage.short or key in (state.blocked or ())
        if may_wait and key not in stage.jobs and is_active(job):
            waiting[key] = job
    state.require_specs(waiting)
    for key, job in waiting.items():
        if _is_too_large(world, job):
            continue
        for group in job.groups:
            wanted = set(world.candidates(stage.asks(job, group)[0]).ids.intersection(node_ids))
            if job.on_every_node:
                wanted -= {each.node_id for each in world.census(key).of(group.name).values()}
            if wanted:
                return True
    return False


def _is_too_large(world: World, job: Job) -> bool:
    """Whether no node could take any of its groups, even if it were empty."""
    for group in job.groups:
        feasibility, request = world.stage.asks(job, group)
        nodes = map(world.node, world.candidates(feasibility).ordered)
        if any(request.fits(Usage.of(node, (), world.rules)) for node in nodes):
            return False
    return True


def movers(stage: Stage, victims: list[Allocation]) -> list[Queue] | None:
    """The victims' groups, in a run that moves one of each. None if anything else comes of it."""
    stage.state.require_specs(each.job for each in victims)
    samples = {(each.job, each.group): each for each in victims}
    run = Run(replace(stage, jobs={}, rescheduled=list(samples.values())), seed=0)
    if not _only_moves(run, len(samples)):
        return None
    return [queue for queue in run.queues if queue.displaced]


def _have_room(stage: Stage, victims: _Victims, usages: Usages) -> bool:
    queues = movers(stage, victims.possible)
    if queues is None:
        return False
    sizes = [room.Load.of(queue.placer, 1) for queue in queues]
    crowd = room.Load.crowd(sizes)._replace(number=victims.most - 1)
    proved: set[Hashable] = set()  # many groups ask the same of the same nodes
    for queue, own in zip(queues, sizes, strict=True):
        used = features(queue)
        if not used <= room.COVERED:
            return False
        question = (queue.placer.needs.key, own) if used <= room.IN_SLOTS else queue
        if question not in proved and not room.fits_somewhere(queue, own, [crowd], usages):
            return False
        proved.add(question)
    return True


def _only_moves(run: Run, count: int) -> bool:
    actions = run.world.actions
    if len(actions) != count or any(each.kind != "migrate" for each in actions):
        return False
    for queue in run.queues:
        if queue.blocked or queue.halted or queue.canaries_wanted or queue.outdated:
            return False
    return not doubts(run)
