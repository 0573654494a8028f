"""Lists of allocations."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct

from console.screens.links import AllocationLink
from console.screens.listing import cells
from console.screens.listing.view import Source, View
from console.screens.resources.allocation_actions import ALLOCATION_ACTIONS
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.state import ClusterState
from widgets.lines import Span
from widgets.table.columns import Column


class AllocationRow(Struct, frozen=True, gc=False):
    allocation: Allocation
    node_name: str
    task: str = ""


def node_name(state: ClusterState, node_id: str) -> str:
    return state.node_name(node_id)


def allocation_status(allocation: Allocation) -> str:
    if allocation.desired != "run":
        if allocation.holds_resources:
            return "stopping"
        if allocation.status == "complete":
            return "evicted" if allocation.desired == "evict" else "stopped"
    if allocation.status == "running" and allocation.healthy is False:
        return "unhealthy"
    canary = allocation.canary and allocation.holds_resources
    return f"{allocation.status} canary" if canary else allocation.status


def ports(allocation: Allocation) -> str:
    return " ".join(f"{port.label}:{port.number}" for port in allocation.ports)


def _in_order(row: AllocationRow) -> str:
    """Those that have ended come last, and [2] comes before [10]."""
    each = row.allocation
    return f"{not each.holds_resources:d}{each.job.id}\0{each.group}\0{len(each.name):4}{each.name}"


def _name(row: AllocationRow) -> Span:
    running = row.allocation.holds_resources
    return Span(row.allocation.name, "foreground" if running else "muted", bold=running)


COLUMNS: list[Column[AllocationRow]] = [
    Column("Allocation", lambda row: row.allocation.name, _name, _in_order),
    cells.id_column(lambda row: row.allocation.id, spare=1),
    cells.namespace_column(lambda row: row.allocation.job, spare=7),
    cells.status_column(lambda row: allocation_status(row.allocation)),
    Column("Node", lambda row: row.node_name, rank=lambda row: cells.natural(row.node_name)),
    cells.count_column("Ver", lambda row: row.allocation.job_version, spare=5),
    Column(
        "Core IDs",
        lambda row: cpuset.show(row.allocation.cores) if row.allocation.cores else "",
        lambda row: Span(cpuset.show(row.allocation.cores), "primary"),
        lambda row: row.allocation.cores.bit_count(),
        exported_as="cores",
        searched=False,
        spare=3,
    ),
    cells.count_column("MHz", lambda row: row.allocation.cpu_mhz, spare=6),
    cells.count_column("MiB", lambda row: row.allocation.memory_mb, spare=4),
    cells.text_column("Ports", lambda row: ports(row.allocation), spare=8),
    cells.time_column("Age", lambda row: row.allocation.created_at, cells.age, spare=2),
]


def raw_allocation(source: Source, allocation: Allocation) -> object:
    ours = msgspec.to_builtins(allocation) | {"cores": cpuset.ids(allocation.cores)}
    return source.raw("allocation", allocation.id, allocation.job.namespace, ours)


def allocations_view(
    allocations: Callable[[Source], Iterable[Allocation]], without: str = "", title: str = "Allocs"
) -> View[AllocationRow]:
    """`without` is a column that would say the same on every row."""
    return View(
        title,
        [column for column in COLUMNS if column.title != without],
        lambda source: [
            AllocationRow(each, node_name(source.state, each.node_id))
            for each in allocations(source)
        ],
        key=lambda row: row.allocation.id,
        empty="No allocations.",
        opens=lambda row: AllocationLink(row.allocation.job, row.allocation.id),
        actions=ALLOCATION_ACTIONS,
        copied=lambda row: row.allocation.id,
        raw=lambda source, row: raw_allocation(source, row.allocation),
    )


def all_allocations() -> View[AllocationRow]:
    return allocations_view(
        lambda source: (each for each in source.state.allocations() if source.shows(each.job))
    )
