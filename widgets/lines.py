"""Lines of text whose colours are roles, as tables, panels and pagers take them.

Every piece of text is cleaned here on its way to the screen, so no caller has to.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment

from embedded_agent.model.text import clean
from themes.glyphs import UNICODE
from themes.palette import Palette

LONGEST = 4096  # characters of one piece; more than any screen is wide


class Span(NamedTuple):
    text: str
    role: str = "foreground"
    bold: bool = False


class Gauge(Struct, frozen=True):
    """A drawing that stretches over whatever room the rest of its line leaves."""

    def draw(self, width: int) -> list[Span]:
        raise NotImplementedError


Piece = str | Span | Gauge
Line = Piece | list[Piece]


def muted(text: str) -> Span:
    return Span(text, "muted")


def padded(text: str, width: int, role: str = "foreground", bold: bool = False) -> Span:
    """Exactly `width` cells, for lining up what follows."""
    text = clean(text[:LONGEST])
    if (spare := width - cell_len(text)) >= 0:
        return Span(text + " " * spare, role, bold)
    return Span(_shortened(text, width) if width > 0 else "", role, bold)


def pieces(line: Line) -> list[Span | Gauge]:
    """The line as a list, with its text cleaned of control characters."""
    found: list[Span | Gauge] = []
    given = line if isinstance(line, list) else [line]
    for piece in given:
        if isinstance(piece, Span):
            text = clean(piece.text[:LONGEST])
            found.append(piece if text == piece.text else piece._replace(text=text))
        else:
            found.append(Span(clean(piece[:LONGEST])) if isinstance(piece, str) else piece)
    return found


def text_width(parts: Sequence[Span | Gauge]) -> int:
    return sum([cell_len(part.text) for part in parts if isinstance(part, Span)])


def fit(line: Line, width: int, *, right: bool = False) -> list[Span]:
    """Exactly `width` cells: padded, or cut short with an ellipsis."""
    parts = pieces(line)
    spans = [part for part in parts if isinstance(part, Span)]
    if gauges := len(parts) - len(spans):
        share = max(0, width - text_width(spans)) // gauges
        drawn = ([part] if isinstance(part, Span) else part.draw(share) for part in parts)
        spans = list(chain.from_iterable(drawn))
    spare = width - text_width(spans)
    if spare <= 0:
        return _cut(spans, width) if spare else spans
    return [Span(" " * spare), *spans] if right else [*spans, Span(" " * spare)]


def _shortened(text: str, width: int) -> str:
    return set_cell_size(text, width - 1) + UNICODE.ellipsis


def _cut(spans: list[Span], width: int) -> list[Span]:
    if width <= 0:
        return []
    kept, room = [], width - 1
    for span in spans:
        if cell_len(span.text) > room:
            kept.append(span._replace(text=_shortened(span.text, room + 1)))
            break
        kept.append(span)
        room -= cell_len(span.text)
    return kept


def segments(spans: Sequence[Span], palette: Palette) -> list[Segment]:
    return [Segment(text, palette.style(role, bold=bold)) for text, role, bold in spans if text]
