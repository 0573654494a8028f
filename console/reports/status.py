"""A cluster's nodes, jobs and allocations."""

from collections import Counter
from collections.abc import Iterator, Sequence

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


def status_blocks(state: ClusterState) -> Iterator[Block]:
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
        ("job", "type", "priority", "version", "running"),
        [_job_row(job, state) for _, job in sorted(state.jobs.items())],
    )
    if allocations := _current(state):
        yield Heading("Allocations")
        yield Table(
            ("allocation", "ID", "node", "status", "version", "MHz", "memory", "core IDs"),
            [_allocation_row(each, state) for each in allocations],
        )


def status_fields(state: ClusterState) -> Json:
    allocations = _current(state)
    running = Counter(each.job for each in allocations if each.live)
    return {
        "nodes": [_node(state.usage(node_id)) for node_id in state.nodes],
        "jobs": [
            {
                "namespace": key.namespace,
                "id": key.id,
                "version": job.version,
                "type": job.type,
                "priority": job.priority,
                "stopped": job.stopped,
                "running": running[key],
            }
            for key, job in sorted(state.jobs.items())
        ],
        "allocations": [_allocation(each, state) for each in allocations],
        **notice_fields(state.notices),
    }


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


def _allocation(allocation: Allocation, state: ClusterState) -> Json:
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
    }


def _node_row(usage: Usage) -> Sequence[Cell]:
    node, cores = usage.node, usage.node.topology.usable.bit_count()
    closed = "draining" if node.drain else "" if node.eligible else "ineligible"
    status = closed if closed and node.status == "ready" else node.status
    memory, free = usage.capacity_memory_mb, usage.free_cores.bit_count()
    lack = f", MHz for {usage.grantable_cores} more" if usage.grantable_cores < free else ""
    return (
        node.name,
        Toned(status, "good" if node.accepts_work else "doubtful"),
        node.datacenter,
        node.pool,
        node.node_class,
        f"{cores - free} / {cores}{lack}",
        f"{usage.capacity_mhz - usage.free_mhz:,} / {usage.capacity_mhz:,}",
        f"{size(memory - usage.free_memory_mb)} / {size(memory)}",
        str(len(usage.allocations)),
    )


def _job_row(job: Job, state: ClusterState) -> Sequence[Cell]:
    live = sum(each.live for each in state.allocations_of(job.key))
    wanted = job.total_count
    running: Cell = f"{live:,}"
    if job.stopped:
        running = Toned("stopped", "dim")
    elif job.type == "service":
        running = Toned(f"{live:,} of {wanted:,}", "bad" if live < wanted else "plain")
    return job_name(job.key), job.type, str(job.priority), str(job.version), running


def _allocation_row(allocation: Allocation, state: ClusterState) -> Sequence[Cell]:
    status = allocation.status if allocation.desired == "run" else "stopping"
    return (
        allocation_name(allocation),
        Toned(allocation.id[:8], "dim"),
        node_name(state, allocation.node_id),
        f"{status} canary" if allocation.canary else status,
        str(allocation.job_version),
        f"{allocation.cpu_mhz:,}",
        size(allocation.memory_mb),
        cpuset.show(allocation.cores),
    )
