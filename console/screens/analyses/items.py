"""A list whose items take as many rows as they need."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from widgets.lines import Line, Span, pieces
from widgets.rows import CursorRows, wrapped


class Item(NamedTuple):
    lines: Sequence[Line]
    key: str = ""  # without one, the cursor passes over it
    details: Callable[[], Sequence[Line]] | None = None
    opened: Callable[[], object] | None = None


class _Row(NamedTuple):
    line: Line
    item: Item
    is_first: bool  # of its item's rows


def note(*lines: Line) -> Item:
    return Item(lines)


class Items(CursorRows):
    def __init__(self, pointed: Callable[[], None] = lambda: None) -> None:
        super().__init__(classes="pane")
        self._pointed = pointed
        self._items: Sequence[Item] = ()
        self._rows: list[_Row] = []
        self._moved = False

    @property
    def current(self) -> Item | None:
        item = self._rows[self.cursor].item if self.cursor < len(self._rows) else None
        return item if item and item.key else None

    def show(self, items: Sequence[Item]) -> None:
        """Once it has been moved, the cursor stays on its item."""
        key = self.current.key if self.current and self._moved else ""
        self._items, width = items, self.size.width - 2
        self._rows = [
            _Row(row, item, number == 0)
            for item in items
            for number, row in enumerate(self._wrapped(item, width))
        ]
        self.set_row_count(len(self._rows))
        places = (at for at, row in enumerate(self._rows) if key and row.item.key == key)
        self.place_cursor(next(places, 0))
        self._pointed()

    def _wrapped(self, item: Item, width: int) -> list[Line]:
        """A row of a table, which has a gauge or stretches, is cut short instead."""
        console = self.app.console
        return [
            row
            for line in item.lines
            for row in (wrapped(line, width, console) if _is_text(line) else [line])
        ]

    def on_resize(self) -> None:
        self.show(self._items)

    def row(self, index: int, width: int) -> Line:
        return self._rows[index].line

    def selectable(self, index: int) -> bool:
        if index >= len(self._rows):
            return False
        row = self._rows[index]
        return row.is_first and bool(row.item.key)

    def action_move(self, rows: int) -> None:
        """Past the last item it scrolls on, so that no row is out of reach."""
        before = self.cursor
        top = self.scroll_offset.y
        super().action_move(rows)
        if self.cursor == before:
            self.scroll_to(y=top + rows, animate=False, immediate=True)

    def cursor_moved(self) -> None:
        self._moved = True
        self._pointed()

    def row_opened(self) -> None:
        if self.current and self.current.opened:
            self.current.opened()


def _is_text(line: Line) -> bool:
    return all(isinstance(each, Span) for each in pieces(line))
