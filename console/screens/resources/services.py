"""The instances of the services in Nomad's own catalogue."""

from typing import NamedTuple

from console.clusters.records import Service
from console.screens.links import AllocationLink
from console.screens.listing import cells
from console.screens.listing.view import Source, View
from widgets.table.columns import Column

EVERY_S = 10  # it takes a request for each service


class ServiceRow(NamedTuple):
    service: Service
    node_name: str

    @property
    def address(self) -> str:
        host = self.service.address
        return f"[{host}]:{self.service.port}" if ":" in host else f"{host}:{self.service.port}"


def _rows(source: Source) -> list[ServiceRow]:
    answer = source.ask("services", lambda: source.operations.services(source.namespace), EVERY_S)
    return [ServiceRow(each, source.state.node_name(each.node_id)) for each in answer.get()]


COLUMNS: list[Column[ServiceRow]] = [
    cells.name_column("Service", lambda row: row.service.name),
    Column("Address", lambda row: row.address, role="primary"),
    Column("Job", lambda row: row.service.job_id),
    cells.namespace_column(lambda row: row.service.job, spare=3),
    Column("Node", lambda row: row.node_name, spare=1),
    cells.text_column("Tags", lambda row: ", ".join(row.service.tags), spare=2),
]


def all_services() -> View[ServiceRow]:
    return View(
        "Services",
        COLUMNS,
        _rows,
        key=lambda row: row.service.id,
        empty='No service has provider = "nomad". Consul keeps its own catalogue.',
        opens=lambda row: AllocationLink(row.service.job, row.service.alloc_id, "Checks"),
        copied=lambda row: row.address,
        raw=lambda _, row: row.service,
    )
