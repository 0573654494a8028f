"""A cluster's nodes, jobs and allocations."""

from collections import Counter
from collections.abc import Iterator, Sequence

from console.health.jobs import JobHealth, job_health
from console.health.nodes import node_status
from console.health.problems import CRITICAL, WARNINGS
from console.health.signs import Signs
from console.health.tasks import allocation_status, restarts_of
from console.reports.changes import allocation_name, by_name, job_name, node_name
from console.reports.cluster import Json
from console.reports.document import Block, Cell, Heading, Paragraph, Table, Toned
from console.reports.notices import notice_fields
from console.reports.plan import warning_blocks
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import size
from embedded_agent.model.usage import Usage


def status_blocks(state: ClusterState, signs: Signs) -> Iterator[Block]:
    yield from warning_blocks("Warnings", state.caveats)
    columns = (
        "node",
        "status",
        "datacenter",
        "pool",
        "class",
        "pinned cores",
        "MHz",
        "memory",
        "allocs",
    )
    if not state.unseen_nodes:
        yield Heading("Nodes")
        yield Table(columns, [_node_row(state.usage(node_id)) for node_id in state.nodes])
    if not state.jobs:
        yield Paragraph("There are no jobs.")
        return
    yield Heading("Jobs")
    yield Table(
        ("job", "type", "priority", "version", "running", "status", "restarts"),
        [_job_row(job, health) for job, health in _jobs(state, signs)],
    )
    if allocations := _current(state):
        yield Heading("Allocations")
        yield Table(
            ("allocation", "ID", "node", "status", "version", "MHz", "memory", "core IDs"),
            [_allocation_row(each, state, signs) for each in allocations],
        )


def status_fields(state: ClusterState, signs: Signs) -> Json:
    allocations = _current(state)
    running = Counter(each.job for each in allocations if each.live)
    return {
        "nodes": [_node(state.usage(node_id).on_offer) for node_id in state.nodes],
        "jobs": [
            {
                "namespace": job.namespace,
                "id": job.id,
                "version": job.version,
                "type": job.type,
                "priority": job.priority,
                "stopped": job.stopped,
                "running": running[job.key],
                "status": health.status,
                "restarts": health.restarts,
            }
            for job, health in _jobs(state, signs)
        ],
        "allocations": [_allocation(each, state, signs) for each in allocations],
        **notice_fields(state.notices),
    }


def _jobs(state: ClusterState, signs: Signs) -> Iterator[tuple[Job, JobHealth]]:
    for _, job in sorted(state.jobs.items()):
        yield job, job_health(state, job, signs.reports, signs.now)


def _toned(status: str) -> Cell:
    if status in CRITICAL:
        return Toned(status, "bad")
    return Toned(status, "doubtful") if status in WARNINGS else status


def _current(state: ClusterState) -> list[Allocation]:
    return by_name(each for each in state.allocations() if each.holds_resources)


def _node(usage: Usage) -> Json:
    node = usage.node
    return {
        "id": node.id,
        "name": node.name,
        "status": node.status,
        "eligible": node.eligible,
        "draining": node.drain is not None,
        "datacenter": node.datacenter,
        "pool": node.pool,
        "class": node.node_class,
        "cpu_mhz": usage.capacity_mhz,
        "free_cpu_mhz": usage.free_mhz,
        "memory_mb": usage.capacity_memory_mb,
        "free_memory_mb": usage.free_memory_mb,
        "free_cores": cpuset.ids(usage.free_cores),
        "grantable_cores": usage.grantable_cores,
    }


def _allocation(allocation: Allocation, state: ClusterState, signs: Signs) -> Json:
    return {
        "id": allocation.id,
        "name": allocation.name,
        "namespace": allocation.job.namespace,
        "job": allocation.job.id,
        "group": allocation.group,
        "job_version": allocation.job_version,
        "node": node_name(state, allocation.node_id),
        "status": allocation.status,
        "desired": allocation.desired,
        "cores": cpuset.ids(allocation.cores),
        "cpu_mhz": allocation.cpu_mhz,
        "memory_mb": allocation.memory_mb,
        "restarts": restarts_of(signs.reports.get(allocation.id)),
    }


def _node_row(usage: Usage) -> Sequence[Cell]:
    node, cores = usage.node, usage.node.topology.usable.bit_count()
    status = node_status(node)
    place = node.datacenter, node.pool, node.node_class
    if usage.on_offer is not usage:
        return node.name, _toned(status), *place, "-", "-", "-", str(len(usage.allocations))
    memory, free = usage.capacity_memory_mb, usage.free_cores.bit_count()
    lack = f", MHz for {usage.grantable_cores} more" if usage.grantable_cores < free else ""
    return (
        node.name,
        Toned(status, "good" if node.accepts_work else "doubtful"),
        *place,
        f"{cores - free} / {cores}{lack}",
        f"{usage.capacity_mhz - usage.free_mhz:,} / {usage.capacity_mhz:,}",
        f"{size(memory - usage.free_memory_mb)} / {size(memory)}",
        str(len(usage.allocations)),
    )


def _job_row(job: Job, health: JobHealth) -> Sequence[Cell]:
    running: Cell = f"{health.running:,}"
    if job.stopped:
        running = Toned("stopped", "dim")
    elif health.wanted is not None:
        is_short = health.running < health.wanted
        running = Toned(f"{health.running:,} of {health.wanted:,}", "bad" if is_short else "plain")
    facts = job_name(job.key), job.type, str(job.priority), str(job.version)
    return *facts, running, _toned(health.status), f"{health.restarts:,}" if health.restarts else ""


def _allocation_row(allocation: Allocation, state: ClusterState, signs: Signs) -> Sequence[Cell]:
    status = allocation_status(allocation, signs.reports.get(allocation.id), signs.now)
    return (
        allocation_name(allocation),
        Toned(allocation.id[:8], "dim"),
        node_name(state, allocation.node_id),
        _toned(status),
        str(allocation.job_version),
        f"{allocation.cpu_mhz:,}",
        size(allocation.memory_mb),
        cpuset.show(allocation.cores),
    )
