"""A file's text, and mistakes placed in it. Offsets count characters, a byte-order mark too."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from unicodedata import east_asian_width

from embedded_agent.hcl.quoting import quotable_line
from embedded_agent.model.errors import InputError, near_miss
from embedded_agent.model.text import clean

T = TypeVar("T")

MAX_FILE_BYTES = 4 << 20
TOO_LARGE = f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
BYTE_ORDER_MARK = "\ufeff"
STANDARD_INPUT = "-"
_EXCERPT_WIDTH = 100


class Mistake(Exception):
    """A mistake at an offset. `Source.blamed` turns it into an error with a file and a line."""

    def __init__(self, message: str, at: int) -> None:
        super().__init__(message)
        self.at = at


class Misspelling(Mistake):
    """An unknown word. Its near miss is looked for only when shown, as `try` discards many."""

    def __init__(self, message: str, at: int, word: str, known: Iterable[str]) -> None:
        super().__init__(message, at)
        self._word, self._known = word, known

    def __str__(self) -> str:
        return super().__str__() + near_miss(self._word[:80], self._known)


class UnknownName(Misspelling):
    """An argument, a block or a function that is not known where it stands."""


class Refusal(Mistake):
    """Past one of our own limits. Nomad would have gone on, so `try` must not hide it."""


def checked(conversion: Callable[[Any], T], value: Any, at: int, what: str = "") -> T:
    """Converts a value. A ValueError becomes a `Mistake` at the offset `at`."""
    try:
        return conversion(value)
    except ValueError as error:
        raise Mistake(f"{what}: {error}" if what else str(error), at) from None


class Source(NamedTuple):
    path: str
    text: str
    secret: bool = False  # errors do not quote it

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error(self, message: str, at: int, kind: type[InputError] = InputError) -> InputError:
        start, number = self.text.rfind("\n", 0, at) + 1, self.line_at(at)
        if self.text.startswith(BYTE_ORDER_MARK) and start == 0 < at:
            start = 1
        end = at + len(self.text[at : at + _EXCERPT_WIDTH].partition("\n")[0].rstrip())
        line = quotable_line(self.text, start, end)
        before, after = line[: at - start], line[at - start :]
        excerpt = "" if self.secret else _excerpt(number, before[-_EXCERPT_WIDTH:], after)
        return kind(clean(message), shown_path(self.path), number, len(before) + 1, excerpt)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            raise self.error(str(mistake), mistake.at) from None
        except RecursionError:
            raise InputError("its values are nested too deeply", shown_path(self.path)) from None


def _excerpt(number: int, before: str, after: str) -> str:
    before, after = (clean(part.replace("\t", "  ")) for part in (before, after))
    if not (before + after).strip():
        return ""
    width = sum(2 if east_asian_width(each) in "WF" else 1 for each in before)
    return f"{number:>5} | {before}{after}\n      | {' ' * width}^"


def shown_path(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path or '""'


def is_pipe(path: str) -> bool:
    """Whether the file can be read only once, and not written."""
    return path == STANDARD_INPUT or (os.path.exists(path) and not os.path.isfile(path))


def read_bytes(path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    if path == STANDARD_INPUT and sys.stdin is None:
        raise InputError("cannot read it: standard input is closed", shown_path(path))
    try:
        if path == STANDARD_INPUT:
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", shown_path(path)) from None
    if len(data) > limit:
        raise InputError(f"it is larger than the limit of {limit >> 20} MiB", shown_path(path))
    return data


def read_text(path: str, limit: int = MAX_FILE_BYTES) -> str:
    """The text exactly as saved, with its line ends and byte-order mark."""
    data = read_bytes(path, limit)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = "this is not UTF-8 text; save the file as UTF-8"
        raise InputError(message, shown_path(path), line) from None
