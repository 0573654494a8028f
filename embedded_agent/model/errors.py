"""Failures that are the operator's to mend. Each is shown as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class NomadtuiError(Exception):
    """Says what failed and, where there is one, the cure."""


class InputError(NomadtuiError):
    """A mistake in a file, with its place."""

    def __init__(
        self, message: str, path: str, line: int = 0, column: int = 0, excerpt: str = ""
    ) -> None:
        super().__init__(message)
        self.message, self.path = message, path
        self.line, self.column, self.excerpt = line, column, excerpt

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line, self.column) if part)
        return f"{place}: {self.message}" + (f"\n{self.excerpt}" if self.excerpt else "")


def near_miss(word: str, known: Iterable[str]) -> str:
    """`; did you mean "memory"?`, to end a message with, or nothing if no name is close."""
    close = difflib.get_close_matches(word, list(known), n=3)
    return "; did you mean " + " or ".join(f'"{name}"' for name in close) + "?" if close else ""
