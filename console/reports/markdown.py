"""A report as Markdown, for a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator

from console.reports.document import (
    Alarm,
    Block,
    Bullets,
    Cell,
    Diff,
    Heading,
    Paragraph,
    Table,
    Toned,
    toned,
)
from embedded_agent.model.text import clean

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]|\A[-+#=]")
# GitHub makes links and mentions of these however they are escaped, but not within code.
_LINKED = re.compile(r"@|://|www\.|#[0-9]", re.IGNORECASE)


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, ("\n".join(_lines(block)) for block in blocks)))


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Paragraph(text=Toned(text, "good" | "doubtful")):  # as a verdict is
            yield _inline(Toned(text, "strong"))
        case Paragraph():
            yield _inline(block.text)
        case Heading():
            yield f"#### {_inline(block.text)}"
        case Alarm():
            yield from ("> [!CAUTION]", f"> ## {_inline(block.text)}")
            yield from (f"> - {_inline(detail)}" for detail in block.details)
        case Bullets():
            yield from (f"- {_inline(item)}" for item in block.items)
        case Diff():
            fence = _fence("\n".join(block.lines), 3)
            yield from (f"{fence}diff", *map(clean, block.lines), fence)
        case Table(rows=[_, *_]):
            header, *rows = ([_inline(cell) for cell in row] for row in block.filled())
            for row in (header, ["---"] * len(header), *rows):
                yield f"| {' | '.join(row)} |"


def _inline(cell: Cell) -> str:
    text, tone = toned(cell)
    # Within code, a `|` needs its escape in a table and must not have it elsewhere.
    safe = re.sub(r"[^ |]+|\|", lambda word: _word(word[0]), " ".join(clean(text).split()))
    safe = re.sub(r"\A([0-9]+)([.)])(?= |\Z)", r"\1\\\2", safe)  # would start a list
    return f"**{safe}**" if safe and tone in ("strong", "bad") else safe


def _word(word: str) -> str:
    if not _LINKED.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    fence = _fence(word, 1)
    return f"{fence} {word} {fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
