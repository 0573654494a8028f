"""Lists of allocations."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct

from console.clusters.records import TaskReport
from console.health.tasks import allocation_status, restarts_of
from console.screens.links import AllocationLink
from console.screens.listing import cells
from console.screens.listing.view import Source, View
from console.screens.resources.allocation_actions import ALLOCATION_ACTIONS
from console.screens.resources.vitals import (
    Vitals,
    reports_for,
    restarts_column,
    used_columns,
    vitals_of,
)
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from widgets.lines import Span
from widgets.table.columns import Column


class AllocationRow(Struct, frozen=True, gc=False):
    allocation: Allocation
    node_name: str
    vitals: Vitals
    report: TaskReport | None  # if one of its tasks has restarted or failed
    task: str = ""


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
    cells.id_column(lambda row: row.allocation.id, spare=2),
    cells.namespace_column(lambda row: row.allocation.job, spare=7),
    cells.status_column(lambda row: allocation_status(row.allocation, row.report, cells.now())),
    Column("Node", lambda row: row.node_name, rank=lambda row: cells.natural(row.node_name)),
    restarts_column(lambda row: restarts_of(row.report), spare=1),
    *used_columns(lambda row: row.vitals.shares([row.allocation]), lambda row: row.vitals, spare=1),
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

    def rows(source: Source) -> list[AllocationRow]:
        vitals, reports, node_name = vitals_of(source), reports_for(source), source.state.node_name
        return [
            AllocationRow(each, node_name(each.node_id), vitals, reports.get(each.id))
            for each in allocations(source)
        ]

    return View(
        title,
        [column for column in COLUMNS if column.title != without],
        rows,
        key=lambda row: row.allocation.id,
        empty="No allocations.",
        opens=lambda row: AllocationLink(row.allocation.job, row.allocation.id),
        actions=ALLOCATION_ACTIONS,
        copied=lambda row: row.allocation.id,
        raw=lambda source, row: raw_allocation(source, row.allocation),
        measure=lambda source, rows: vitals_of(source).measuring(row.allocation for row in rows),
    )


def all_allocations() -> View[AllocationRow]:
    return allocations_view(
        lambda source: (each for each in source.state.allocations() if source.shows(each.job))
    )
