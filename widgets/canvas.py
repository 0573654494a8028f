"""The base of widgets that draw their own lines and send only those that changed."""

import textwrap

from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip

from themes.look import palette_of
from widgets.lines import Span, fit, segments


class Canvas(ScrollView, can_focus=True, inherit_bindings=False):
    DEFAULT_CSS = """
    Canvas {
        background: $background;
        overflow: hidden auto;
    }
    """

    def __init__(self, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._painted: dict[int, Strip] = {}

    def draw_line(self, y: int, width: int) -> Strip:
        """`y` counts from the top of what is visible."""
        raise NotImplementedError

    def draw_notice(self, notice: Span, y: int, width: int) -> Strip:
        """A line of a message in the middle of a canvas that has nothing else to show."""
        lines = textwrap.wrap(notice.text, max(1, min(72, width - 4)))
        y -= max(0, (self.size.height - len(lines)) // 2)
        text = lines[y].center(width) if 0 <= y < len(lines) else ""
        return Strip(segments(fit(notice._replace(text=text), width), palette_of(self)))

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        self._painted[y] = strip = self.draw_line(y, width)
        return strip.adjust_cell_length(width).apply_style(self.rich_style)

    def repaint(self) -> None:
        """Unlike `refresh`, this costs a slow link nothing when nothing looks different."""
        width, height = self.scrollable_content_region.size
        for y in range(height):
            if self.draw_line(y, width) != self._painted.get(y):
                self.refresh(Region(0, y, width, 1))
