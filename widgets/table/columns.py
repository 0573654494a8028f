"""What a column is, and how columns share a screen's width."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from widgets.lines import Gauge, Line, Span, text_width

T = TypeVar("T")
Value = str | int | float

GAP = 2
WIDEST_GAP = 4
SQUEEZED = 30  # no text is cut shorter than this while a column can still be left out
GAUGE_WIDTHS = (6, 24)
UNIFORM = 100  # added to the `spare` of a column that says the same on every row


@dataclass(frozen=True)
class Column(Generic[T]):
    title: str
    value: Callable[[T], Value]  # what is exported, and by default shown, searched and sorted
    show: Callable[[T], Line] | None = None
    rank: Callable[[T], Any] | None = None  # what to sort by
    role: str = "foreground"
    right: bool = False
    searched: bool = True
    spare: int = 0  # on a narrow screen the highest go first, and 0 stays
    exported_as: str = ""  # if not by its title
    applies: Callable[[T], bool] | None = None  # False where it stays empty, so it goes first

    def cell(self, item: T) -> Line:
        return self.show(item) if self.show else Span(str(self.value(item)), self.role)


def measure(title: str, cells: Iterable[Sequence[Span | Gauge]]) -> tuple[int, int]:
    """The least width that is of use, and the most."""
    least = most = len(title) + 1  # room for the sort's arrow
    for parts in cells:
        width = text_width(parts)
        if not all(isinstance(part, Span) for part in parts):
            least, most = max(least, width + GAUGE_WIDTHS[0]), max(most, width + GAUGE_WIDTHS[1])
        else:
            least, most = max(least, min(width, SQUEEZED)), max(most, width)
    return least, most


def share_out(
    spares: Sequence[int], needs: Sequence[tuple[int, int]], room: int
) -> tuple[dict[int, int], int]:
    """The width of each column that is shown, by its position, and the gap between them."""
    widths = {position: least for position, (least, _) in enumerate(needs)}

    def left() -> int:
        return room - sum(widths.values()) - GAP * (len(widths) - 1)

    for position in sorted(widths, key=lambda each: (-spares[each], -each)):
        if left() < 0 and spares[position]:
            del widths[position]
    # Dropping a wide column may have made room for a narrow one that went before it.
    for position in sorted(set(range(len(needs))) - widths.keys(), key=spares.__getitem__):
        least = needs[position][0]
        if spares[position] < UNIFORM and left() >= least + GAP:
            widths[position] = least
    widths = dict(sorted(widths.items()))
    while left() < 0 and max(widths.values()) > 1:
        widths[max(widths, key=widths.__getitem__)] -= 1
    while left() > 0 and (wanting := [each for each in widths if widths[each] < needs[each][1]]):
        for position in wanting[: left()]:
            widths[position] += 1
    return widths, min(WIDEST_GAP, GAP + max(0, left()) // max(1, len(widths)))
