"""An app that wears our themes, and how a widget asks it for colours and glyphs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from rich.segment import Segment
from textual.app import App
from textual.color import Color
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES

from themes.files import load_themes
from themes.glyphs import ASCII, TO_ASCII, UNICODE, Glyphs
from themes.palette import Palette


class AsciiFilter(LineFilter):
    """Redraws lines and symbols in ASCII. Names in other scripts stay as they are."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.translate(TO_ASCII), *rest) for text, *rest in segments]  # type: ignore[arg-type]


class ThemedApp(App[int]):
    CSS_PATH = Path(__file__).with_name("base.tcss")

    def __init__(self, theme: str = "", *, ascii: bool = False, folder: Path | None = None) -> None:
        colourless = bool(os.environ.get("NO_COLOR"))
        if not colourless:
            os.environ.pop("NO_COLOR", None)  # empty means unset, but Textual would go grey
        super().__init__(ansi_color=colourless or None)
        self.glyphs = ASCII if ascii else UNICODE
        self._ascii_filters = [AsciiFilter()] if ascii else []
        self._palettes: dict[str, Palette] = {}
        themes, self.theme_problems = load_themes(folder)
        for each in themes:
            self.register_theme(each)
        names = [each.name for each in themes]
        if theme and theme not in names:
            self.theme_problems.append(f'there is no theme "{theme}"; try {", ".join(names)}')
        # Only the terminal theme marks its cursors by something other than colour.
        if colourless:
            theme = "terminal"
        self.theme = theme if theme in names else "dark"
        for name in BUILTIN_THEMES.keys() - names:
            self.unregister_theme(name)  # they lack our roles
        self.stylesheet.set_variables(self.get_css_variables())
        self._styled_as = self.theme

    def refresh_css(self, animate: bool = True) -> None:
        """Textual asks for this as it starts too, and would parse every style a second time."""
        if self.theme != self._styled_as:
            self._styled_as = self.theme
            super().refresh_css(animate)

    @property
    def palette(self) -> Palette:
        if self.theme not in self._palettes:
            self._palettes[self.theme] = Palette(self.current_theme)
        return self._palettes[self.theme]

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii_filters]


def palette_of(node: DOMNode) -> Palette:
    return cast(ThemedApp, node.app).palette


def glyphs_of(node: DOMNode) -> Glyphs:
    return cast(ThemedApp, node.app).glyphs
