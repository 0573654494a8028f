"""One list of every job, node and allocation, which opens with its filter."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from msgspec import Struct

from console.screens.links import AllocationLink, JobLink, Link, NodeLink
from console.screens.listing import cells
from console.screens.listing.screen import Listing
from console.screens.listing.view import AS_GIVEN, Page, Source, View
from console.screens.resources.allocations import all_allocations
from console.screens.resources.jobs import jobs_view
from console.screens.resources.nodes import all_nodes
from widgets.lines import muted
from widgets.table.columns import Column

HINT = "a job, node or allocation, by its name or ID; Enter opens the first"


class Found(Struct, frozen=True, gc=False):
    kind: str
    name: str
    status: str
    where: str
    id: str
    link: Link


def _status_in(view: View[Any]) -> Callable[[Any], Any]:
    """Statuses are taken from the lists themselves, so that they are the same here."""
    return next(column.value for column in view.columns if column.title == "Status")


def _in_order(view: View[Any], source: Source) -> list[Any]:
    first = view.columns[0]
    return sorted(view.rows(source), key=first.rank or first.value)


def _jobs(source: Source) -> Iterator[Found]:
    view = jobs_view("Jobs", lambda _source, _job: True)
    status = _status_in(view)
    for row in _in_order(view, source):
        link = JobLink(row.job, template=row.spec.is_template)
        yield Found("job", row.job.id, status(row), row.job.namespace, "", link)


def _nodes(source: Source) -> Iterator[Found]:
    view = all_nodes()
    status = _status_in(view)
    for row in _in_order(view, source):
        node = row.node
        where = f"{node.datacenter} {node.address}"
        yield Found("node", node.name, status(row), where, node.id, NodeLink(node.id, node.name))


def _allocations(source: Source) -> Iterator[Found]:
    view = all_allocations()
    status = _status_in(view)
    for row in _in_order(view, source):
        each = row.allocation
        link = AllocationLink(each.job, each.id)
        yield Found("alloc", each.name, status(row), row.node_name, each.id, link)


def _rows(source: Source) -> Iterator[Found]:
    everywhere = replace(source, namespace="*")
    yield from _jobs(everywhere)
    if not source.state.unseen_nodes:
        yield from _nodes(everywhere)
    yield from _allocations(everywhere)


COLUMNS: list[Column[Found]] = [
    Column("Kind", lambda row: row.kind, lambda row: muted(row.kind), searched=False),
    cells.name_column("Name", lambda row: row.name),
    cells.status_column(lambda row: row.status),
    cells.text_column("Where", lambda row: row.where),
    cells.id_column(lambda row: row.id),
]


class SearchScreen(Listing):
    def __init__(self) -> None:
        view = View(
            "Search",
            COLUMNS,
            _rows,
            key=lambda row: row.link,
            empty="The cluster has no jobs, nodes or allocations.",
            order=AS_GIVEN,
            opens=lambda row: row.link,
            copied=lambda row: row.id or row.name,
        )
        super().__init__(Page("Search", [view]))

    def on_mount(self) -> None:
        self.action_filter()

    def called_up_again(self) -> None:
        super().called_up_again()
        self._narrow("")
        self.action_filter()

    def action_filter(self) -> None:
        self.console_app.filter(self.table.arrangement.search, self._narrow, HINT)

    def _narrow(self, words: str) -> None:
        self._filter(words)
        self.table.move_to(0)

    def on_input_submitted(self) -> None:
        self.on_table_chosen()
