"""A report as text for a terminal or a log."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Literal

from rich.cells import cell_len

from console.reports.document import (
    Alarm,
    Block,
    Bullets,
    Diff,
    Fold,
    Heading,
    Paragraph,
    Table,
    Tone,
    toned,
)
from embedded_agent.model.text import clean

# The terminal's own colours, so that they suit its background.
_SGR = {"strong": "1", "dim": "2", "good": "32", "doubtful": "33", "bad": "1;31", "alarm": "1;7;31"}
_DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "~": "doubtful"}
_INDENT = "  "
_NARROWEST_COLUMN = 32


def as_text(blocks: Iterable[Block], *, colour: bool = False, width: int = 0) -> str:
    """With no `width`, nothing is wrapped."""
    page, lines, headed = _Page(colour, width), [], True
    for block in blocks:
        if not headed:
            lines.append("")
        lines += page.lines(block)
        headed = isinstance(block, Heading)
    return "\n".join(lines)


class _Page:
    def __init__(self, colour: bool, width: int) -> None:
        self._colour, self._width = colour, width

    def lines(self, block: Block) -> Iterator[str]:
        match block:
            case Paragraph():
                yield from self._wrapped("", *toned(block.text))
            case Heading():
                yield self._painted(clean(block.text), "strong")
            case Alarm():
                yield from self._wrapped("", f"!!! {block.text} !!!", "alarm")
                for detail in block.details:
                    yield from self._wrapped(_INDENT * 2, detail, "bad")
            case Bullets():
                for item in block.items:
                    yield from self._wrapped(f"{_INDENT}{block.mark} ", *toned(item))
            case Diff():
                for line in block.lines:
                    yield _INDENT + self._painted(clean(line), _DIFF_TONES.get(line[:1], "plain"))
            case Fold():
                title = Heading(f"{block.subject}: {block.summary}")
                yield as_text([title, *block.blocks], colour=self._colour, width=self._width)
            case Table(rows=[_, *_]):
                yield from self._table(block)

    def _table(self, table: Table) -> Iterator[str]:
        """The last column wraps, and goes below the others when they leave it too little room."""
        rows = [[(clean(text), tone) for text, tone in row] for row in table.filled()]
        widths = [max(cell_len(text) for text, _ in column) for column in zip(*rows, strict=True)]
        front_width = len(_INDENT) + sum(widths[:-1]) + 2 * len(widths[:-1])
        room = self._width - front_width
        narrow = self._width > 0 and room < min(widths[-1], _NARROWEST_COLUMN)
        for *cells, (last, last_tone) in rows:
            front = _INDENT + "".join(
                self._painted(text, tone) + " " * (width - cell_len(text) + 2)
                for (text, tone), width in zip(cells, widths, strict=False)
            )
            if not narrow or cell_len(last) <= max(room, 0):
                yield from self._wrapped(front, last, last_tone, front_width)
                continue
            yield front.rstrip()
            if (last, last_tone) != rows[0][-1]:
                yield from self._wrapped(_INDENT * 5, last, "dim")

    def _wrapped(
        self, front: str, text: str, tone: Tone | Literal["alarm"], indent: int = 0
    ) -> Iterator[str]:
        indent, lines = indent or len(front), [clean(text)]
        if 0 < self._width - indent < len(text):
            room = self._width - indent
            wrapped = textwrap.wrap(lines[0], room, break_long_words=False, break_on_hyphens=False)
            lines = wrapped or lines
        for line in lines:
            yield (front + self._painted(line, tone)).rstrip()
            front = " " * indent

    def _painted(self, text: str, tone: str) -> str:
        return (
            f"\x1b[{_SGR[tone]}m{text}\x1b[0m" if self._colour and text and tone in _SGR else text
        )
