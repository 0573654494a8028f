"""Total, reserved, booked and used capacity, by pool."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from console.clusters.operations import Operations
from console.clusters.protocol import Unsupported
from console.clusters.records import Use
from console.screens.listing import cells
from console.screens.listing.view import AS_GIVEN, Source, View
from console.screens.resources.nodes import cores_bar
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.usage import Usage
from themes.glyphs import UNICODE
from themes.palette import heat_role
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

SWEEP_S = 1.0  # spent asking nodes, in each round
ROUND_S = 5
FRESH_S = 300

UNITS: dict[str, Callable[[float], str]] = {
    "cores": lambda cores: f"{round(cores, 1):,.10g}",
    "CPU": cells.speed,
    "memory": cells.memory,
}


class Sweep:
    """What nodes really use. Each takes a request, so a large fleet is gone through in turns."""

    def __init__(self) -> None:
        self._turns: deque[str] = deque()
        self._readings: dict[str, tuple[float, Use]] = {}

    def measure(self, operations: Operations, node_ids: Sequence[str]) -> dict[str, Use]:
        self._turns = self._turns or deque(node_ids)
        began, failure = time.monotonic(), None
        while self._turns and time.monotonic() < began + SWEEP_S:
            node_id = self._turns.popleft()
            try:
                self._readings[node_id] = began, operations.node_usage(node_id)
            except Unsupported:
                raise
            except NomadtuiError as error:
                failure = error
                self._readings.pop(node_id, None)
        self._readings = {
            n: each for n, each in self._readings.items() if each[0] > began - FRESH_S
        }
        if failure and not self._readings:
            raise failure
        return {node_id: use for node_id, (_, use) in self._readings.items()}


class Capacity(NamedTuple):
    pool: str
    resource: str
    total: int
    reserved: int
    booked: int
    used: float
    measured: int  # how many of the pool's nodes `used` covers
    nodes: int
    grantable: int | None = None  # of its free cores, if MHz are lacking for some

    @property
    def free(self) -> int:
        return self.total - self.reserved - self.booked


def pool_capacity(pool: str, usages: Sequence[Usage], uses: Mapping[str, Use]) -> list[Capacity]:
    def row(resource: str, total: int, offered: int, free: int, used: float) -> Capacity:
        total = max(total, offered)
        return Capacity(
            pool, resource, total, total - offered, offered - free, used, len(measured), len(usages)
        )

    topologies = [each.node.topology for each in usages]
    measured = [(each.node.topology, uses[each.node.id]) for each in usages if each.node.id in uses]
    free, grantable = (
        sum(u.free_cores.bit_count() for u in usages),
        sum(u.grantable_cores for u in usages),
    )
    return [
        row(
            "cores",
            sum(len(each.cores) for each in topologies),
            sum(each.usable.bit_count() for each in topologies),
            free,
            sum(use.cpu_mhz / (t.total_mhz or 1) * len(t.cores) for t, use in measured),
        )._replace(grantable=grantable if grantable < free else None),
        row(
            "CPU",
            sum(each.total_mhz for each in topologies),
            sum(each.capacity_mhz for each in usages),
            sum(each.free_mhz for each in usages),
            sum(use.cpu_mhz for _, use in measured),
        ),
        row(
            "memory",
            sum(each.node.memory_mb for each in usages),
            sum(each.capacity_memory_mb for each in usages),
            sum(each.free_memory_mb for each in usages),
            sum(use.memory_mb for _, use in measured),
        ),
    ]


def _bar(row: Capacity) -> Line:
    share = row.booked / max(1, row.total - row.reserved)
    if row.resource == "cores":
        return [f"{share:4.0%} ", cores_bar(row.reserved, row.booked, row.free)]
    parts = [Part(row.booked, heat_role(share)), Part(row.free, "faint", UNICODE.free)]
    return [
        f"{share:4.0%} ",
        Stack([*parts, Part(row.reserved, "core-reserved", UNICODE.reserved)]),
    ]


def _used(row: Capacity) -> Line:
    """A figure that leaves some nodes out is a lower bound."""
    if not row.measured:
        return cells.NOTHING
    return [muted("≥" if row.measured < row.nodes else ""), UNITS[row.resource](row.used)]


def _free(row: Capacity) -> Line:
    if row.grantable is not None:
        return [f"{row.free:,}", Span(f", MHz for {row.grantable:,}", "warning")]
    return UNITS[row.resource](row.free) if row.free else muted("0")


def _amount(title: str, amount: Callable[[Capacity], int], spare: int = 0) -> Column[Capacity]:
    return Column(
        title,
        amount,
        lambda row: UNITS[row.resource](amount(row)) if amount(row) else muted("0"),
        right=True,
        spare=spare,
    )


COLUMNS: list[Column[Capacity]] = [
    Column(
        "Pool",
        lambda row: row.pool,
        lambda r: Span(r.pool, bold=True) if r.resource == "cores" else Span(r.pool, "faint"),
    ),
    Column("Resource", lambda row: row.resource, role="muted"),
    _amount("Total", lambda row: row.total),
    _amount("Reserved", lambda row: row.reserved),
    _amount("Booked", lambda row: row.booked),
    Column("Free", lambda row: row.free, _free, right=True, spare=2),
    Column(
        "Used",
        lambda row: round(row.used, 1) if row.measured else "",
        _used,
        lambda row: row.used,
        right=True,
    ),
    Column("Booked %", lambda r: round(100 * r.booked / max(1, r.total - r.reserved), 1), _bar),
    cells.text_column(
        "Measured", lambda r: f"{r.measured:,} of {r.nodes:,} nodes" * bool(r.measured), spare=3
    ),
]


def capacity() -> View[Capacity]:
    """Nodes that are down count for nothing."""
    sweep = Sweep()

    def rows(source: Source) -> Iterator[Capacity]:
        source.state.require_nodes()
        up = [node for node in source.state.nodes.values() if node.status != "down"]
        ids = [node.id for node in up]
        uses = source.ask("usage", lambda: sweep.measure(source.operations, ids), ROUND_S).value
        pools: dict[str, list[Usage]] = {}
        for node in up:
            pools.setdefault(node.pool, []).append(source.state.usage(node.id))
        for pool in sorted(pools):
            yield from pool_capacity(pool, pools[pool], uses or {})

    return View("Capacity", COLUMNS, rows, lambda row: row[:2], "No node is up.", AS_GIVEN)
