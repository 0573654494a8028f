"""A report as Markdown, for a comment on a pull request."""

import html
import re
from collections.abc import Iterable, Iterator

from msgspec import structs

from console.reports.document import (
    Alarm,
    Block,
    Bullets,
    Cell,
    Diff,
    Fold,
    Heading,
    Paragraph,
    Table,
    Toned,
    capped,
    toned,
)
from embedded_agent.model.text import clean, plural

# GitHub takes 65,536 characters. The rest is for what a pipeline adds to a report.
COMMENT_BYTES = 60_000
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]|\A[-+#=]")
# GitHub makes links and mentions of these however they are escaped, but not within code.
_LINKED = re.compile(r"@|://|www\.|#[0-9]", re.IGNORECASE)


def as_markdown(blocks: Iterable[Block]) -> str:
    """A report that has folds is one for a comment, and is cut to the size of one."""
    blocks = list(blocks)
    if any(isinstance(each, Fold) for each in blocks):
        blocks = _within_a_comment(blocks)
    return _joined(blocks)


def _joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, ("\n".join(_lines(block)) for block in blocks)))


def _size(block: Block) -> int:
    return len(_joined([block]).encode()) + len("\n\n")


def _within_a_comment(blocks: list[Block]) -> list[Block]:
    """Folds give way first, and then the ends of the longest lists."""
    sizes = [0 if isinstance(each, Fold) else _size(each) for each in blocks]
    whole, kept_items = list(blocks), dict[int, int]()
    while sum(sizes) > COMMENT_BYTES:
        at = sizes.index(max(sizes))
        kept_items[at] = kept_items.get(at, _length(whole[at])) * 9 // 10
        blocks[at] = _shortened(whole[at], kept_items[at])
        sizes[at] = _size(blocks[at])
    room, kept, left_out = COMMENT_BYTES - sum(sizes), [], 0
    for block in blocks:
        size = _size(block) if isinstance(block, Fold) else 0
        if size <= room:
            kept.append(block)
            room -= size
        else:
            left_out += 1
    if left_out:
        note = f"A comment has no room for {plural(left_out, 'more fold')}. JSON has all."
        kept.append(Paragraph(note))
    return kept


def _length(block: Block) -> int:
    match block:
        case Table(rows=items) | Bullets(items=items) | Alarm(details=items):
            return len(items)
    return 0


def _shortened(block: Block, most: int) -> Block:
    match block:
        case Table():
            blanks = [""] * (len(block.columns) - 1)
            return structs.replace(block, rows=capped(block.rows, most, lambda m: (m, *blanks)))
        case Bullets():
            return structs.replace(block, items=capped(block.items, most, str))
        case Alarm():
            return structs.replace(block, details=capped(block.details, most, str))
    return Paragraph("A comment has no room for this part.")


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
        case Fold():
            subject, summary = (html.escape(clean(each)) for each in (block.subject, block.summary))
            yield f"<details><summary><code>{subject}</code>: {summary}</summary>"
            yield from ("", _joined(block.blocks), "", "</details>")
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
