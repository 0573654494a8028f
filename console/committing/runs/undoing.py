"""What a run has to put back, and what it must leave because it is no longer the run's."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import structs

from console.clusters.protocol import Cluster
from console.committing.runs.health import (
    Waiting,
    group_name,
    has_failed,
    is_healthy,
    members,
    names,
    service_group,
)
from console.committing.runs.journal import HeldCount, HeldNode, RunRecord
from console.reports.changes import job_name
from embedded_agent.jobspec.scaling import scaled
from embedded_agent.model.draft import (
    CancelDrain,
    Change,
    Draft,
    DrainNode,
    RevertJob,
    ScaleGroup,
    SetEligibility,
)
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState


class Undoing(NamedTuple):
    changes: list[Change]
    left: list[str]  # a sentence for each thing that stays as it is
    warnings: tuple[str, ...] = ()


def with_holds(record: RunRecord, draft: Draft, state: ClusterState, steering: bool) -> RunRecord:
    """The record with all that undoing the draft would take."""
    nodes, counts = dict(record.nodes), {(c.job, c.group): c for c in record.counts}
    for change in draft.changes:
        match change:
            case SetEligibility(node_id, False) | DrainNode(node_id):
                node, held = state.nodes[node_id], nodes.get(node_id)
                if held is None or node.eligible:
                    unsafe = bool(held and held.unsafe)
                    held = HeldNode(node.modify_index, node.eligible, steering, unsafe=unsafe)
                if isinstance(change, DrainNode):
                    held = structs.replace(held, drains=held.drains + 1)
                nodes[node_id] = held
            case ScaleGroup(key, name, count) if group := state.jobs[key].group(name):
                version = state.jobs[key].version
                counts[key, name] = HeldCount(key, name, group.count, count, version)
    return structs.replace(record, nodes=nodes, counts=tuple(counts.values()))


def of_nodes(cluster: Cluster, record: RunRecord, node_ids: Iterable[str]) -> Undoing:
    undoing = Undoing([], [])
    for node_id in node_ids:
        node, held = cluster.state.nodes.get(node_id), record.nodes[node_id]
        if node is None or node.eligible or not (held.was_eligible or node.drain or held.unsafe):
            continue
        if held.unsafe:
            undoing.left.append(f"{node.name} stays out of service: its command has not succeeded")
        elif _has_another_owner(cluster, node, held):
            undoing.left.append(f"{node.name} stays ineligible: someone else has changed it since")
        elif node.drain:
            undoing.changes.append(CancelDrain(node_id, held.was_eligible))
        else:
            undoing.changes.append(SetEligibility(node_id, True))
    return undoing


def _has_another_owner(cluster: Cluster, node: Node, held: HeldNode) -> bool:
    support = cluster.run_support()
    changes = support.node_changes(node.id, held.index) if support else []
    drains = max(changes.count("drained"), 1 if node.drain else 0)
    return "opened" in changes or drains > held.drains


def of_counts(state: ClusterState, counts: Iterable[HeldCount]) -> Undoing:
    undoing = Undoing([], [])
    for held in counts:
        job = state.jobs.get(held.job)
        group = job.group(held.group) if job and not job.stopped else None
        if group is None or group.count == held.before:
            continue
        if group.count == held.count:
            undoing.changes.append(ScaleGroup(held.job, held.group, held.before))
        else:
            name = group_name((held.job, held.group))
            undoing.left.append(
                f"{name} stays at {group.count:,}: someone else has scaled it since"
            )
    return undoing


def outages(state: ClusterState, changes: Iterable[Change]) -> Iterator[str]:
    """Nomad scales a group down from its highest index, however healthy the rest are."""
    for change in changes:
        if isinstance(change, ScaleGroup):
            key = change.job, change.group
            healthy = list(filter(is_healthy, members(state, key)))
            if healthy and all(each.index >= change.count for each in healthy):
                yield f"{group_name(key)} goes down: only {names(healthy)} is healthy, and it stops"


def before_scaling_back(state: ClusterState, held: HeldCount) -> Waiting | None:
    """Nomad scales no job during a deployment, and might stop the only healthy allocation."""
    key = held.job, held.group
    if not of_counts(state, [held]).changes or past_failed_scaling(state, held):
        return None
    if wait := before_scaling(state, held.job):
        return wait
    undecided = [each for each in members(state, key) if each.live and each.healthy is None]
    if undecided and service_group(state, key):
        return Waiting(f"{group_name(key)} is starting")
    return None


def before_scaling(state: ClusterState, key: JobKey) -> Waiting | None:
    deployment = state.deployments.get(key)
    if deployment is None or deployment.has_ended:
        return None
    name = f"the deployment of {job_name(deployment.job)}"
    if deployment.awaits_promotion:
        return Waiting(f"{name} awaits promotion, and Nomad scales no job during one", True)
    return Waiting(f"{name} is {deployment.status}", hopeless=deployment.status == "paused")


def past_failed_scaling(state: ClusterState, held: HeldCount) -> RevertJob | None:
    """The way back where the run's own scaling has failed or found no room.

    Its deployment lasts until the progress deadline. Unlike a scaling, a revert need not wait.
    """
    job, deployment = state.jobs[held.job], state.deployments.get(held.job)
    if job.version != held.version + 1 or deployment is None or deployment.has_ended:
        return None
    current = [each for each in members(state, (held.job, held.group)) if each.desired == "run"]
    if not (any(map(has_failed, current)) or held.job in (state.blocked or ())):
        return None
    before = scaled(job, ScaleGroup(held.job, held.group, held.before))
    return RevertJob(held.job, structs.replace(before, version=held.version))
