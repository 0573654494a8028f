"""The cluster at a glance: what is wrong, what is booked and used, and what has changed."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from console.health.problems import Problem
from console.screens.listing.screen import Listing
from console.screens.listing.view import AS_GIVEN, Page, Panel, Source
from console.screens.resources import capacity, changes
from console.screens.resources.problems import REMEDIES, all_problems, heading
from themes.glyphs import UNICODE
from widgets.facts import Facts
from widgets.lines import Line, Span, muted
from widgets.rows import joined
from widgets.table.columns import Column
from widgets.table.sheet import Sheet
from widgets.table.widget import Glance

T = TypeVar("T")

TABLE_EDGES = 3  # its border and its header
MOST_ROWS_SHORT, MOST_ROWS_TALL = 6, 16  # of problems; more of them scroll


class _Summary(Glance[T]):
    """A table that is only looked at. It shows as many rows as it has room for."""

    def show(self, shown: tuple[Sheet[T], str], **_: object) -> None:  # type: ignore[override]
        sheet, if_empty = shown
        self.notice = muted(if_empty)
        super().show(sheet)


def _panel(
    title: str,
    columns: Sequence[Column[T]],
    rows: Callable[[Source], Iterable[T]],
    if_empty: Callable[[Source], str],
    tall_only: bool = False,
) -> Panel[tuple[Sheet[T], str]]:
    return Panel(
        title,
        lambda: _Summary(Sheet(columns, (), id), AS_GIVEN),
        lambda source: (Sheet(columns, rows(source), id), if_empty(source)),
        tall_only,
    )


def _why_no_nodes(source: Source) -> str:
    return "The nodes cannot be seen." if source.state.unseen_nodes else "No node is up."


class Overview(Listing):
    DEFAULT_CSS = """
    Overview #detail { height: auto; min-height: 6; max-height: 12; }
    Overview #lower { height: 1fr; min-height: 6; }
    Overview #halves, Overview #halves > * { height: 1fr; width: 1fr; }
    Overview #halves .panel { height: 1fr; max-height: 100%; overflow: hidden hidden; }
    Overview.-tall #halves #totals { height: 6; }
    Overview #lower > Facts { max-height: 40%; }
    """

    def __init__(self) -> None:
        recent = changes.recent_changes()
        panels: list[Panel[Any]] = [
            _panel("Booked and used", capacity.TOTAL_COLUMNS, capacity.totals, _why_no_nodes),
            _panel("Busiest nodes", capacity.NODE_COLUMNS, capacity.busiest, _why_no_nodes, True),
            _panel("Recent changes", recent.columns, recent.rows, lambda _: recent.empty),
            Panel("Used, while in view", Facts, capacity.trend, tall_only=True),
        ]
        super().__init__(Page("Overview", [all_problems(), capacity.capacity(), recent], panels))
        self._lower = Vertical(id="lower")
        self._status_shown = ""

    def compose_body(self) -> ComposeResult:
        totals, busiest, recent, trend = self._panels
        totals.id = "totals"
        yield from self._tables
        yield self._detail
        with self._lower:
            yield Horizontal(Vertical(totals, busiest), recent, id="halves")
            yield trend

    @property
    def _problem(self) -> Problem | None:
        row = self.table.current
        return row if isinstance(row, Problem) else None

    def show_row(self) -> None:
        """The problems take the rows that they need, and leave the rest to the panels."""
        super().show_row()
        self._lower.display = self.tab == 0
        most = MOST_ROWS_TALL if self._tall else MOST_ROWS_SHORT
        problems = self._tables[0]
        problems.styles.height = TABLE_EDGES + min(most, len(problems.sheet.items))
        status = self._problem.status if self._problem else ""
        if status != self._status_shown:
            self._status_shown = status
            self.refresh_bindings()

    def detail_titles(self) -> tuple[Line, Line]:
        problem = self._problem
        if problem is None:
            return super().detail_titles()
        actions = {each.id: each for each in self.view.actions}
        keys: list[Line] = []
        for action in map(actions.__getitem__, REMEDIES.get(problem.status, ())):
            key = self.console_app.key_of(action.binding)
            keys.append([Span(key, "primary", True), f" {action.label}"])
        if problem.kind != "cluster":
            keys.append([Span("enter", "primary", True), " open"])
        return heading(problem), joined(keys, Span(f" {UNICODE.dot} ", "faint"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "act" and self._problem:
            return parameters[0] in REMEDIES.get(self._problem.status, ())
        return action != "act" and super().check_action(action, parameters)
