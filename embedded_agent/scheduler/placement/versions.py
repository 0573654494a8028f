"""The `version` and `semver` operators."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_WORDS = r"[0-9A-Za-z~-]+(?:\.[0-9A-Za-z~-]+)*"
_VERSION = re.compile(
    rf"v?([0-9]{{1,18}}(?:\.[0-9]{{1,18}})*)(?:(?:-|(?=[A-Za-z~]))({_WORDS}))?(?:\+{_WORDS})?"
)
_CLAUSE = re.compile(r"\s*(!=|<=|>=|~>|=|<|>|)\s*(\S+)\s*")


class _Version(NamedTuple):
    numbers: tuple[int, ...]
    prerelease: str

    def padded(self, length: int) -> tuple[int, ...]:
        return self.numbers + (0,) * (length - len(self.numbers))

    def rank(self, length: int) -> tuple[object, ...]:
        """A prerelease comes before its release; within one, numbers come before words."""
        words = [
            (0, len(word.lstrip("0")), word.lstrip("0")) if word.isdigit() else (1, 0, word)
            for word in self.prerelease.split(".")
        ]
        return self.padded(length), not self.prerelease, words


def satisfies(version: str, clauses: str, *, semver: bool) -> bool:
    """Whatever cannot be read satisfies nothing."""
    actual = _parse(version)
    for clause in clauses.split(","):
        match = _CLAUSE.fullmatch(clause)
        bound = match and _parse(match[2])
        if not (actual and match and bound and _holds(actual, match[1] or "=", bound, semver)):
            return False
    return True


def _parse(text: str) -> _Version | None:
    match = _VERSION.fullmatch(text)
    return _Version(tuple(map(int, match[1].split("."))), match[2] or "") if match else None


def _holds(actual: _Version, symbol: str, bound: _Version, semver: bool) -> bool:
    length = max(len(actual.numbers), len(bound.numbers))
    same_release = actual.padded(length) == bound.padded(length)
    # `version` orders a prerelease only among the other prereleases of its own release.
    unordered = actual.prerelease and not (bound.prerelease and same_release)
    if unordered and not semver and symbol not in ("=", "!="):
        return False
    if symbol != "~>":
        return COMPARISONS[symbol](actual.rank(length), bound.rank(length))
    fixed = bound.numbers[:-1]
    return (
        not semver
        and bool(actual.prerelease) == bool(bound.prerelease)
        and actual.padded(length)[: len(fixed)] == fixed
        and actual.rank(length) >= bound.rank(length)
    )
