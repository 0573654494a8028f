"""The settings file: contexts, the theme and key bindings. It need not exist."""

import re
import tomllib
import unicodedata
from bisect import bisect_left
from pathlib import Path
from typing import Any, get_type_hints

from msgspec import Struct

from console.contact import Contact
from console.paths import config_dir
from embedded_agent.model.errors import InputError, near_miss

FORMAT_VERSION = 1
LARGEST_FILE = 256 * 1024
COLOURS = ("red", "orange", "yellow", "green", "cyan", "blue", "magenta", "purple")

_KINDS = {str: "text in quotes", bool: "true or false", int: "a whole number", dict: "a table"}
_STATEMENT = re.compile(r"""\s*(\[[^,]*\]\s*(#.*)?$|[^=#]+=)""")
_SYNTAX_ERROR = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)


class Context(Contact, frozen=True):
    """A named cluster. Paths start at the settings file's folder."""

    token_env: str = ""  # the variable that holds the token
    token_file: str = ""
    colour: str = ""


class Settings(Struct, frozen=True):
    theme: str = "dark"
    keys: dict[str, str] = {}  # by the binding's ID, as "key,key"
    contexts: dict[str, Context] = {}
    path: Path = Path()
    text: str = ""

    def __repr__(self) -> str:
        return f"Settings({str(self.path)!r})"

    def error_at(self, *place_and_message: str) -> InputError:
        """`error_at("keys", "undo", "...")` names the line of that entry."""
        *place, message = place_and_message
        # No excerpt: the line may hold a token.
        return InputError(f"{'.'.join(place)}: {message}", str(self.path), _line(self.text, place))


def settings_path() -> Path:
    return config_dir() / "settings.toml"


def load_settings() -> Settings:
    path = settings_path()
    file = Settings(path=path, text=_read(path))
    data = _parse(file)
    version = data.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise file.error_at("version", f"version {version} needs a newer nomadtui")
    _check(file, data, {"version": int, "theme": str, "keys": dict, "contexts": dict})
    if version is not None and version < 1:
        raise file.error_at("version", f"must be {FORMAT_VERSION}")
    keys = {name: _keys(file, name, each) for name, each in _bindings(data.get("keys", {})).items()}
    contexts = {name: _context(file, name, each) for name, each in data.get("contexts", {}).items()}
    return Settings(data.get("theme", file.theme), keys, contexts, path, file.text)


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it as UTF-8", str(path)) from None
    if len(text) > LARGEST_FILE:
        raise InputError(f"is larger than the limit of {LARGEST_FILE // 1024} KiB", str(path))
    return text


def _parse(file: Settings) -> dict[str, Any]:
    try:
        return tomllib.loads(file.text)
    except RecursionError:
        raise InputError("is nested too deeply", str(file.path)) from None
    except ValueError as error:
        found = _SYNTAX_ERROR.fullmatch(str(error))
        cause, line, column = found.groups() if found else (str(error), None, None)
        line = line or len(file.text.splitlines())
        message = f"this is not valid TOML: {cause[:1].lower()}{cause[1:]}"
        if (
            column
            and not (odd := file.text.split("\n")[int(line) - 1][int(column) - 1 :][:1]).isascii()
        ):
            message += f"; here is a {unicodedata.name(odd, 'strange character').lower()}"
        raise InputError(message, str(file.path), int(line), int(column or 0)) from None


def _check(file: Settings, table: dict[str, Any], kinds: dict[str, type], *place: str) -> None:
    for key, value in table.items():
        if key not in kinds:
            hint = near_miss(key, kinds) or f"; here there can be {', '.join(kinds)}"
            raise file.error_at(*place, key, f"there is no such setting{hint}")
        if type(value) is not kinds[key]:
            raise file.error_at(*place, key, f"must be {_KINDS[kinds[key]]}")


def _bindings(table: dict[str, Any]) -> dict[str, Any]:
    """An ID may hold a dot, which TOML takes for a table unless the ID is quoted."""
    found: dict[str, Any] = {}
    for name, value in table.items():
        inner = value if isinstance(value, dict) else {"": value}
        found |= {f"{name}.{rest}" if rest else name: keys for rest, keys in inner.items()}
    return found


def _keys(file: Settings, name: str, value: Any) -> str:
    keys = value if isinstance(value, list) else [value]
    if not (keys and all(isinstance(key, str) and key.strip() for key in keys)):
        raise file.error_at("keys", name, 'must be a key or a list of keys, as in ["u", "ctrl+z"]')
    return ",".join(keys)


def _context(file: Settings, name: str, table: object) -> Context:
    place = "contexts", name
    if not isinstance(table, dict):
        raise file.error_at(*place, "must be a table, which starts with [contexts.NAME]")
    _check(file, table, get_type_hints(Context), *place)
    if not table.get("address"):
        raise file.error_at(*place, 'needs an address, such as "https://nomad.example.com:4646"')
    tokens = [key for key in table if key.startswith("token")]
    if len(tokens) > 1:
        raise file.error_at(*place, tokens[1], f"cannot be set together with {tokens[0]}")
    colour = table.get("colour")
    if colour and colour not in COLOURS and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise file.error_at(*place, "colour", f"must be #rrggbb or one of {', '.join(COLOURS)}")
    return Context(**table)


def _line(text: str, place: list[str]) -> int:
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


def _has(table: Any, place: list[str]) -> bool:
    if not place:
        return True
    if not isinstance(table, dict):
        return False
    key, *rest = place
    if key in table:
        return _has(table[key], rest)
    return "." in key and _has(table, [*key.split(".", 1), *rest])
