"""Total, reserved, booked and used capacity: of the cluster, its pools and its busiest nodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from console.clusters.records import Use
from console.screens.listing import cells
from console.screens.listing.view import AS_GIVEN, Source, View
from console.screens.resources import nodes
from console.screens.resources.nodes import NodeRow, cores_bar
from console.screens.resources.vitals import vitals_of
from embedded_agent.model.topology import Topology
from embedded_agent.model.usage import Usage
from themes.glyphs import UNICODE
from themes.palette import heat_role
from widgets.facts import Fact
from widgets.gauges import Meter, Part, Stack, chart
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

LOOK_EVERY_S = 2.5  # whether some nodes are due to be measured
CHART_ROWS = 8
BUSIEST = 50

UNITS: dict[str, Callable[[float], str]] = {
    "cores": lambda cores: f"{round(cores, 1):,.10g}",
    "CPU": cells.speed,
    "memory": cells.memory,
}


class Capacity(NamedTuple):
    pool: str
    resource: str
    total: int
    reserved: int
    booked: int
    used: float
    used_share: float  # of what the measured nodes have
    measured: int  # how many of the pool's nodes `used` covers
    nodes: int
    grantable: int | None = None  # of its free cores, if MHz are lacking for some

    @property
    def free(self) -> int:
        return self.total - self.reserved - self.booked

    @property
    def booked_share(self) -> float:
        return self.booked / max(1, self.total - self.reserved)


def pool_capacity(pool: str, usages: Sequence[Usage], uses: Mapping[str, Use]) -> list[Capacity]:
    measured = [each.node for each in usages if each.node.id in uses]

    def row(resource: str, total: int, offered: int, free: int, used: float, of: int) -> Capacity:
        total = max(total, offered)
        amounts = total, total - offered, offered - free, used, used / max(1, of)
        return Capacity(pool, resource, *amounts, len(measured), len(usages))

    topologies = [each.node.topology for each in usages]
    free_cores = sum(each.free_cores.bit_count() for each in usages)
    grantable = sum(each.grantable_cores for each in usages)
    cores = row(
        "cores",
        total=sum(len(each.cores) for each in topologies),
        offered=sum(each.usable.bit_count() for each in topologies),
        free=free_cores,
        used=sum(_busy_cores(node.topology, uses[node.id]) for node in measured),
        of=sum(len(node.topology.cores) for node in measured),
    )
    cpu = row(
        "CPU",
        total=sum(each.total_mhz for each in topologies),
        offered=sum(each.capacity_mhz for each in usages),
        free=sum(each.free_mhz for each in usages),
        used=sum(uses[node.id].cpu_mhz for node in measured),
        of=sum(node.topology.total_mhz for node in measured),
    )
    memory = row(
        "memory",
        total=sum(each.node.memory_mb for each in usages),
        offered=sum(each.capacity_memory_mb for each in usages),
        free=sum(each.free_memory_mb for each in usages),
        used=sum(uses[node.id].memory_mb for node in measured),
        of=sum(node.memory_mb for node in measured),
    )
    return [cores._replace(grantable=grantable if grantable < free_cores else None), cpu, memory]


def _busy_cores(topology: Topology, use: Use) -> float:
    return use.cpu_mhz / (topology.total_mhz or 1) * len(topology.cores)


def _bar(row: Capacity) -> Line:
    share = row.booked_share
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


def _measured(row: Capacity) -> str:
    return f"{row.measured:,} of {row.nodes:,} nodes" if row.measured else ""


def _used_meter(row: Capacity) -> Line:
    """Where only some nodes have been measured, their share stands for all."""
    if not row.measured:
        return [Meter(0), "     ", cells.NOTHING]
    roughly = "~" if row.measured < row.nodes else ""
    return [Meter(row.used_share), f"{roughly}{row.used_share:.0%}".rjust(6)]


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
    Column("Booked %", lambda r: round(100 * r.booked_share, 1), _bar),
    cells.text_column("Measured", _measured, spare=3),
]


TOTAL_COLUMNS: list[Column[Capacity]] = [
    Column("", lambda row: row.resource, lambda row: Span(row.resource, bold=True)),
    Column("Booked", lambda row: row.booked, lambda row: cells.booked(row.booked_share, 1)),
    Column("Used", lambda row: row.used, _used_meter),
    Column("Free", lambda row: row.free, _free, right=True, spare=1),
]
NODE_COLUMNS: list[Column[NodeRow]] = [
    cells.name_column("Node", lambda row: row.node.name),
    nodes.booked_column("CPU booked", nodes.booked_mhz),
    nodes.CPU_USED,
    nodes.booked_column("Mem booked", nodes.booked_memory),
    nodes.MEMORY_USED,
]


def _reachable(source: Source) -> list[Usage]:
    """The nodes that are neither down nor disconnected."""
    usages = map(source.state.usage, source.state.nodes)
    return [each for each in usages if each.on_offer is each]


def _uses(source: Source, usages: Sequence[Usage]) -> dict[str, Use]:
    vitals, up = vitals_of(source), [each.node for each in usages]

    def known() -> dict[str, Use]:
        return {node.id: use for node in up if (use := vitals.readings.of(node.id))}

    def measure() -> tuple[dict[str, Use], tuple[Use, ...]]:
        if work := vitals.measuring_nodes(up):
            work()
        if uses := known():
            _, cpu, memory = pool_capacity("", usages, uses)
            vitals.trend.append(Use(cpu.used_share, memory.used_share))
        return uses, tuple(vitals.trend)

    if vitals.operations:
        source.ask("usage", measure, LOOK_EVERY_S)
    return known()


def totals(source: Source) -> list[Capacity]:
    usages = _reachable(source)
    if not usages:
        return []
    cores, cpu, memory = pool_capacity("", usages, _uses(source, usages))
    return [cpu, memory, cores]


def busiest(source: Source) -> list[NodeRow]:
    """The nodes with the highest share of CPU or memory, booked or used."""
    vitals = vitals_of(source)

    def pressure(usage: Usage) -> float:
        used = vitals.node_shares(usage.node) or Use(0, 0)
        return max(usage.fullness, used.cpu_mhz, used.memory_mb)

    fullest = nlargest(BUSIEST, _reachable(source), key=pressure)
    return [NodeRow(each.node, each, vitals) for each in fullest]


def trend(source: Source) -> list[Fact]:
    """A chart each of the cluster's CPU and memory. A full column is all that it has."""
    samples = list(vitals_of(source).trend)
    if not samples:
        return [Fact("", muted("Nothing has been measured."), wide=True)]
    series = {
        "CPU": [each.cpu_mhz for each in samples],
        "memory": [each.memory_mb for each in samples],
    }
    charts = [
        [
            Fact(name, [f"{shares[-1]:.0%}", muted(f", peak {max(shares):.0%}")]),
            *(Fact("", row) for row in chart(shares, 1, CHART_ROWS)),
        ]
        for name, shares in series.items()
    ]
    return [fact for side_by_side in zip(*charts, strict=True) for fact in side_by_side]


def _by_pool(source: Source) -> Iterator[Capacity]:
    source.state.require_nodes()
    usages = _reachable(source)
    uses = _uses(source, usages)
    pools: dict[str, list[Usage]] = {}
    for usage in usages:
        pools.setdefault(usage.node.pool, []).append(usage)
    for pool in sorted(pools):
        yield from pool_capacity(pool, pools[pool], uses)


def capacity() -> View[Capacity]:
    return View("Capacity", COLUMNS, _by_pool, lambda row: row[:2], "No node is up.", AS_GIVEN)
