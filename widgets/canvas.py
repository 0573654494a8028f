"""The base of widgets that draw their own lines and send only those that changed."""

import textwrap
from typing import Self

from rich.style import Style
from textual.geometry import Region, Size
from textual.reactive import Reactive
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
    # Textual would lay out the screen, and draw all of this twice, whenever the length changes.
    virtual_size = Reactive(Size(0, 0), repaint=False)

    def __init__(self, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._painted: dict[int, Strip] = {}
        self._ahead: dict[int, Strip] = {}  # what `repaint` drew, so that it is not drawn twice
        self._ahead_for: object = None
        self._ground = Style()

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

    def render_lines(self, crop: Region) -> list[Strip]:
        self._ground = self.rich_style  # too slow to work out for every line
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        strip = self._ahead.pop(y, None) if self._ahead_for == self._viewpoint(width) else None
        self._painted[y] = strip = self.draw_line(y, width) if strip is None else strip
        return strip.adjust_cell_length(width).apply_style(self._ground)

    def repaint(self) -> None:
        """Unlike `refresh`, this costs a slow link nothing when nothing looks different."""
        width, height = self.scrollable_content_region.size
        drawn = ((y, self.draw_line(y, width)) for y in range(height))
        changed = {y: strip for y, strip in drawn if strip != self._painted.get(y)}
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))
        self._ahead, self._ahead_for = changed, self._viewpoint(width)

    def refresh(
        self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False
    ) -> Self:
        self._ahead = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def _viewpoint(self, width: int) -> object:
        return width, self.size.height, self.scroll_offset, self.app.theme
