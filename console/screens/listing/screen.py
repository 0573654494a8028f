"""The screen that shows any page or view, and keeps it current."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding

from console.clusters.specs import answer_on
from console.screens.frame import Frame
from console.screens.links import Link
from console.screens.listing import habits
from console.screens.listing.answers import Answers, Pending
from console.screens.listing.own_commands import with_own_commands
from console.screens.listing.view import POLL_S, Page, Source, View
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.outline import SpecsNeeded
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.lines import Line, Piece, Span, muted
from widgets.rows import TextRows, joined
from widgets.table.sheet import Sheet
from widgets.table.widget import Table
from widgets.titles import set_titles

TICK_S = 0.25  # how often answers are looked over for being due
AGES_S = 20
SMALL_CLUSTER = 200  # nodes; its first rows are read at once, so keys typed ahead find them
REST_PER_SECOND_READ = 3
TALL = 36
TITLE_INDENT = 3  # of a box's title


class Reading(NamedTuple):
    view: View[Any]
    sheet: Sheet[Any]
    notice: Span
    panels: list[object]


def screen_for(destination: View[Any] | Page[Any] | Frame) -> Frame:
    if isinstance(destination, View):
        destination = Page(destination.title, [destination])
    return Listing(destination) if isinstance(destination, Page) else destination


@cache
def _table_with(bindings: tuple[Binding, ...]) -> type[Table[Any]]:
    """Textual takes a widget's keys from its class."""
    return type("Table", (Table,), {"BINDINGS": list(bindings)})


class Listing(Frame):
    DEFAULT_CSS = """
    Listing .tab { height: 1fr; min-height: 5; }
    Listing .panel { height: auto; max-height: 45%; }
    Listing #detail { height: 25%; min-height: 6; padding: 0 0 0 1; }
    """
    BINDINGS = [
        Binding("slash", "filter", "filter", id="list.filter",
                tooltip="show the rows with all of these words; a|b is either, !a is not"),
        Binding("escape", "unwind", "back", False, id="list.back",
                tooltip="clear the marks, then the filter, then go back"),
        Binding("tab,right,right_square_bracket", "tab(1)", "next tab", False, id="list.next_tab"),
        Binding("shift+tab,left,left_square_bracket", "tab(-1)", "previous tab", False,
                id="list.previous_tab"),
        Binding("i", "raw", "JSON", id="list.raw", tooltip="show the row's raw JSON"),
        Binding("Y", "copy", "copy the ID or name", False, id="list.copy"),
        Binding("ctrl+y", "copy_cell", "copy any cell of the row", False, id="list.copy_cell"),
        Binding("ctrl+e", "export", "export as CSV or JSON", False, id="list.export"),
    ]  # fmt: skip

    def __init__(self, page: Page[Any]) -> None:
        super().__init__()
        page = with_own_commands(page, self.console_app)
        self.page, self.crumb = page, page.title
        self.tab = next((n for n, view in enumerate(page.views) if view.title == page.start), 0)
        self._tables = [self._table_for(view) for view in page.views]
        self._panels = [panel.widget().add_class("pane", "panel") for panel in page.panels]
        self._detail = TextRows(classes="pane")
        self._detail.id, self._detail.can_focus = "detail", False
        self._figures = {
            tab: view.figure().add_class("pane")
            for tab, view in enumerate(page.views)
            if view.figure
        }
        self._source: Source | None = None
        self._asked: tuple[str, ...] = ()
        self._trouble = ""  # why what is shown is incomplete or out of date
        self._reading = self._due = self._measuring = False

    def _table_for(self, view: View[Any]) -> Table[Any]:
        actions = {action.key: action for action in (*view.actions, *self.page.actions)}
        actions |= {action.key: action for action in view.actions}
        kind = _table_with(tuple(action.binding for action in actions.values()))
        table = kind(Sheet(view.columns, (), view.key), view.order, classes="pane tab")
        table.notice = muted("Loading…")
        return table

    @property
    def view(self) -> View[Any]:
        return self.page.views[self.tab]

    @property
    def table(self) -> Table[Any]:
        return self._tables[self.tab]

    @property
    def _tall(self) -> bool:
        return self.app.size.height >= TALL

    def compose_body(self) -> ComposeResult:
        yield from self._panels
        yield from self._tables
        yield self._detail
        yield from self._figures.values()

    def on_mount(self) -> None:
        for panel, widget in zip(self.page.panels, self._panels, strict=True):
            set_titles(widget, panel.title)
        self._arrange()
        self.set_focus(self.table)
        self.workspace.draft_changed.subscribe(self, lambda _: self._tick(self.state_changed))
        self.set_interval(TICK_S, lambda: self._tick(self._renew))
        self.set_interval(AGES_S, lambda: self._tick(self.table.redraw))

    def on_unmount(self) -> None:
        if self._source:
            self._source.answers.close()

    def on_screen_resume(self) -> None:
        if self._source:  # a dialog may have committed something
            self._source.answers.hasten(POLL_S)

    def called_up_again(self) -> None:
        """Marks from an earlier visit would steer an action to rows that are out of mind."""
        if self.table.marks:
            self.table.action_mark_all()

    def on_resize(self) -> None:
        self._arrange()

    def _tick(self, work: Callable[[], None]) -> None:
        if self.is_attached and self.is_current:
            work()

    def _arrange(self) -> None:
        for table in self._tables:
            table.display = table is self.table
        for panel, widget in zip(self.page.panels, self._panels, strict=True):
            widget.display = (self._tall or not panel.tall_only) and panel.title != self.view.title
        self.show_row()

    # Reading

    def state_changed(self) -> None:
        """One reading at a time, however fast the cluster changes."""
        self._due = self._reading
        if self._reading or not self.workspace.has_lists:
            return None
        self._reading, source, view = True, self._next_source(), self.view
        first, began = not self.table.sheet.items, time.monotonic()

        def show(reading: Reading) -> None:
            if self.is_attached:
                self._show(reading, source)
                if first and not self._due:  # if due, the next sheet comes at once, and warm
                    self.console_app.background(reading.sheet.warm)
                rest = 0 if first else REST_PER_SECOND_READ * (time.monotonic() - began)
                if rest > TICK_S:
                    self.set_timer(rest, self._rested)
                else:
                    self._rested()

        if first and len(source.state.nodes) <= SMALL_CLUSTER:
            with suppress(SpecsNeeded):
                return show(self._read(view, source, warm=False, may_block=False))
        self.console_app.background(lambda: self._read(view, source, warm=not first), show)
        return None

    def _rested(self) -> None:
        self._reading = False
        if self._due:
            self._tick(self.state_changed)

    def _next_source(self) -> Source:
        app, workspace, last = self.console_app, self.workspace, self._source
        if last and (last.cluster, last.namespace) == (workspace.cluster, workspace.namespace):
            answers = last.answers
        else:
            self.on_unmount()
            answers = Answers(app.background, lambda: app.on_ui(self._tick, self.state_changed))
        self._source = Source(
            workspace.cluster,
            workspace.state,
            workspace.draft,
            workspace.namespace,
            answers,
            workspace.repository,
            workspace.drift,
        )
        return self._source

    def _renew(self) -> None:
        if self._source:
            self._source.answers.renew(*self._asked)
            self._measure(self._source)

    def _measure(self, source: Source) -> None:
        """New figures only redraw the cells, as reading every row again would cost far more."""

        def measured(_: object) -> None:
            self._measuring = False
            self._tick(self.table.redraw)

        if self._measuring or not self.view.measure:
            return
        if work := self.view.measure(source, self.table.rows_on_screen):
            self._measuring = True
            self.console_app.background(work, measured, measured)

    def _read(
        self, view: View[Any], source: Source, *, warm: bool, may_block: bool = True
    ) -> Reading:
        """Touches no widget, so a thread can do it."""
        notice = muted(view.empty or f"No {view.title.lower()}.")
        panels: list[object] = []

        def read(state: ClusterState) -> Sheet[Any]:
            if state is not source.state and not self.workspace.loaded:
                raise Pending("Loading…")  # a job cannot be read before the rest has come
            on_state = replace(source, state=state)
            panels[:] = [panel.read(on_state) for panel in self.page.panels]
            return Sheet(view.columns, view.rows(on_state), view.key)

        try:
            state = source.state
            sheet = answer_on(source.cluster, read, first=state) if may_block else read(state)
        except NomadtuiError as error:
            sheet, text = Sheet(view.columns, (), view.key), str(error)
            role = "muted" if isinstance(error, Pending) else "warning"
            notice = Span(text[:1].upper() + text[1:], role)
        if warm:
            sheet.warm()
        else:
            sheet.arrange(view.order)
        return Reading(view, sheet, notice, panels)

    def _show(self, reading: Reading, source: Source) -> None:
        for widget, value in zip(self._panels, reading.panels, strict=False):
            widget.show(value)  # type: ignore[attr-defined]
        self._asked = tuple(source.asked)
        self._trouble = source.trouble if reading.notice.role == "muted" else ""
        if reading.view is self.view:
            self.table.notice = reading.notice
            self.table.show(reading.sheet, stay_on_top=reading.view.order.descending)

    def on_table_changed(self) -> None:
        self.show_row()
        if self._source:  # rows that have just come into view get their figures at once
            self._measure(self._source)

    def detail_titles(self) -> tuple[Line, Line]:
        return self.view.detail_title, ""

    def show_row(self) -> None:
        set_titles(self.table, self._tabs(), self._status())
        row, detail = self.table.current, self.view.detail
        try:
            lines = detail(row) if detail and row is not None else ()
        except SpecsNeeded as needed:  # the rows are read again when the state changes
            lines = [muted("Loading…")]
            self.console_app.background(partial(self.workspace.cluster.read_specs, needed.keys))
        if row is not None or not self.table.sheet.items:  # no jumping as a filter is typed
            self._detail.display = bool(lines)
        self._detail.show(lines)
        set_titles(self._detail, *self.detail_titles())
        for tab, figure in self._figures.items():
            figure.display = tab == self.tab and self._tall and row is not None
            if figure.display:
                figure.show((self.workspace.state, self.view.key(row)))  # type: ignore[attr-defined]

    def _tabs(self) -> Line:
        titles = [
            view.title if view is self.view else muted(view.title) for view in self.page.views
        ]
        return joined(titles, Span(f" {UNICODE.vertical} ", "faint"))

    def _status(self) -> Line:
        table = self.table
        parts: list[Piece] = []
        if search := table.arrangement.search:
            parts.append(Span(f"/{search}", "accent", bold=True))
        if table.marks:
            parts.append(Span(f"{UNICODE.marked} {len(table.marks):,} marked", "accent"))
        if total := len(table.sheet.items):
            of = f"{len(table.order):,} of " if search else ""
            parts.append(f"{of}{total:,} {'row' if total == 1 else 'rows'}")
        if self._trouble:
            parts.append(muted(f"{UNICODE.warning} {self._trouble}"))
        return joined(parts, muted(f" {UNICODE.dot} "))

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "tab" or len(self.page.views) > 1

    def action_tab(self, step: int) -> None:
        self.tab = (self.tab + step) % len(self.page.views)
        self._arrange()
        self.set_focus(self.table)
        self.state_changed()

    def on_click(self, event: events.Click) -> None:
        if event.screen_y == self.table.region.y:
            edge = self.table.region.x + TITLE_INDENT
            for number, view in enumerate(self.page.views):
                edge += len(view.title) + 3
                if event.screen_x < edge - 1:
                    return self.action_tab(number - self.tab)
        return None

    def action_filter(self) -> None:
        self.console_app.filter(self.table.arrangement.search, self._filter)

    def _filter(self, search: str) -> None:
        self.table.show_as(self.table.arrangement._replace(search=search))

    def action_unwind(self) -> None:
        if self.table.marks:
            self.table.action_mark_all()
        elif self.table.arrangement.search:
            self._filter("")
        else:
            self.action_back()

    def on_table_chosen(self) -> None:
        row = self.table.current
        if row is not None and self.is_active:
            self.workspace.with_specs(lambda: self._open(row))

    def _open(self, row: object) -> None:
        destination = self.view.opens(row) if self.view.opens else None
        if destination is None:
            self.action_raw()
        elif isinstance(destination, Link):
            self.console_app.open_page(destination)
        else:
            self.app.push_screen(screen_for(destination))

    def action_act(self, action_id: str) -> None:
        app, subject = self.console_app, self.page.subject
        if not self.workspace.loaded:
            app.tell("The cluster is still being loaded.", "warning")
        elif action := next((each for each in self.view.actions if each.id == action_id), None):
            self._on_rows(lambda rows: action.run(app, rows))
        elif subject:
            own = next(each for each in self.page.actions if each.id == action_id)
            self.workspace.with_specs(lambda: own.run(app, [subject(self.workspace.state)]))

    def action_raw(self) -> None:
        if (source := self._source) and (row := self.table.current) is not None:
            self.app.push_screen(habits.raw_json(self.view, source, row))

    def action_copy(self) -> None:
        self._on_rows(lambda rows: habits.copy(self.console_app, self.view, rows))

    def action_copy_cell(self) -> None:
        self._on_rows(lambda rows: habits.copy_cell(self.console_app, self.view, rows))

    def action_export(self) -> None:
        rows = self.table.chosen if self.table.marks else self.table.rows
        habits.export(self.console_app, self.view, rows)

    def _on_rows(self, work: Callable[[Sequence[Any]], object]) -> None:
        if rows := self.table.chosen:
            self.workspace.with_specs(lambda: work(rows))
        else:
            self.console_app.tell("There is no row to do that to.", "warning")
