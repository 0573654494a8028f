"""The header and the footer: single lines that drop their least important parts to fit."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.keys import format_key
from textual.strip import Strip
from textual.widget import Widget

from themes.look import palette_of
from widgets.lines import Line, Span, fit, muted, pieces, segments
from widgets.rows import apart, width_of

COMMON_KEYS = "slash", "r", "i"  # most views have them, so they give way to a view's own


class Part(NamedTuple):
    line: Line
    importance: int  # the least important are dropped first; among equals, the later
    right: bool = False
    action: str = ""  # run by a click
    key: str = ""  # pressed by a click


class Bar(Widget):
    DEFAULT_CSS = "Bar { height: 1; width: 1fr; background: $surface; }"

    parts: Sequence[Part] = ()

    def show(self, parts: Sequence[Part]) -> None:
        if parts != self.parts:
            self.parts = parts
            self.refresh()

    def _sides(self) -> tuple[list[Part], list[Part]]:
        kept = list(self.parts)
        while len(kept) > 1 and sum(width_of(part.line) for part in kept) > self.size.width:
            kept.remove(min(reversed(kept), key=lambda part: part.importance))
        return [each for each in kept if not each.right], [each for each in kept if each.right]

    def render_line(self, y: int) -> Strip:
        left, right = (
            [piece for part in side for piece in pieces(part.line)] for side in self._sides()
        )
        spans = fit(apart([*left], [*right], self.size.width), self.size.width)
        return Strip(segments(spans, palette_of(self))).apply_style(self.rich_style)

    async def on_click(self, event: events.Click) -> None:
        left, right = self._sides()
        gap = self.size.width - sum(width_of(part.line) for part in (*left, *right))
        x = event.x
        for part in (*left, Part(" " * gap, 0), *right):
            x -= width_of(part.line)
            if x < 0:
                if part.key:
                    self.app.simulate_key(part.key)
                elif part.action:
                    await self.run_action(part.action)
                return


def _importance(binding: Binding, is_global: bool) -> int:
    if is_global:
        return 2 if binding.id == "app.help" else 1
    return -1 if binding.key in COMMON_KEYS else 0


class KeyBar(Bar):
    """The live bindings: those of the focused widget first, the app's at the right."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.show_bindings())
        self.show_bindings()

    def show_bindings(self) -> None:
        parts: dict[object, Part] = {}
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and not self._would_be_typed(binding.key):
                keys = Span(f" {self.app.get_key_display(binding)}", "primary", True)
                is_global = node is self.app
                importance = _importance(binding, is_global)
                line: Line = [keys, muted(f" {binding.description} ")]
                part = Part(line, importance, right=is_global, key=binding.key)
                parts.setdefault((node, binding.action), part)
        self.show(list(parts.values()))

    def _would_be_typed(self, key: str) -> bool:
        """Textual leaves out the bindings that a text field swallows, but misses / + and -."""
        focused, shown = self.screen.focused, format_key(key)
        return bool(focused and len(shown) == 1 and focused.check_consume_key(key, shown))
