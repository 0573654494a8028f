"""The table itself: a cursor, marks and a header over a `Sheet`."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from themes.glyphs import UNICODE
from themes.look import palette_of
from widgets.canvas import Canvas
from widgets.lines import Gauge, Span, fit, pieces, segments
from widgets.table.columns import measure, share_out
from widgets.table.sheet import Arrangement, Sheet

T = TypeVar("T")

GUTTER = 2  # for the cursor's pointer and the mark
MEASURED_AHEAD, REMEMBERED_ROWS = 50, 500
NO_MATCH = Span("No row matches the filter.", "muted")


def _without_blanks(spans: list[Span]) -> list[Span]:
    """Joins padding to the text before it, since fewer segments make a cheaper frame."""
    joined = spans[:1]
    for span in spans[1:]:
        last = joined[-1]
        if span.text.strip(" ") and span[1:] != last[1:]:
            joined.append(span)
        else:
            joined[-1] = Span(last.text + span.text, last.role, last.bold)
    return joined


class Table(Canvas, Generic[T], inherit_bindings=False):
    # Or every row would be laid out twice whenever a filter takes the scroll bar away.
    DEFAULT_CSS = "Table { scrollbar-gutter: stable; }"
    BINDINGS = [
        Binding("enter", "choose", "open", id="table.open", show=False, tooltip="open the row"),
        Binding("j,down", "move(1)", "next row", id="table.down", show=False),
        Binding("k,up", "move(-1)", "previous row", id="table.up", show=False),
        Binding("pagedown,ctrl+f", "page(1)", "next page", id="table.page_down", show=False),
        Binding("pageup,ctrl+b", "page(-1)", "previous page", id="table.page_up", show=False),
        Binding("g,home", "first", "first row", id="table.first", show=False),
        Binding("G,end", "last", "last row", id="table.last", show=False),
        Binding("space", "mark", "mark the row", id="table.mark", show=False),
        Binding("ctrl+a", "mark_all", "mark all rows, or none", id="table.mark_all", show=False),
        Binding("greater_than_sign", "sort(1)", "sort by the next column",
                id="table.sort_next", show=False),
        Binding("less_than_sign", "sort(-1)", "sort by the previous column",
                id="table.sort_previous", show=False),
        Binding("O", "reverse", "reverse the order", id="table.reverse", show=False),
    ]  # fmt: skip

    class Changed(Message):
        """The rows, the cursor or the marks have changed."""

        def can_replace(self, message: Message) -> bool:
            return isinstance(message, Table.Changed)

    class Chosen(Message):
        """Enter or a double click, on the current row."""

    def __init__(self, sheet: Sheet[T], how: Arrangement, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.sheet, self.arrangement, self.order = sheet, how, sheet.arrange(how)
        self.virtual_size = Size(0, len(self.order) + 1)
        self.cursor = 0
        self.marks: set[Hashable] = set()
        self.notice = Span("")  # shown while there are no rows
        self._needs = [measure(column.title, ()) for column in sheet.columns]
        self._measured: set[int] = set()
        self._layout_for: tuple[object, ...] = ()
        self._widths = dict.fromkeys(range(len(sheet.columns)), 0)
        self._gap = 0
        # Of rows that have been in view, by position in the sheet:
        self._cells: dict[int, list[list[Span | Gauge]]] = {}
        self._strips: dict[int, Strip] = {}

    @property
    def current(self) -> T | None:
        return self.sheet.items[self.order[self.cursor]] if self.order else None

    @property
    def rows(self) -> list[T]:
        """As they are filtered and sorted now."""
        return [self.sheet.items[position] for position in self.order]

    @property
    def rows_on_screen(self) -> list[T]:
        top = self.scroll_offset.y
        return [self.sheet.items[position] for position in self.order[top : top + self._page]]

    @property
    def chosen(self) -> list[T]:
        """What an action applies to: the marked rows that the filter shows, or the current one."""
        items, keys = self.sheet.items, self.sheet.keys
        marked = [items[each] for each in self.order if keys[each] in self.marks]
        return marked or [items[each] for each in self.order[self.cursor : self.cursor + 1]]

    def show(self, sheet: Sheet[T], *, stay_on_top: bool = False) -> None:
        """The cursor stays on its row. Once scrolled, that row stays on its line of the screen."""
        key = None if stay_on_top and self.cursor == 0 else self._current_key()
        self.sheet = sheet
        self.marks = {each for each in self.marks if each in sheet.positions}
        self._forget_rows()
        self._measured.clear()
        self._rearrange(key, self.cursor)

    def show_as(self, how: Arrangement) -> None:
        """A cursor on the first row stays there, to show what now comes first."""
        key = self._current_key() if self.cursor else None
        self.arrangement = how
        self._rearrange(key, 0)

    def redraw(self) -> None:
        """For cells that change by themselves, such as ages."""
        self._forget_rows()
        self.repaint()

    def _current_key(self) -> Hashable:
        return self.sheet.keys[self.order[self.cursor]] if self.order else None

    def _rearrange(self, key: Hashable, otherwise: int) -> None:
        line, at_top = self.cursor - self.scroll_offset.y, not self.scroll_offset.y
        self.order, row = self.sheet.arrange(self.arrangement), otherwise
        with suppress(KeyError, ValueError):
            row = self.order.index(self.sheet.positions[key])
        self.cursor = max(0, min(row, len(self.order) - 1))
        self.virtual_size = Size(0, len(self.order) + 1)
        self._show_from(0 if at_top and self.cursor < self._page else self.cursor - line)

    def move_to(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.order) - 1))
        self._show_from(min(self.cursor, max(self.scroll_offset.y, self.cursor - self._page + 1)))

    @property
    def _page(self) -> int:
        return max(1, self.size.height - 1)

    def _show_from(self, top: int) -> None:
        top = max(0, min(top, len(self.order) - self._page))
        if top == self.scroll_offset.y:
            self._widen_for(top)
            self.repaint()
        else:
            self.scroll_to(y=top, animate=False, force=True, immediate=True)
        self.post_message(self.Changed())

    def _widen_for(self, top: int) -> None:
        """Columns only ever grow, so that they do not jitter as rows come and go."""
        unseen = set(self.order[top : top + max(self._page, MEASURED_AHEAD)]) - self._measured
        self._measured |= unseen
        sample, columns = list(map(self._cells_of, unseen)), enumerate(self.sheet.columns)
        needs = [measure(each.title, [cells[at] for cells in sample]) for at, each in columns]
        self._needs = [
            (max(old[0], new[0]), max(old[1], new[1]))
            for old, new in zip(self._needs, needs, strict=True)
        ]

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.move_to(self.cursor + pages * self._page)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(len(self.order))

    def action_choose(self) -> None:
        if self.order:
            self.post_message(self.Chosen())

    def action_mark(self) -> None:
        if self.order:
            self.marks ^= {self._current_key()}
            self.action_move(1)

    def action_mark_all(self) -> None:
        self.marks = set() if self.marks else set(map(self.sheet.keys.__getitem__, self.order))
        self.action_move(0)

    def action_sort(self, step: int) -> None:
        shown, now = list(self._widths), self.arrangement.column
        column = shown[(shown.index(now) + step) % len(shown)] if now in shown else shown[0]
        self.show_as(self.arrangement._replace(column=column, descending=False))

    def action_reverse(self) -> None:
        self.show_as(self.arrangement._replace(descending=not self.arrangement.descending))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None or not self.can_focus:
            return
        if offset.y == 0:
            self._sort_at(offset.x)
        elif (row := self.scroll_offset.y + offset.y - 1) < len(self.order):
            self.move_to(row)
            if event.ctrl or offset.x < GUTTER:
                self.marks ^= {self._current_key()}
                self.repaint()
            elif event.chain == 2:
                self.action_choose()

    def _sort_at(self, x: int) -> None:
        edge, how = GUTTER, self.arrangement
        for column, width in self._widths.items():
            edge += width + self._gap
            if x < edge:
                descending = column == how.column and not how.descending
                self.show_as(how._replace(column=column, descending=descending))
                return

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self._widen_for(round(new_value))
        super().watch_scroll_y(old_value, new_value)

    def on_resize(self) -> None:
        self.action_move(0)

    def draw_line(self, y: int, width: int) -> Strip:
        palette = palette_of(self)
        if self._layout_for != (layout_for := (width, palette, self._needs, self.sheet.spares)):
            self._layout_for = layout_for
            self._widths, self._gap = share_out(self.sheet.spares, self._needs, width - GUTTER)
            self._strips.clear()
        if not self.order:
            return self.draw_notice(NO_MATCH if self.sheet.items else self.notice, y, width)
        if y == 0:
            return Strip(segments(self._header(), palette))
        row = self.scroll_offset.y + y - 1
        if row >= len(self.order):
            return Strip([])
        position = self.order[row]
        here = row == self.cursor and self.can_focus
        pointer = Span(UNICODE.pointer if here else " ", "primary")
        mark = Span(UNICODE.marked if self.sheet.keys[position] in self.marks else " ", "accent")
        strip = Strip([*segments([pointer, mark], palette), *self._row(position)])
        if here:
            return strip.adjust_cell_length(width).apply_style(palette.cursor)
        return strip

    def _header(self) -> list[Span]:
        spans, how = [Span(" " * GUTTER)], self.arrangement
        arrow = UNICODE.descending if how.descending else UNICODE.ascending
        for position, width in self._widths.items():
            column, sorting = self.sheet.columns[position], position == how.column
            title = Span(column.title.upper(), "muted", bold=True)
            if sorting:
                title = Span(title.text + arrow, "primary", bold=True)
            spans += fit(title, width, right=column.right)
            spans.append(Span(" " * self._gap))
        return spans

    def _cells_of(self, position: int) -> list[list[Span | Gauge]]:
        if position not in self._cells:
            if len(self._cells) > REMEMBERED_ROWS:
                self._forget_rows()
            item = self.sheet.items[position]
            self._cells[position] = [pieces(each.cell(item)) for each in self.sheet.columns]
        return self._cells[position]

    def _forget_rows(self) -> None:
        self._cells, self._strips = {}, {}

    def _row(self, position: int) -> Strip:
        if position not in self._strips:
            cells, spans = self._cells_of(position), list[Span]()
            for number, width in self._widths.items():
                spans += fit([*cells[number]], width, right=self.sheet.columns[number].right)
                spans.append(Span(" " * self._gap))
            self._strips[position] = Strip(segments(_without_blanks(spans), palette_of(self)))
        return self._strips[position]


class Glance(Table[T], can_focus=False):
    """A table with no cursor, as tall as its rows."""

    def show(self, sheet: Sheet[T], *, stay_on_top: bool = False) -> None:
        resized = len(sheet.items) != len(self.sheet.items)
        super().show(sheet)
        if resized:
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.order) + 1
