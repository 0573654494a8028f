"""Which allocations a rebalance may move, and why it leaves the others where they are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Literal

from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.staging import Stage

Reason = Literal[
    "excluded", "node", "unsettled", "migrate", "sticky-volume", "not-replaced", "wanted",
    "deploying", "batch", "stateful", "lone",
    "no-room", "no-move",
]  # fmt: skip
WORDS: dict[Reason, str] = {
    "excluded": "it is excluded",
    "node": "its node is draining, or not ready",
    "unsettled": "its job has allocations that are missing, unhealthy or outdated",
    "migrate": "its migrate block lets nothing move",
    "sticky-volume": "its sticky volume ties it to its node",
    "not-replaced": "Nomad would not replace it",
    "wanted": "room is being made for its job",
    "deploying": "its deployment is under way",
    "batch": "it is batch work, which would start again",
    "stateful": "it has local state",
    "lone": "it is the only instance, so a move is an outage",
    "no-room": "no node that suits it has room",
    "no-move": "no node that suits it has room, or the moves have run out",
}


def work_of(state: ClusterState) -> list[Allocation]:
    """What keeps nodes from being empty. A system job's allocations go with their nodes.

    The order is by name, since a move changes an allocation's ID.
    """
    everywhere = {key for key, job in state.jobs.items() if job.on_every_node}
    found = [
        each
        for each in state.allocations()
        if each.desired == "run"
        and each.holds_resources
        and each.job not in everywhere
        and each.node_id in state.nodes
    ]
    return sorted(found, key=lambda a: (a.job, a.group, len(a.name), a.name, a.node_id))


def names_of(allocation: Allocation) -> tuple[str, ...]:
    """What a pattern may match."""
    job = allocation.job
    names = job.id, f"{job.id}.{allocation.group}", allocation.name
    return *names, *(f"{job.namespace}/{each}" for each in names)


def matches(patterns: Iterable[str], *names: str) -> bool:
    """An allocation's name has brackets, so a pattern also matches its own text."""
    return any(each == name or fnmatchcase(name, each) for each in patterns for name in names)


def why_untouchable(node: Node, terms: Terms) -> Reason | None:
    if node.drain or node.status != "ready":
        return "node"
    return "excluded" if matches(terms.exclude, node.name) else None


def reasons_to_stay(
    stage: Stage, work: list[Allocation], terms: Terms
) -> dict[str, tuple[Reason, ...]]:
    """Why allocations may not move, by ID. The stage's jobs are those that room is made for."""
    state, by_job = stage.state, defaultdict(list)
    for each in work:
        by_job[each.job].append(each)
    state.require_specs(by_job)
    of_nodes = {node.id: why_untouchable(node, terms) for node in state.nodes.values()}
    found = {}
    for key, own in by_job.items():
        of_groups = _of_groups(stage, state.jobs.get(key), own, terms)
        for each in own:
            reasons = of_groups.get(each.group, ("unsettled",))
            if of_node := of_nodes[each.node_id]:
                reasons = (of_node,)
            elif terms.exclude and matches(terms.exclude, *names_of(each)):
                reasons = ("excluded",)
            elif not (reasons or _is_settled(each, state.jobs[key])):
                reasons = ("unsettled",)
            if reasons:
                found[each.id] = reasons
    return found


def _of_groups(
    stage: Stage, job: Job | None, own: list[Allocation], terms: Terms
) -> dict[str, tuple[Reason, ...]]:
    if job is None or job.stopped:
        return {}
    of_job = _of_job(stage, job, own)
    found = {}
    for group in job.groups:
        reasons = [*of_job, *_of_group(job, group)]
        found[group.name] = tuple(each for each in reasons if each not in terms.include)
    if job.type == "batch":
        for name, allocation in {each.group: each for each in own}.items():
            if found.get(name) == () and not _is_replaced(stage, allocation):
                found[name] = ("not-replaced",)
    return found


def _of_job(stage: Stage, job: Job, own: list[Allocation]) -> list[Reason]:
    """A move has the whole job evaluated, so Nomad would do whatever else is due in it too."""
    state, deployment = stage.state, stage.state.deployments.get(job.key)
    if job.key in stage.jobs:
        return ["wanted"]
    if job.key in (state.blocked or ()):
        return ["unsettled"]
    if deployment and not deployment.has_nothing_left:
        return ["deploying"]
    is_whole = job.runs_to_completion or len(own) == job.total_count
    has_twins = len({each.name for each in own}) < len(own)
    if not is_whole or has_twins or job.key in stage.short:
        return ["unsettled"]
    return [] if all(_is_settled(each, job) for each in own) else ["unsettled"]


def _is_settled(allocation: Allocation, job: Job) -> bool:
    is_well = allocation.status == "running" and allocation.healthy is not False
    return is_well and allocation.job_version == job.version and not allocation.canary


def _of_group(job: Job, group: TaskGroup) -> Iterator[Reason]:
    volumes = group.volumes.values()
    if job.type == "service" and group.migrate and not group.migrate.max_parallel:
        yield "migrate"
    if any(each.sticky for each in volumes):
        yield "sticky-volume"
    if job.type == "batch":
        yield "batch"
    writes_to_host = any(each.type != "csi" and not each.read_only for each in volumes)
    if group.disk.sticky or group.disk.migrate or writes_to_host:
        yield "stateful"
    if job.type == "service" and group.count == 1:
        yield "lone"


def stop_alone(stage: Stage, allocation: Allocation) -> Run:
    """What the scheduler does if this allocation is stopped, and nothing else changes."""
    return Run(replace(stage, jobs={}, rescheduled=[allocation]), 0)


def _is_replaced(stage: Stage, allocation: Allocation) -> bool:
    queues = stop_alone(stage, allocation).rollouts[allocation.job].queues
    return allocation.group in queues and not queues[allocation.group].given_up
