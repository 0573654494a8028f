"""The base of widgets that draw their own lines and send only those that changed.

Textual works out a widget's border, padding and colours afresh for every line, which costs more
than the line itself. Here it draws them once, around nothing, and our lines are set into that.
"""

import textwrap
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.scroll_view import ScrollView
from textual.strip import Strip

from themes.look import palette_of
from widgets.lines import Span, fit, segments


class Surround(NamedTuple):
    """The border, padding and scroll bar around a canvas's content, already drawn."""

    above: list[Strip]
    left: list[Segment]
    right: list[Segment]
    below: list[Strip]
    content: Size
    ground: Style
    background: Color


class Canvas(ScrollView, can_focus=True, inherit_bindings=False):
    DEFAULT_CSS = """
    Canvas {
        background: $background;
        overflow: hidden auto;
    }
    """
    # Textual would lay out the screen, and draw all of this twice, whenever the length changes.
    virtual_size = Reactive(Size(0, 0), repaint=False)

    def __init__(self, *, classes: str = "") -> None:
        self._surround: Surround | None = None
        self._drawn_lines: dict[int, Strip] = {}
        self._set_lines: dict[int, Strip] = {}  # the same, with the surround on both sides
        super().__init__(classes=classes)

    def watch_virtual_size(self, size: Size) -> None:
        self._scroll_update(size)

    def draw_line(self, y: int, width: int) -> Strip:
        """`y` counts from the top of what is visible."""
        raise NotImplementedError

    def draw_notice(self, notice: Span, y: int, width: int) -> Strip:
        """A line of a message in the middle of a canvas that has nothing else to show."""
        lines = textwrap.wrap(notice.text, max(1, min(72, width - 4)))
        y -= max(0, (self.size.height - len(lines)) // 2)
        if not 0 <= y < len(lines):
            return Strip([])
        text = lines[y].center(width)
        return Strip(segments(fit(notice._replace(text=text), width), palette_of(self)))

    def repaint(self) -> None:
        """Sends the terminal only the lines that changed, where `refresh` would send them all."""
        width, height = self.scrollable_content_region.size
        drawn = ((y, self.draw_line(y, width)) for y in range(height))
        changed = {y: strip for y, strip in drawn if strip != self._drawn_lines.get(y)}
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))
            self._drawn_lines |= changed

    def _set_dirty(self, *regions: Region) -> None:
        """Textual calls this whenever something must be drawn again, so our caches go here."""
        super()._set_dirty(*regions)
        if not regions:
            self._surround, self._drawn_lines, self._set_lines = None, {}, {}
        for region in regions:
            for y in region.line_range:
                self._drawn_lines.pop(y, None)
                self._set_lines.pop(y, None)
                if self._surround and not 0 <= y < self._surround.content.height:
                    self._surround = None

    def render_line(self, y: int) -> Strip:
        return Strip([])

    def render_lines(self, crop: Region) -> list[Strip]:
        surround = self._surround = self._surround or self._draw_surround()
        content = (self._set_line(y, surround) for y in range(surround.content.height))
        lines = [*surround.above, *content, *surround.below][crop.y : crop.bottom]
        return [line.crop(crop.x, crop.right) for line in lines]

    def _draw_surround(self) -> Surround:
        (width, height), gutter = self.region.size, self.styles.gutter
        content = self.scrollable_content_region.size
        end = gutter.top + content.height
        *above, blank = super().render_lines(Region(0, 0, width, gutter.top + 1))
        below = super().render_lines(Region(0, end, width, max(0, height - end)))
        left, right = blank.crop(0, gutter.left), blank.crop(gutter.left + content.width, width)
        colours = self.rich_style, self.background_colors[1]
        return Surround(above, list(left), list(right), below, content, *colours)

    def _set_line(self, y: int, surround: Surround) -> Strip:
        if y not in self._set_lines:
            width = surround.content.width
            if y not in self._drawn_lines:
                self._drawn_lines[y] = self.draw_line(y, width)
            drawn = self._drawn_lines[y].adjust_cell_length(width)
            content = list(Segment.apply_style(drawn, surround.ground))
            for line_filter in self.get_line_filters():
                content = line_filter.apply(content, surround.background)
            self._set_lines[y] = Strip([*surround.left, *content, *surround.right])
        return self._set_lines[y]
