"""The pager. It lays out only the lines on screen, so wrapping costs the same for any length."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice, repeat

from rich.cells import chop_cells
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip

from themes.look import palette_of
from widgets.canvas import Canvas
from widgets.lines import Span, fit, pieces, segments, text_width
from widgets.pager.painters import Painter
from widgets.pager.scrollback import Entry

Place = tuple[int, int]  # an entry, and one of the rows that it wraps into

WHEEL_ROWS = 3
SIDESTEP = 20


class Pager(Canvas, inherit_bindings=False):
    BINDINGS = [
        Binding("j,down", "move(1)", "down", id="pager.down", show=False),
        Binding("k,up", "move(-1)", "up", id="pager.up", show=False),
        Binding("pagedown,ctrl+f", "page(1)", "next page", id="pager.page_down", show=False),
        Binding("pageup,ctrl+b", "page(-1)", "previous page", id="pager.page_up", show=False),
        Binding("g,home", "first", "to the top", id="pager.first", show=False),
        Binding("G,end", "last", "to the end", id="pager.last", show=False),
        Binding("l,right", "pan(1)", "right", id="pager.right", show=False),
        Binding("h,left", "pan(-1)", "left", id="pager.left", show=False),
        Binding("n", "find(1)", "next match", id="pager.next", show=False),
        Binding("N", "find(-1)", "previous match", id="pager.previous", show=False),
        Binding("W", "wrap", "wrap", id="pager.wrap", tooltip="wrap long lines, or cut them"),
    ]

    class Moved(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, Pager.Moved)

    def __init__(self, paint: Painter, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.paint = paint
        self.entries: Sequence[Entry] = ()
        self.notice = Span("")  # shown while there are none
        self.wrap = True
        self.following = False  # the last line stays in view
        self.matches: list[int] = []
        self.match: int | None = None  # the entry that was last jumped to
        self._search: re.Pattern[str] | None = None
        self._top: Place = (0, 0)
        self._left = 0
        self._drawn_for: tuple[object, ...] = ()
        self._drawn: dict[tuple[Entry, bool], list[Strip]] = {}
        self._page: list[Strip] | None = None

    @property
    def shown(self) -> range:
        """The entries that are on screen."""
        last = max(islice(self._places(self._top, 1), self.size.height), default=(-1, 0))
        return range(self._top[0], last[0] + 1)

    def show(self, entries: Sequence[Entry]) -> None:
        self.entries, self.match = entries, None
        self._find_matches()
        self._go(self._top)

    def search(self, words: str) -> None:
        """Highlight the words, in any case, and go to the nearest line that has them."""
        self._search = re.compile(re.escape(words), re.IGNORECASE) if words else None
        self.match = None
        self._find_matches()
        self.action_find(-1 if self.following else 1)

    def _find_matches(self) -> None:
        found, entries = self._search, enumerate(self.entries)
        self.matches = [at for at, entry in entries if found.search(entry.plain)] if found else []

    def action_find(self, direction: int) -> None:
        if self.matches:
            shown, matches = self.shown, self.matches[::direction]
            edge = shown.start - 1 if direction > 0 else shown.stop
            start = edge if self.match is None else self.match
            self.match = next((at for at in matches if (at - start) * direction > 0), matches[0])
            if self.match not in shown[1:-1]:
                self.following = self.following and self.match in shown
                self._top = self._step((self.match, 0), -(self.size.height // 3))
        self._go(self._top)

    def action_move(self, rows: int) -> None:
        self.following = self.following and rows > 0
        self._go(self._step(self._top, rows))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def action_first(self) -> None:
        self.following = False
        self._go((0, 0))

    def action_last(self) -> None:
        self.following = True
        self._go(self._top)

    def action_pan(self, direction: int) -> None:
        self._left = 0 if self.wrap else max(0, self._left + direction * SIDESTEP)
        self._go(self._top)

    def action_wrap(self) -> None:
        self.wrap, self._left = not self.wrap, 0
        self._go((self._top[0], 0))

    def on_mouse_scroll_down(self, _: events.MouseScrollDown) -> None:
        self.action_move(WHEEL_ROWS)

    def on_mouse_scroll_up(self, _: events.MouseScrollUp) -> None:
        self.action_move(-WHEEL_ROWS)

    def on_resize(self) -> None:
        self._go((self._top[0], 0))

    def _go(self, top: Place) -> None:
        self._top, self._page = (0, 0), None
        if self.entries and self.size.height:
            last = len(self.entries) - 1
            end = self._step((last, len(self._rows(last)) - 1), 1 - self.size.height)
            self._top = end if self.following else min(top, end)
        self.repaint()
        self.post_message(self.Moved())

    def _step(self, start: Place, rows: int) -> Place:
        return [start, *islice(self._places(start, 1 if rows > 0 else -1), abs(rows) + 1)][-1]

    def _places(self, start: Place, direction: int) -> Iterator[Place]:
        """Every row from `start` on, down or up."""
        if not self.entries:
            return
        first, row = start
        for index in range(first, len(self.entries) if direction > 0 else -1, direction):
            for each in range(len(self._rows(index)))[::direction]:
                if index != first or (each - row) * direction >= 0:
                    yield index, each

    def _rows(self, index: int) -> list[Strip]:
        self._forget_if_restyled()
        key = self.entries[index], index == self.match
        if key not in self._drawn:
            if len(self._drawn) > 500:
                self._drawn.clear()
            self._drawn[key] = self._draw(*key)
        return self._drawn[key]

    def _forget_if_restyled(self) -> None:
        look = self.size, palette_of(self), self.wrap, self._left, self._search
        if look != self._drawn_for:
            self._drawn_for, self._drawn, self._page = look, {}, None

    def _draw(self, entry: Entry, current: bool) -> list[Strip]:
        palette, console = palette_of(self), self.app.console
        text = self.paint(entry, palette)
        if self._search:
            for found in self._search.finditer(text.plain):
                text.stylize(palette.badge("accent" if current else "warning"), *found.span())
        indent = min(text_width(pieces(entry.label)), self.size.width // 2)
        room = max(2, self.size.width - indent)
        if self.wrap:
            breaks = list(accumulate(map(len, chop_cells(text.plain, room))))[:-1]
            rows = [Strip(each.render(console)) for each in text.divide(breaks)]
        else:
            rows = [Strip(text.render(console)).crop(self._left, self._left + room)]
        margins = chain([fit(entry.label, indent)], repeat(fit("", indent)))
        return [
            Strip([*segments(margin, palette), *row]).apply_style(palette.style())
            for margin, row in zip(margins, rows, strict=False)
        ]

    def draw_line(self, y: int, width: int) -> Strip:
        if not self.entries:
            return self.draw_notice(self.notice, y, width)
        self._forget_if_restyled()
        if self._page is None:
            places = islice(self._places(self._top, 1), self.size.height)
            self._page = [self._rows(index)[row] for index, row in places]
        return self._page[y] if y < len(self._page) else Strip([])
