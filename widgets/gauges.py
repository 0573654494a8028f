"""Bars, sparklines and rows of cells, each as wide as there is room for."""

import math
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from themes.glyphs import UNICODE
from themes.palette import heat_role
from widgets.lines import Gauge, Span

_NEAR_THE_CEILING = 0.9


class Part(NamedTuple):
    amount: float
    role: str
    glyph: str = UNICODE.cell


class Meter(Gauge, frozen=True):
    """One share from 0 to 1, warming from left to right."""

    share: float

    def draw(self, width: int) -> list[Span]:
        # Only nothing looks empty, and only everything looks full.
        filled = max(1, int(min(1, self.share) * width)) if self.share > 0 and width else 0
        roles = groupby(heat_role((cell + 0.5) / width) for cell in range(filled))
        spans = [Span(UNICODE.cell * len(list(run)), role) for role, run in roles]
        return [*spans, Span(UNICODE.free * (width - filled), "faint")]


class Stack(Gauge, frozen=True):
    """Parts of a whole, side by side."""

    parts: Sequence[Part]
    countable: bool = False  # one cell for each, where they fit

    def draw(self, width: int) -> list[Span]:
        parts = [part for part in self.parts if part.amount > 0]
        total = sum(part.amount for part in parts)
        used = int(total) if self.countable and total <= width else width
        if not parts or used < len(parts):
            return [Span(UNICODE.free * used, "faint"), Span(" " * (width - used))]
        if used == total:
            cells = [int(part.amount) for part in parts]
        else:  # the smallest part still gets a cell
            ends = accumulate(part.amount for part in parts)
            edges = [0, *(round(end / total * (used - len(parts))) for end in ends)]
            cells = [1 + edges[i + 1] - edges[i] for i in range(len(parts))]
        spans = [Span(part.glyph * n, part.role) for part, n in zip(parts, cells, strict=True)]
        return [*spans, Span(" " * (width - used))]


class Sparkline(Gauge, frozen=True):
    """The latest samples, newest on the right. It is one row of a chart `height` rows tall."""

    samples: Sequence[float]
    ceiling: float  # what a full column stands for; more is drawn full, in the colour of errors
    row: int = 0  # from the bottom
    height: int = 1

    def draw(self, width: int) -> list[Span]:
        recent = self.samples[-width:] if width else ()
        blank = Span((" " if self.row else UNICODE.free) * (width - len(recent)), "faint")
        return [blank, *(self._column(sample / (self.ceiling or 1)) for sample in recent)]

    def _column(self, share: float) -> Span:
        steps = len(UNICODE.levels)
        level = min(steps, max(1, math.ceil(share * steps * self.height)) - self.row * steps)
        glyph = UNICODE.levels[level - 1] if level > 0 else " "
        return Span(glyph, "error" if share > 1 else heat_role(share))


class Trend(Gauge, frozen=True):
    """As `Sparkline`, but of all its samples: each column is the highest of its share of them.

    Only what comes near the ceiling is drawn warm, since well below it is where use should be.
    """

    samples: Sequence[float | None]  # None is a gap
    ceiling: float
    row: int = 0
    height: int = 1

    def draw(self, width: int) -> list[Span]:
        spans, count = [], len(self.samples)
        for column in range(width):
            first = column * count // width
            own = self.samples[first : max(first + 1, (column + 1) * count // width)]
            highest = sorted(each for each in own if each is not None)[-1:]
            _, *drawn = Sparkline(highest, self.ceiling, self.row, self.height).draw(1)
            if not drawn:
                spans.append(Span(" " if self.row else UNICODE.free, "faint"))
            elif drawn[0].text == " " and self.row == self.height - 1:
                spans.append(Span(UNICODE.horizontal, "faint"))  # the ceiling
            else:
                spans.append(Span(drawn[0].text, self._role(highest[0])))
        return spans

    def _role(self, sample: float) -> str:
        if sample > self.ceiling:
            return "error"
        return "warning" if sample > _NEAR_THE_CEILING * self.ceiling else "primary"


def chart(samples: Sequence[float], ceiling: float, height: int) -> list[Sparkline]:
    """Top row first."""
    return [Sparkline(samples, ceiling, row, height) for row in reversed(range(height))]
