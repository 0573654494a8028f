"""Warnings about volumes: those that are not known, and where Nomad races or errs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey, VolumeRequest
from embedded_agent.model.node import HostVolume
from embedded_agent.model.notice import Notice
from embedded_agent.model.volumes import ONE_WRITER_ON_A_HOST, SINGLE_WRITER_MODES
from embedded_agent.scheduler.placement.volumes.mounts import (
    requests_of,
    written_csi_volumes,
)
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.world import World


def unknown_volumes(queue: Queue) -> Iterator[Notice]:
    known = queue.world.state.volumes
    for request in queue.group.volumes.values():
        if request.type == "csi" and known.csi is None:
            text = (
                f"the CSI volume {request.source} cannot be read here, so its claims and topology"
                " are not checked."
            )
            yield Notice("csi-volume", text, decides=True)
        elif any(each.id and each.id not in known.dynamic for each in _on_nodes(queue, request)):
            text = (
                f"the dynamic host volume {request.source} cannot be read here, so its modes and"
                " claims are not checked. A token needs host-volume-read for that."
            )
            yield Notice("dynamic-host-volume", text, decides=True)


def _on_nodes(queue: Queue, request: VolumeRequest) -> Iterator[HostVolume]:
    """The host volumes that it could mount, on the nodes that suit the group."""
    if request.type == "csi":
        return
    for node_id in queue.placer.candidates.ordered:
        for name, volume in queue.world.node(node_id).host_volumes.items():
            if name == request.source or (
                request.per_alloc and name.startswith(f"{request.source}[")
            ):
                yield volume


def write_claims(queue: Queue) -> Iterator[Notice]:
    """A client claims its volume only after the placement, and releases it after the stop."""
    world = queue.world
    if not (queue.placements and (claims := queue.placer.volumes.csi)):
        return
    for source in sorted(claims.took_over):
        text = (
            f"it needs the write claim on the CSI volume {source} to be released first. If Nomad"
            " looks too soon, the job stays blocked until something else frees room."
        )
        yield Notice("write-claim", text, decides=True)
    for placement in queue.placements:
        for source, request in written_csi_volumes(placement.allocation, queue.job).items():
            if request.access_mode not in SINGLE_WRITER_MODES or source in claims.ever_written:
                continue
            others = {*claims.other_writers.get(source, ()), *world.stage.jobs} - {queue.key}
            for key in sorted(others):
                if key.namespace == queue.key.namespace and claims.is_written_by(key, source):
                    text = (
                        f"{key.id} writes the CSI volume {source} too. Nomad places both, and"
                        " only the first to claim it can start."
                    )
                    yield Notice("write-claim", text, decides=True)


def sticky_volumes(queue: Queue) -> Iterator[Notice]:
    requests, world = queue.group.volumes.values(), queue.world
    sticky = [each for each in requests if each.sticky]
    if not (sticky and queue.placers and world.rules.quirks):
        return
    if queue.placer.volumes.sticky and queue.placer.volumes.sticky.could_stray:
        text = "Nomad may give it another node's volume in place of the sticky one that it claimed."
        yield Notice("sticky-strays", text)
    candidates, on_host = queue.placer.candidates.ids, [r for r in requests if r.type != "csi"]
    nodes = [each for each in world.state.nodes.values() if each.accepts_work]
    unsuited = [n for n in nodes if n.id not in candidates and queue.placer.needs.in_scope(n)]
    for request in sticky:
        found = [
            n.host_volumes[request.source] for n in unsuited if request.source in n.host_volumes
        ]
        if not world.rules.sticky_needs_dynamic_volume and not all(each.id for each in found):
            text = (
                f"the sticky volume {request.source} is a static one on some nodes. If Nomad picks"
                " such a node, the whole evaluation fails."
            )
            yield Notice("sticky-volume", text, decides=True)
        if world.rules.sticky_volume_excuses_others and found and len(on_host) > 1:
            text = (
                f"Nomad may take a node that has the sticky volume {request.source} and lacks the"
                " group's other volumes."
            )
            yield Notice("sticky-volume", text, decides=True)


def single_writer_conflicts(run: Run) -> Iterator[Notice]:
    """The scheduler does not see these, so it may choose such a node until the evaluation fails."""
    world, state = run.world, run.stage.state
    if not (state.volumes.dynamic and world.rules.quirks):
        return
    jobs = [*run.stage.jobs.values(), *state.older_jobs.values()]
    keys = {job.key for job in jobs if _has_single_writer(job)}
    for key, job in _jobs_beside_single_writer_volumes(run).items():
        if state.from_job(key, "has a single writer", partial(_has_single_writer, job)):
            keys.add(key)
    groups = [live for key in keys for live in world.census(key).groups.values()]
    before = [each for key in keys for each in state.allocations_of(key) if each.live]
    nodes = {each.node_id for live in groups for each in live.values()}
    nodes.update(each.node_id for each in before if each.node_id in state.nodes)
    placing = [queue for queue in run.queues if queue.placers]
    for node_id in sorted(nodes):
        earlier = _shared_source(world, state.allocations_on(node_id))
        source = earlier or _shared_source(world, world.usage[node_id].allocations)
        rivals = [queue for queue in placing if node_id in queue.placer.candidates.ids]
        if source and rivals:
            evaluations = {(q.key, p.action.wave) for q in rivals for p in q.placements if p.action}
            text = (
                f"On {world.node(node_id).name}, a single writer shares the host volume {source}"
                " with another allocation. While it does, Nomad's leader rejects every placement"
                " on that node, and an evaluation that keeps choosing it fails."
            )
            yield Notice("single-writer", text, decides=bool(earlier) or len(evaluations) > 1)


def _jobs_beside_single_writer_volumes(run: Run) -> dict[JobKey, Job]:
    """The jobs that the run evaluates, or that are on a node with a single-writer volume."""
    state, keys = run.stage.state, list(run.rollouts)
    for volume in state.volumes.dynamic.values():
        if any(access == ONE_WRITER_ON_A_HOST for access, _ in volume.capabilities):
            keys += (each.job for each in state.allocations_on(volume.node_id) if each.live)
    state.require_specs(keys)
    return {key: state.jobs[key] for key in keys if key in state.jobs}


def _has_single_writer(job: Job) -> bool:
    requests = (each for group in job.groups for each in group.volumes.values())
    return any(each.access_mode == ONE_WRITER_ON_A_HOST for each in requests)


def _shared_source(world: World, allocations: Iterable[Allocation]) -> str:
    """The leader compares sources without their index, so per_alloc volumes collide too."""
    holders = [each for each in allocations if each.holds_resources]
    requests = [request for each in holders for request in requests_of(each, world.job_of(each))]
    users = Counter(each.source for each in requests)
    exclusive = (each.source for each in requests if each.access_mode == ONE_WRITER_ON_A_HOST)
    return next((source for source in exclusive if users[source] > 1), "")
