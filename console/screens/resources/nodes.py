"""The list of nodes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from console.health.nodes import node_status
from console.screens.links import NodeLink
from console.screens.listing import cells
from console.screens.listing.view import Source, View
from console.screens.resources.node_actions import NODE_ACTIONS, node_id_of
from console.screens.resources.vitals import Vitals, used_columns, vitals_of
from embedded_agent.model.draft import (
    AddNode,
    CancelDrain,
    Change,
    DrainNode,
    LoseNode,
    RepairNode,
    ReserveCores,
    SetEligibility,
)
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from themes.glyphs import UNICODE
from widgets.core_map.widget import CoreMap
from widgets.gauges import Part, Stack
from widgets.lines import Line, Piece, Span
from widgets.table.columns import Column

STAGED = {
    DrainNode: "drain",
    CancelDrain: "cancel drain",
    LoseNode: "lose",
    RepairNode: "repair",
    ReserveCores: "reserve cores",
}


class NodeRow(NamedTuple):
    node: Node
    usage: Usage
    vitals: Vitals
    staged: str = ""


class NodeCores(CoreMap, can_focus=False):
    """A core map to look at, beside a table that keeps the keys."""

    def on_mount(self) -> None:
        self.styles.height = "38%"

    def show(self, where: tuple[ClusterState, str]) -> None:  # type: ignore[override]
        state, node_id = where
        super().show(state.nodes.get(node_id), state.allocations_on(node_id), rules=state.rules)


def cores_bar(reserved: int, pinned: int, free: int) -> Stack:
    parts = [
        Part(pinned, "primary"),
        Part(free, "faint", UNICODE.free),
        Part(reserved, "core-reserved", UNICODE.reserved),
    ]
    return Stack(parts, countable=True)


def _pinned(usage: Usage) -> int:
    return (usage.node.topology.usable & ~usage.free_cores).bit_count()


def pinned_cores(usage: Usage) -> list[Piece]:
    if usage.on_offer is not usage:
        return ["  ", cells.NOTHING]
    pinned, free = _pinned(usage), usage.free_cores.bit_count()
    return [f"{pinned:>3}/{pinned + free:<3} ", cores_bar(0, pinned, free)]


def booked_mhz(usage: Usage) -> tuple[int, int]:
    return usage.capacity_mhz - usage.free_mhz, usage.capacity_mhz


def booked_memory(usage: Usage) -> tuple[int, int]:
    return usage.capacity_memory_mb - usage.free_memory_mb, usage.capacity_memory_mb


def _percent(amount: int, capacity: int) -> float:
    return round(100 * amount / max(1, capacity), 1)


def _status(row: NodeRow) -> Line:
    if row.staged:
        return Span(f"{UNICODE.arrow} {row.staged}", "edited", bold=True)
    return cells.status(node_status(row.node))


def booked_bar(usage: Usage, booked: Callable[[Usage], tuple[int, int]], of: str = "") -> Line:
    """A meter of what is booked. A node that is out of reach gets none, as it has no room."""
    return cells.booked(*booked(usage), of) if usage.on_offer is usage else cells.NOTHING


def booked_column(title: str, booked: Callable[[Usage], tuple[int, int]]) -> Column[NodeRow]:
    return Column(
        title,
        lambda row: _percent(*booked(row.usage)),
        lambda row: booked_bar(row.usage, booked),
        searched=False,
    )


CPU_USED: Column[NodeRow]
MEMORY_USED: Column[NodeRow]
CPU_USED, MEMORY_USED = used_columns(
    lambda row: row.vitals.node_shares(row.node), lambda row: row.vitals, 0, ("Used", "Used")
)
COLUMNS: list[Column[NodeRow]] = [
    cells.name_column("Node", lambda row: row.node.name),
    Column(
        "Status",
        lambda row: f"{node_status(row.node)}, staged: {row.staged}".removesuffix(", staged: "),
        _status,
        lambda row: (not row.staged, cells.severity(node_status(row.node))),
    ),
    cells.text_column("Pool", lambda row: row.node.pool, spare=3),
    cells.text_column("DC", lambda row: row.node.datacenter, spare=2),
    cells.text_column("Class", lambda row: row.node.node_class, spare=4),
    cells.count_column("Allocs", lambda row: len(row.usage.allocations), spare=1),
    Column(
        "Pinned cores",
        lambda row: _pinned(row.usage),
        lambda row: pinned_cores(row.usage),
        searched=False,
    ),
    cells.count_column("Free", lambda row: row.usage.on_offer.free_cores.bit_count(), spare=4),
    cells.count_column("MHz for", lambda row: row.usage.on_offer.grantable_cores, spare=4),
    booked_column("CPU booked", booked_mhz),
    CPU_USED,
    booked_column("Mem booked", booked_memory),
    MEMORY_USED,
    cells.text_column("Version", lambda row: row.node.attributes.get("nomad.version", ""), spare=6),
    cells.id_column(lambda row: row.node.id, spare=5),
]


def _staged(change: Change) -> str:
    match change:
        case AddNode(count=count):
            return f"{count:,} more"
        case SetEligibility(eligible=eligible):
            return "eligible" if eligible else "ineligible"
    return STAGED.get(type(change), "")


def _rows(source: Source) -> Iterator[NodeRow]:
    source.state.require_nodes()
    staged: dict[str, list[str]] = {}
    for change in source.draft.changes:
        staged.setdefault(node_id_of(change), []).append(_staged(change))
    for node in source.state.nodes.values():
        usage = source.state.usage(node.id)
        yield NodeRow(node, usage, vitals_of(source), ", ".join(staged.get(node.id, ())))


def all_nodes() -> View[NodeRow]:
    return View(
        "Nodes",
        COLUMNS,
        _rows,
        key=lambda row: row.node.id,
        opens=lambda row: NodeLink(row.node.id, row.node.name),
        actions=NODE_ACTIONS,
        figure=NodeCores,
        copied=lambda row: row.node.id,
        raw=lambda source, row: source.raw("node", row.node.id, "", row.node),
        measure=lambda source, rows: vitals_of(source).measuring_nodes(row.node for row in rows),
    )
