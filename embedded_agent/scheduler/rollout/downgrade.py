"""While canaries wait, an allocation that moves or has failed starts as the promoted version."""

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.scheduler.placement.computed_class import computed_class, escapes_classes
from embedded_agent.scheduler.placement.feasibility import Candidates
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue

_VERSIONS_KEPT = 6  # of each job, besides its last stable one


def successor_job(queue: Queue, previous: Allocation) -> Job:
    """Where the promoted version is gone, or older than the allocation, Nomad takes the newest."""
    state, name = queue.world.state, queue.group.name
    deployment = state.deployments.get(queue.key)
    version = deployment.promoted_version(name) if deployment else None
    job = None if version is None else state.job_at(queue.key, version)
    if job is None:  # no deployment says, as in a job that had no update block
        job = queue.world.job_of(previous)
    elif not job.stable and queue.job.version - job.version >= _VERSIONS_KEPT:
        job = None
    if job and job.group(name) and job.version >= previous.job_version:
        return job
    return queue.job


def downgraded_placer(queue: Queue, job: Job) -> Placer:
    group = job.group(queue.group.name)
    assert group
    placer = Placer(queue.world, job, group)
    if queue.world.rules.quirks and not (escapes_classes(group) or escapes_classes(queue.group)):
        _rule_out_classes(queue, placer)
    return placer


def _rule_out_classes(queue: Queue, placer: Placer) -> None:
    """An evaluation remembers which node classes fail a group, whatever the version.

    It first tries to update each outdated allocation in place, and so rules out the class of every
    such node that the new version's constraints reject.
    """
    world, newest = queue.world, queue.placer.needs
    old = queue.census.not_of_version(queue.group.name, queue.job.version)
    tried = map(world.node, {each.node_id for each in old if world.stage.why_replaced(each) == ""})
    rejected = [node for node in tried if newest.in_scope(node) and not newest.suits(node)]
    if not rejected:
        return
    classes, before = set(map(computed_class, rejected)), placer.candidates
    kept = tuple(each for each in before.ordered if computed_class(world.node(each)) not in classes)
    placer.candidates = Candidates(frozenset(kept), kept, before.in_scope)
    queue.rules_out_old_nodes |= len(kept) < len(before.ordered)
