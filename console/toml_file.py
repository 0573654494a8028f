"""A TOML file that people write, whose mistakes are named by their line."""

import re
import tomllib
import unicodedata
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from embedded_agent.model.errors import InputError, near_miss

LARGEST_FILE = 256 * 1024

Key = str | int  # in a table, or in a list
_KINDS = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    dict: "a table",
    list: "a list",
}
_STATEMENT = re.compile(r"""\s*(\[[^,]*\]\s*(#.*)?$|[^=#]+=)""")
_SYNTAX_ERROR = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)


class TomlFile(Struct, frozen=True):
    path: Path = Path()
    text: str = ""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"  # the text may hold a token

    @staticmethod
    def read(path: Path) -> "TomlFile":
        """A file that does not exist is empty."""
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(LARGEST_FILE + 1)
        except (FileNotFoundError, NotADirectoryError):
            return TomlFile(path)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text; save it as UTF-8", str(path)) from None
        if len(text) > LARGEST_FILE:
            raise InputError(f"is larger than the limit of {LARGEST_FILE // 1024} KiB", str(path))
        return TomlFile(path, text)

    def parse(self, newest: int, kinds: Mapping[str, type]) -> dict[str, Any]:
        """The top table, which may hold `kinds`, and a `version` up to the `newest`."""
        data = self._table()
        version = data.get("version")
        if isinstance(version, int) and version > newest:
            raise self.error_at("version", f"version {version} needs a newer nomadtui")
        self.check(data, {"version": int, **kinds})
        if version is not None and version < 1:
            raise self.error_at("version", f"must be {newest}")
        return data

    def check(self, table: Mapping[str, Any], kinds: Mapping[str, type], *place: Key) -> None:
        for key, value in table.items():
            if key not in kinds:
                hint = near_miss(key, kinds) or f"; here there can be {', '.join(kinds)}"
                raise self.error_at(*place, key, f"there is no such setting{hint}")
            if type(value) is not kinds[key]:
                raise self.error_at(*place, key, f"must be {_KINDS[kinds[key]]}")

    def error_at(self, *place_and_message: Key) -> InputError:
        """`error_at("keys", "undo", "...")` names the line of that entry."""
        *place, message = place_and_message
        entry = ".".join(key for key in place if isinstance(key, str))
        # No excerpt: the line may hold a token.
        return InputError(f"{entry}: {message}", str(self.path), _line(self.text, place))

    def _table(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except RecursionError:
            raise InputError("is nested too deeply", str(self.path)) from None
        except ValueError as error:
            found = _SYNTAX_ERROR.fullmatch(str(error))
            cause, line, column = found.groups() if found else (str(error), None, None)
        line, column = int(line or len(self.text.splitlines())), int(column or 0)
        message = f"this is not valid TOML: {cause[:1].lower()}{cause[1:]}"
        character = self.text.split("\n")[line - 1][column - 1 : column] if column else ""
        if not character.isascii():
            message += f"; here is a {unicodedata.name(character, 'strange character').lower()}"
        raise InputError(message, str(self.path), line, column)


def _line(text: str, place: Sequence[Key]) -> int:
    """tomllib keeps no places, so this seeks the shortest start of the file that has the entry."""
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if _STATEMENT.match(line)]

    def is_set_by(statement: int) -> bool:
        for end in (*starts[statement + 1 :], len(lines)):
            try:
                return _has(tomllib.loads("\n".join(lines[:end])), place)
            except tomllib.TOMLDecodeError:
                continue  # the cut fell inside a value of several lines
        return False

    found = bisect_left(range(len(starts)), True, key=is_set_by)
    return starts[found] + 1 if found < len(starts) else 0


def _has(table: Any, place: Sequence[Key]) -> bool:
    if not place:
        return True
    key, *rest = place
    if isinstance(key, int):
        return isinstance(table, list) and key < len(table) and _has(table[key], rest)
    if not isinstance(table, dict):
        return False
    if key in table:
        return _has(table[key], rest)
    return "." in key and _has(table, [*key.split(".", 1), *rest])
