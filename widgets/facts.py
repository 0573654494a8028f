"""Labelled facts about one thing, in two columns where there is room."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.geometry import Size
from textual.strip import Strip

from themes.look import palette_of
from widgets.canvas import Canvas
from widgets.lines import Line, Span, fit, muted, segments

NARROWEST_PAIR = 72
GAP = 2


class Fact(NamedTuple):
    label: str
    value: Line
    wide: bool = False  # it has a row to itself


class Facts(Canvas, can_focus=False):
    DEFAULT_CSS = "Facts { height: auto; padding: 0 1; overflow: hidden hidden; }"

    facts: Sequence[Fact] = ()

    def show(self, facts: Sequence[Fact]) -> None:
        self.facts = facts
        if len(self._rows(self.size.width)) != self.size.height:
            self.refresh(layout=True)
        self.repaint()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def _rows(self, width: int) -> list[list[Fact]]:
        rows: list[list[Fact]] = []
        for fact in self.facts:
            last = rows[-1] if rows and width >= NARROWEST_PAIR else []
            if len(last) == 1 and not (fact.wide or last[0].wide):
                last.append(fact)
            else:
                rows.append([fact])
        return rows

    def draw_line(self, y: int, width: int) -> Strip:
        label_width = max((len(fact.label) for fact in self.facts), default=0) + 1
        spans: list[Span] = []
        rows = self._rows(width)
        if y < len(rows):
            room = (width + GAP) // len(rows[y]) - label_width - GAP
            for fact in rows[y]:
                spans += [*fit(muted(fact.label), label_width), *fit(fact.value, max(0, room))]
                spans.append(Span(" " * GAP))
        return Strip(segments(spans, palette_of(self)))
