"""Variables. No column holds a value, so none can be filtered for, copied or exported."""

from collections.abc import Iterator
from typing import Any

from console.clusters.inventory.records import Variable, VariableStub
from console.screens.listing import cells
from console.screens.listing.view import Page, Panel, Source, View
from console.screens.resources.inventory.variable_actions import (
    ADD_ITEM,
    CREATE,
    ITEM_ACTIONS,
    VARIABLE_ACTIONS,
    Item,
)
from console.screens.resources.jobs import jobs_view
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.variables import JOBS_PATH, VariableKey
from themes.glyphs import UNICODE
from widgets.facts import Fact, Facts
from widgets.lines import muted
from widgets.table.columns import Column

HIDDEN = muted(UNICODE.on * 8)  # the same for every value, so that it tells no length


def _open_to(key: VariableKey) -> str:
    """Whose tasks may read it with no ACL policy: a job, a group of it, or one task."""
    if key.path == JOBS_PATH:
        return "every job"
    below = key.path.removeprefix(f"{JOBS_PATH}/")
    return "" if below == key.path else below.replace("/", ".")


def _facts(stub: VariableStub) -> list[Fact]:
    return [
        Fact("namespace", stub.key.namespace),
        Fact("created", cells.clock(stub.created_at)),
        Fact("open to", _open_to(stub.key) or muted("ACL policies alone")),
        Fact("changed", [cells.clock(stub.modified_at), muted(f"  index {stub.index}")]),
    ]


ITEM_COLUMNS: list[Column[Item]] = [
    cells.name_column("Key", lambda row: row.key),
    Column("Value", lambda _: "hidden", lambda _: HIDDEN, searched=False),
]


def _page(row: VariableStub) -> Page[VariableKey]:
    key = row.key

    def stub(source: Source) -> VariableStub:
        listed = source.ask("variables", lambda: source.inventory.variables(key.namespace))
        if listed.value is None:
            return row
        if found := next((each for each in listed.value if each.key == key), None):
            return found
        raise NomadtuiError(f"the variable {key} is no longer in the cluster")

    def items(source: Source) -> Iterator[Item]:
        """Its values are fetched again when the list says that they have changed."""
        name = f"variable at index {stub(source).index}"
        variable: Variable = source.ask(name, lambda: source.inventory.variable(key), 60).get()
        return (Item(variable, each) for each in variable.items)

    views: list[View[Any]] = [
        View("Items", ITEM_COLUMNS, items, key=lambda item: item.key, actions=ITEM_ACTIONS),
        jobs_view("Jobs", lambda _, job: key.is_open_to(job.key) and not job.parent_id),
    ]
    panel = Panel(key.path, Facts, lambda source: _facts(stub(source)))
    return Page(key.path, views, [panel], lambda _: key, [ADD_ITEM])


COLUMNS: list[Column[VariableStub]] = [
    cells.name_column("Path", lambda row: row.key.path),
    cells.text_column("Namespace", lambda row: row.key.namespace, spare=1),
    cells.text_column("Open to", lambda row: _open_to(row.key), spare=2),
    cells.count_column("Index", lambda row: row.index, spare=4),
    cells.time_column("Created", lambda row: row.created_at, cells.age, spare=3),
    cells.time_column("Changed", lambda row: row.modified_at, cells.age),
]


def all_variables() -> Page[None]:
    def rows(source: Source) -> list[VariableStub]:
        return source.ask("variables", lambda: source.inventory.variables(source.namespace)).get()

    view = View(
        "Variables", COLUMNS, rows, key=lambda row: row.key, opens=_page, actions=VARIABLE_ACTIONS
    )
    return Page("Variables", [view], subject=lambda _: None, actions=[CREATE])
