"""A report before it has a form. Its strings are plain text: each renderer makes them safe."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

T = TypeVar("T")
More = TypeVar("More")
Tone = Literal["plain", "strong", "dim", "good", "doubtful", "bad"]


class Toned(NamedTuple):
    text: str
    tone: Tone


Cell = str | Toned


class Paragraph(Struct, frozen=True):
    text: Cell


class Alarm(Struct, frozen=True):
    """The loudest thing in a report."""

    text: str
    details: Sequence[str] = ()


class Heading(Struct, frozen=True):
    text: str


class Bullets(Struct, frozen=True):
    items: Sequence[Cell]
    mark: str = "-"  # in text


class Table(Struct, frozen=True):
    """A column whose cells are all empty is left out."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def filled(self) -> list[list[Toned]]:
        """The header and the rows."""
        rows = [[toned(cell) for cell in row] for row in self.rows]
        kept = [i for i in range(len(self.columns)) if any(row[i].text for row in rows)]
        header = [Toned(name, "dim") for name in self.columns]
        return [[row[i] for i in kept] for row in (header, *rows)]


class Diff(Struct, frozen=True):
    """Lines that start with `+`, `-`, `~` or a space."""

    lines: Sequence[str]


class Fold(Struct, frozen=True):
    """Details, which Markdown folds away, and leaves out where a comment has no room for them."""

    subject: str
    summary: str
    blocks: Sequence["Block"]


Block = Paragraph | Alarm | Heading | Bullets | Table | Diff | Fold


def toned(cell: Cell) -> Toned:
    return cell if isinstance(cell, Toned) else Toned(cell, "plain")


def capped(items: Sequence[T], most: int, rest: Callable[[str], More]) -> list[T | More]:
    """The first items, then `rest` of the words that say how many more there are."""
    more = [rest(f"and {len(items) - most:,} more")] if items[most:] else []
    return [*items[:most], *more]
