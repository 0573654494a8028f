"""The base of widgets that draw their own lines and send only those that changed."""

from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip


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
