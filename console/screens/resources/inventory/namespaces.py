"""Namespaces, with what each has booked."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from console.clusters.inventory.records import Namespace
from console.screens.listing import cells
from console.screens.listing.view import Page, Source, View
from console.screens.resources.allocations import allocations_view
from console.screens.resources.jobs import jobs_view
from embedded_agent.model.admission import Allowed, Capabilities
from widgets.lines import Line, muted
from widgets.table.columns import Column

EVERY_S = 10


class NamespaceRow(NamedTuple):
    namespace: Namespace
    capabilities: Capabilities
    jobs: int
    allocations: int
    cores: int
    cpu_mhz: int
    memory_mb: int


def _rows(source: Source) -> Iterator[NamespaceRow]:
    state = source.state
    namespaces = source.ask("namespaces", source.inventory.namespaces, EVERY_S).get()
    jobs = Counter(job.namespace for job in state.jobs.values() if not job.parent_id)
    holders = defaultdict(list)
    for allocation in state.allocations():
        if allocation.holds_resources:
            holders[allocation.job.namespace].append(allocation)
    for namespace in namespaces:
        own = holders[namespace.name]
        yield NamespaceRow(
            namespace,
            state.rules.admission.namespaces.get(namespace.name, Capabilities()),
            jobs[namespace.name],
            len(own),
            sum(each.cores.bit_count() for each in own),
            sum(each.cpu_mhz for each in own),
            sum(each.memory_mb for each in own),
        )


def _limits(what: str, allowed: Allowed) -> Iterator[Line]:
    if allowed.enabled:
        yield [muted(f"only the {what} "), ", ".join(allowed.enabled)]
    if allowed.disabled:
        yield [muted(f"not the {what} "), ", ".join(allowed.disabled)]


def _detail(row: NamespaceRow) -> list[Line]:
    return [
        row.namespace.description or muted("It has no description."),
        *_limits("drivers", row.capabilities.drivers),
        *_limits("network modes", row.capabilities.network_modes),
        *cells.meta_lines(row.namespace.meta),
    ]


def _page(row: NamespaceRow) -> Page[None]:
    name = row.namespace.name
    jobs = jobs_view("Jobs", lambda _, job: job.namespace == name and not job.parent_id)
    allocations = allocations_view(
        lambda source: (each for each in source.state.allocations() if each.job.namespace == name)
    )
    return Page(name, [jobs, allocations])


COLUMNS: list[Column[NamespaceRow]] = [
    cells.name_column("Namespace", lambda row: row.namespace.name),
    cells.count_column("Jobs", lambda row: row.jobs),
    cells.count_column("Allocs", lambda row: row.allocations),
    cells.amount_column("Cores", lambda row: row.cores, "{:,}".format, spare=2),
    cells.amount_column("CPU", lambda row: row.cpu_mhz, cells.speed),
    cells.amount_column("Memory", lambda row: row.memory_mb, cells.memory),
    cells.text_column("Quota", lambda row: row.namespace.quota, spare=3),
    cells.text_column("Description", lambda row: row.namespace.description, spare=1),
]


def all_namespaces() -> View[NamespaceRow]:
    return View(
        "Namespaces",
        COLUMNS,
        _rows,
        key=lambda row: row.namespace.name,
        opens=_page,
        detail=_detail,
        raw=lambda _, row: row.namespace,
    )
