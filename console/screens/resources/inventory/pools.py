"""Node pools, with their nodes and jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from console.clusters.inventory.records import NodePool
from console.screens.listing import cells
from console.screens.listing.view import Page, Source, View
from console.screens.resources.jobs import jobs_view
from console.screens.resources.nodes import NodeRow, all_nodes
from embedded_agent.model.usage import Usage
from widgets.lines import Line, muted
from widgets.table.columns import Column

ALL = "all"  # Nomad's own pool of every node
EVERY_S = 10


class PoolRow(NamedTuple):
    pool: NodePool
    nodes: int
    ready: list[Usage]  # of the nodes that take work
    jobs: int
    algorithm: str

    @property
    def mhz(self) -> tuple[int, int]:
        """Booked, and in all."""
        capacity = sum(each.capacity_mhz for each in self.ready)
        return capacity - sum(each.free_mhz for each in self.ready), capacity

    @property
    def memory_mb(self) -> tuple[int, int]:
        capacity = sum(each.capacity_memory_mb for each in self.ready)
        return capacity - sum(each.free_memory_mb for each in self.ready), capacity


def _rows(source: Source) -> Iterator[PoolRow]:
    state = source.state
    pools = source.ask("pools", source.inventory.pools, EVERY_S).get()
    jobs = Counter(job.pool for job in state.jobs.values() if not (job.stopped or job.parent_id))
    nodes = defaultdict(list)
    for node in state.nodes.values():
        nodes[node.pool].append(node)
        nodes[ALL].append(node)
    for pool in pools:
        ready = [state.usage(node.id) for node in nodes[pool.name] if node.accepts_work]
        algorithm = pool.overrides.algorithm or state.rules.algorithm
        yield PoolRow(pool, len(nodes[pool.name]), ready, jobs[pool.name], algorithm)


def _booked(amount: int, capacity: int) -> Line:
    return cells.booked(amount, capacity) if capacity else cells.NOTHING


def _percent(amount: int, capacity: int) -> float:
    return round(100 * amount / max(1, capacity), 1)


def _detail(row: PoolRow) -> list[Line]:
    lines: list[Line] = [row.pool.description or muted("It has no description.")]
    if row.ready:
        totals = f"{cells.speed(row.mhz[1])} and {cells.memory(row.memory_mb[1])}"
        lines.append([muted("The nodes that take work have "), totals, muted(".")])
    if (own := row.pool.overrides.oversubscription) is not None:
        lines.append([muted("memory oversubscription "), "on" if own else "off"])
    return lines + cells.meta_lines(row.pool.meta)


def _page(row: PoolRow) -> Page[None]:
    name, nodes = row.pool.name, all_nodes()

    def in_pool(source: Source) -> Iterator[NodeRow]:
        return (each for each in nodes.rows(source) if name in (ALL, each.node.pool))

    jobs = jobs_view("Jobs", lambda _, job: job.pool == name and not job.parent_id)
    return Page(name, [replace(nodes, rows=in_pool), jobs])


COLUMNS: list[Column[PoolRow]] = [
    cells.name_column("Pool", lambda row: row.pool.name),
    Column(
        "Nodes ready",
        lambda row: len(row.ready),
        lambda row: cells.out_of(len(row.ready), row.nodes) if row.nodes else cells.NOTHING,
        right=True,
        searched=False,
    ),
    cells.count_column("Jobs", lambda row: row.jobs),
    Column("CPU booked", lambda r: _percent(*r.mhz), lambda r: _booked(*r.mhz), searched=False),
    Column(
        "Mem booked",
        lambda row: _percent(*row.memory_mb),
        lambda row: _booked(*row.memory_mb),
        searched=False,
    ),
    cells.text_column("Algorithm", lambda row: row.algorithm, spare=1),
    cells.text_column("Description", lambda row: row.pool.description, spare=2),
]


def all_pools() -> View[PoolRow]:
    return View(
        "Pools",
        COLUMNS,
        _rows,
        key=lambda row: row.pool.name,
        opens=_page,
        detail=_detail,
        raw=lambda _, row: row.pool,
    )
