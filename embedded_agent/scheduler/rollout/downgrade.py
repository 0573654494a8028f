"""While canaries wait, an allocation that moves or has failed starts as the promoted version."""

from collections.abc import Hashable, Set

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.scheduler.placement.computed_class import computed_class, escapes_classes
from embedded_agent.scheduler.placement.feasibility import Candidates
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue

_VERSIONS_KEPT = 6  # of each job, besides its last stable one
_SHARE_OF_CLASSES_MET = 0.75  # any share would do that lets the runs differ


class Downgrades:
    """The placers of older versions, for one attempt of an evaluation."""

    def __init__(self) -> None:
        self.follows_canary = False  # whether this attempt has looked for a canary's node
        self._placers: dict[int, Placer] = {}  # by job version

    def placer_for(self, queue: Queue, previous: Allocation) -> Placer:
        job = _successor_job(queue, previous)
        if job.version == queue.job.version:
            return queue.placer
        if job.version not in self._placers:
            self._placers[job.version] = _placer(queue, job, self.follows_canary)
        return self._placers[job.version]


def _successor_job(queue: Queue, previous: Allocation) -> Job:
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


def _placer(queue: Queue, job: Job, follows_canary: bool) -> Placer:
    """An evaluation remembers which node classes pass or fail a group, whatever the version.

    So the classes that it has already judged for the newest version stay judged so.
    """
    group = job.group(queue.group.name)
    assert group
    world, placer = queue.world, Placer(queue.world, job, group)
    if not world.rules.quirks or escapes_classes(group) or escapes_classes(queue.group):
        return placer
    own, newest = placer.candidates, queue.placer.candidates
    judged = _tried_in_place(queue)
    if follows_canary:
        judged |= _met_by_canary(queue, own.ids ^ newest.ids)
    if not judged:
        return placer

    def passes(node_id: str) -> bool:
        node = world.node(node_id)
        if computed_class(node) not in judged:
            return node_id in own.ids
        return node_id in newest.ids and placer.needs.in_scope(node)

    kept = tuple(filter(passes, dict.fromkeys(own.ordered + newest.ordered)))
    placer.candidates = Candidates(frozenset(kept), kept, own.in_scope)
    queue.rules_out_old_nodes |= not own.ids <= placer.candidates.ids
    return placer


def _tried_in_place(queue: Queue) -> set[Hashable]:
    """The node classes that fail the new version when an in-place update is tried.

    Each outdated allocation whose tasks are unchanged is first tried on its own node.
    """
    world, newest = queue.world, queue.placer.needs
    old = queue.census.not_of_version(queue.group.name, queue.job.version)
    tried = map(world.node, {each.node_id for each in old if world.stage.why_replaced(each) == ""})
    return {computed_class(n) for n in tried if newest.in_scope(n) and not newest.suits(n)}


def _met_by_canary(queue: Queue, disputed: Set[str]) -> set[Hashable]:
    """A canary's search meets some classes and not others. `disputed` nodes suit one version."""
    world = queue.world
    nodes = filter(queue.placer.needs.in_scope, map(world.node, sorted(disputed)))
    classes = dict.fromkeys(map(computed_class, nodes))
    world.by_lot |= bool(classes)
    return {each for each in classes if world.rng.random() < _SHARE_OF_CLASSES_MET}
