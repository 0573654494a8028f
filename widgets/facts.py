"""Labelled facts about one thing, in as many columns as there is room for."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.geometry import Size
from textual.strip import Strip

from themes.look import palette_of
from widgets.canvas import Canvas
from widgets.lines import Line, Span, fit, muted, segments

NARROWEST = 38
MOST_COLUMNS = 4
GAP = 2


class Fact(NamedTuple):
    label: str
    value: Line
    share: float = 0  # of the row, where one column is not what it wants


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

    def _rows(self, width: int) -> list[list[tuple[Fact, int]]]:
        width += GAP
        columns = max(1, min(MOST_COLUMNS, width // NARROWEST))
        rows: list[list[tuple[Fact, int]]] = []
        left = 0
        for fact in self.facts:
            wanted = int(width * fact.share) or width // columns
            if wanted > left:
                rows.append([])
                left = width
            rows[-1].append((fact, wanted))
            left -= wanted
        return rows

    def draw_line(self, y: int, width: int) -> Strip:
        label_width = max((len(fact.label) for fact in self.facts), default=0) + 1
        spans: list[Span] = []
        for row in self._rows(width)[y : y + 1]:
            for fact, room in row:
                spans += fit(muted(fact.label), label_width)
                spans += [*fit(fact.value, max(0, room - label_width - GAP)), Span(" " * GAP)]
        return Strip(segments(spans, palette_of(self)))
