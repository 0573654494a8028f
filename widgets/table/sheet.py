"""A table's rows, sorted and filtered. This knows no terminal, so a worker can prepare it."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, reduce
from itertools import compress
from operator import or_
from typing import Generic, NamedTuple, TypeVar

from widgets.filtering import SHORTEST_ID, could_be_in_an_id, starts_an_id, without_ids
from widgets.table.columns import UNIFORM, Column

T = TypeVar("T")

REMEMBERED_WORDS = 64
SORTED_ON_DEMAND = 3000  # up to this many rows, a first sort or search is too quick to notice


class Arrangement(NamedTuple):
    column: int | None = None  # None keeps the rows as they came
    descending: bool = False
    search: str = ""


class Sheet(Generic[T]):
    """Immutable. Each order, and the text that is searched, is worked out once."""

    def __init__(
        self, columns: Sequence[Column[T]], items: Iterable[T], key: Callable[[T], Hashable]
    ) -> None:
        self.columns, self.items = columns, list(items)
        self.keys = list(map(key, self.items))
        self.positions = dict(zip(self.keys, range(len(self.keys)), strict=True))
        self.spares = [
            each.spare + UNIFORM if self._is_uniform(each) else each.spare for each in columns
        ]
        self.is_warm = False
        self._found: dict[tuple[str, int], int] = {}
        self._orders: dict[int | None, Sequence[int]] = {None: range(len(self.items))}

    def _is_uniform(self, column: Column[T]) -> bool:
        if column.applies and self.items:
            return not column.applies(self.items[0])
        if not (column.spare and column.searched and len(self.items) > 1):
            return False
        first = column.value(self.items[0])
        return all(column.value(item) == first for item in self.items)

    def arrange(self, how: Arrangement) -> Sequence[int]:
        """The positions in `items` of the rows to show, in order.

        A row must hold every word of the search, in any case. `a|b` is either, and `!a` is not.
        """
        order = self._order(how.column)
        if wanted := self._matches(how.search):
            order = [position for position in order if wanted[position]] if 1 in wanted else []
        return order[::-1] if how.descending else order

    def warm(self) -> None:
        """Do ahead of time whatever a key would otherwise have to wait for."""
        if len(self.items) > SORTED_ON_DEMAND and self._texts_without_ids:
            for column in range(len(self.columns)):
                self._order(column)
        self.is_warm = True

    def _order(self, position: int | None) -> Sequence[int]:
        if position is not None and position not in self._orders:
            column = self.columns[position]
            ranks = list(map(column.rank or column.value, self.items))
            # A list's numbers would lie all over memory, and every filter has to walk them.
            self._orders[position] = array("I", sorted(range(len(ranks)), key=ranks.__getitem__))
        return self._orders[position]

    @cached_property
    def _texts(self) -> list[str]:
        values = [map(str, map(each.value, self.items)) for each in self.columns if each.searched]
        return ["\n".join(row).casefold() for row in zip(*values, strict=True)]

    @cached_property
    def _texts_without_ids(self) -> list[str]:
        return list(map(without_ids, self._texts))

    def _matches(self, search: str) -> bytes | None:
        """A byte for each row. As one large number, all rows are combined in a single step."""
        every = wanted = int.from_bytes(b"\x01" * len(self.items))
        for word in search.casefold().split():
            # A lone `!` or `|` is a pattern half typed.
            if choices := list(filter(None, word.removeprefix("!").split("|"))):
                found = reduce(or_, [self._holding(each, wanted) for each in choices])
                wanted = wanted ^ found if word.startswith("!") else found
        return None if wanted == every else wanted.to_bytes(len(self.items))

    def _holding(self, text: str, among: int) -> int:
        """Which rows `among` those hold the text. Typing on searches only what matched before."""
        if (text, among) not in self._found:
            texts = self._texts_without_ids if could_be_in_an_id(text) else self._texts
            found = bytearray(len(self.items))
            suspects = self._found.get((text[:-1], among), among).to_bytes(len(found))
            for position in compress(range(len(found)), suspects):
                found[position] = text in texts[position]
            if len(text) >= SHORTEST_ID and could_be_in_an_id(text):
                self._add_ids(text, among, found)
            if len(self._found) > REMEMBERED_WORDS:
                self._found.clear()
            self._found[text, among] = int.from_bytes(found)
        return self._found[text, among]

    def _add_ids(self, start: str, among: int, found: bytearray) -> None:
        """A shorter word found no IDs, so all the rows `among` are searched again."""
        texts = self._texts
        for position in compress(range(len(found)), among.to_bytes(len(found))):
            if start in texts[position] and starts_an_id(start, texts[position]):
                found[position] = True
