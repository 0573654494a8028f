"""Scrolling rows of lines, with or without a cursor, and ways to lay a line out."""

from collections.abc import Callable, Iterable, Sequence

from rich.console import Console
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.strip import Strip

from themes.glyphs import UNICODE
from themes.look import palette_of
from widgets.canvas import Canvas
from widgets.lines import Gauge, Line, Piece, Span, fit, pieces, segments, text_width


class Stretched(Gauge, frozen=True):
    """A line that is laid out once its width is known."""

    lay_out: Callable[[int], Line]

    def draw(self, width: int) -> list[Span]:
        return fit(self.lay_out(width), width)


def width_of(line: Line) -> int:
    return text_width(pieces(line))


def apart(left: Line, right: Line, width: int) -> list[Piece]:
    """Puts one at each end of the line. If they do not fit, the left is cut short."""
    return [*fit(left, max(0, width - width_of(right))), *pieces(right)]


def joined(parts: Iterable[Line], separator: Piece) -> list[Piece]:
    line: list[Piece] = []
    for part in filter(None, parts):
        line += [separator, *pieces(part)]
    return line[1:]


def wrapped(line: Line, width: int, console: Console) -> list[Line]:
    """Further lines hang below the second piece if the first is a short mark or a label."""
    if width_of(line) <= width or width < 8:
        return [line]
    spans = [piece for piece in pieces(line) if isinstance(piece, Span)]
    has_label = len(spans) > 1 and text_width(spans[:1]) < width // 3
    lead = spans[:1] if has_label else []
    hang, spans = text_width(lead), spans[len(lead) :]
    # Rich does the wrapping. A span's "style" is its position, so that its parts can be told again.
    text = Text.assemble(*((span.text, str(number)) for number, span in enumerate(spans)))
    lines: list[Line] = []
    for row in text.wrap(console, width - hang):
        parts: list[Piece] = [" " * hang] if lines else [*lead]
        for start, end, position in row.spans:
            parts.append(spans[int(str(position))]._replace(text=row.plain[start:end]))
        lines.append(parts)
    return lines


class Rows(Canvas, inherit_bindings=False):
    """Only the rows in view are ever made, however many there are."""

    BINDINGS = [
        Binding("j,down", "move(1)", "down", id="rows.down", show=False),
        Binding("k,up", "move(-1)", "up", id="rows.up", show=False),
        Binding("pagedown,ctrl+f", "page(1)", "next page", id="rows.page_down", show=False),
        Binding("pageup,ctrl+b", "page(-1)", "previous page", id="rows.page_up", show=False),
        Binding("g,home", "far(-1)", "to the top", id="rows.first", show=False),
        Binding("G,end", "far(1)", "to the bottom", id="rows.last", show=False),
    ]

    row_count = 0

    def row(self, index: int, width: int) -> Line:
        raise NotImplementedError

    def set_row_count(self, count: int) -> None:
        self._count_rows(count)
        self.repaint()

    def _count_rows(self, count: int) -> None:
        if count != self.row_count:
            self.row_count = count
            self.virtual_size = Size(0, count)
            self._measure_again()

    def _measure_again(self) -> None:
        if self.styles.is_auto_height:
            # While a layout is pending, `refresh` alone leaves the old height in Textual's cache.
            self._layout_updates += 1
            self.refresh(layout=True)

    def draw_line(self, y: int, width: int) -> Strip:
        index = self.scroll_offset.y + y
        return self.draw_row(index, width) if index < self.row_count else Strip([])

    def draw_row(self, index: int, width: int) -> Strip:
        return Strip(segments(fit(self.row(index, width), width), palette_of(self)))

    def action_move(self, rows: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + rows, animate=False, immediate=True)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def action_far(self, direction: int) -> None:
        self.action_move(direction * self.row_count)


class TextRows(Rows):
    """Lines that wrap."""

    def __init__(self, lines: Sequence[Line] = (), *, id: str = "", classes: str = "") -> None:
        super().__init__(classes=classes)
        if id:
            self.id = id
        self.lines = lines
        self._wrapped: list[Line] = []
        self._wrapped_at = 0

    def show(self, lines: Sequence[Line]) -> None:
        if lines != self.lines:
            self.lines = lines
            self._wrap(self._wrapped_at)

    def on_resize(self) -> None:
        if self.size.width != self._wrapped_at:
            self._wrap(self.size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._wrapped if width == self._wrapped_at else self._rows_at(width))

    def _rows_at(self, width: int) -> list[Line]:
        room = width - 1  # for a scroll bar, whose coming must not change the height
        return [row for line in self.lines for row in wrapped(line, room, self.app.console)]

    def _wrap(self, width: int) -> None:
        if width:
            self._wrapped, self._wrapped_at = self._rows_at(width), width
            self.set_row_count(len(self._wrapped))
        else:
            self._measure_again()

    def row(self, index: int, width: int) -> Line:
        return self._wrapped[index]


class Caption(TextRows, can_focus=False):
    """Wrapped text that never takes the focus."""


class CursorRows(Rows):
    """Rows with a cursor, whose pointer takes the first cell of each."""

    cursor = 0

    @property
    def lit(self) -> bool:
        return self.has_focus

    def selectable(self, index: int) -> bool:
        return True

    def cursor_moved(self) -> None:
        """Called when a key or a click has moved the cursor."""

    def row_opened(self) -> None:
        """Called on Enter or a double click."""

    def draw_row(self, index: int, width: int) -> Strip:
        palette = palette_of(self)
        here = index == self.cursor and self.selectable(index)
        pointer = Span(UNICODE.pointer if here else " ", "primary" if self.lit else "faint")
        strip = Strip(segments([pointer, *fit(self.row(index, width - 1), width - 1)], palette))
        return strip.apply_style(palette.cursor) if here and self.lit else strip

    def set_rows(self, count: int, cursor: int) -> None:
        self._count_rows(count)
        self.place_cursor(cursor)

    def place_cursor(self, index: int, direction: int = 1) -> None:
        """Puts the cursor on the nearest selectable row, looking in `direction` first."""
        index = max(0, min(index, self.row_count - 1))
        down, up = range(index, self.row_count), range(min(index, self.row_count - 1), -1, -1)
        ways = (down, up) if direction > 0 else (up, down)
        self.cursor = next((row for way in ways for row in way if self.selectable(row)), 0)
        self.reveal(self.cursor)
        self.repaint()

    def reveal(self, index: int) -> None:
        """Scrolls a row into view, with the headings and notes around it."""
        first = last = index
        while first > 0 and not self.selectable(first - 1):
            first -= 1
        while last < self.row_count - 1 and not self.selectable(last + 1):
            last += 1
        height = self.size.height
        top = min(first, max(self.scroll_offset.y, last + 1 - height))
        top = max(top, index + 1 - height)
        if height and top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, force=True, immediate=True)

    def on_resize(self) -> None:
        self.reveal(self.cursor)

    def action_move(self, rows: int) -> None:
        self.place_cursor(self.cursor + rows, rows)
        self.cursor_moved()

    def action_open(self) -> None:
        if self.cursor < self.row_count and self.selectable(self.cursor):
            self.row_opened()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        index = self.scroll_offset.y + offset.y
        if index < self.row_count and self.selectable(index):
            self.action_move(index - self.cursor)
            if event.chain == 2:
                self.action_open()
