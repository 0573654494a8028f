"""The settings file: contexts, the theme and key bindings. It need not exist."""

import re
from pathlib import Path
from typing import Any, get_type_hints

from console.contact import Contact
from console.paths import config_dir
from console.toml_file import TomlFile

FORMAT_VERSION = 1
DEFAULT_THEME = "dark"
COLOURS = ("red", "orange", "yellow", "green", "cyan", "blue", "magenta", "purple")


class Context(Contact, frozen=True):
    """A named cluster. Paths start at the settings file's folder."""

    token_env: str = ""  # the variable that holds the token
    token_file: str = ""
    colour: str = ""


class Settings(TomlFile, frozen=True):
    theme: str = DEFAULT_THEME
    keys: dict[str, str] = {}  # by the binding's ID, as "key,key"
    contexts: dict[str, Context] = {}


def settings_path() -> Path:
    return config_dir() / "settings.toml"


def load_settings() -> Settings:
    file = TomlFile.read(settings_path())
    data = file.parse(FORMAT_VERSION, {"theme": str, "keys": dict, "contexts": dict})
    keys = {name: _keys(file, name, each) for name, each in _bindings(data.get("keys", {})).items()}
    contexts = {name: _context(file, name, each) for name, each in data.get("contexts", {}).items()}
    return Settings(file.path, file.text, data.get("theme", DEFAULT_THEME), keys, contexts)


def _bindings(table: dict[str, Any]) -> dict[str, Any]:
    """An ID may hold a dot, which TOML takes for a table unless the ID is quoted."""
    found: dict[str, Any] = {}
    for name, value in table.items():
        inner = value if isinstance(value, dict) else {"": value}
        found |= {f"{name}.{rest}" if rest else name: keys for rest, keys in inner.items()}
    return found


def _keys(file: TomlFile, name: str, value: Any) -> str:
    keys = value if isinstance(value, list) else [value]
    if not (keys and all(isinstance(key, str) and key.strip() for key in keys)):
        raise file.error_at("keys", name, 'must be a key or a list of keys, as in ["u", "ctrl+z"]')
    return ",".join(keys)


def _context(file: TomlFile, name: str, table: object) -> Context:
    place = "contexts", name
    if not isinstance(table, dict):
        raise file.error_at(*place, "must be a table, which starts with [contexts.NAME]")
    file.check(table, get_type_hints(Context), *place)
    if not table.get("address"):
        raise file.error_at(*place, 'needs an address, such as "https://nomad.example.com:4646"')
    tokens = [key for key in table if key.startswith("token")]
    if len(tokens) > 1:
        raise file.error_at(*place, tokens[1], f"cannot be set together with {tokens[0]}")
    colour = table.get("colour")
    if colour and colour not in COLOURS and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise file.error_at(*place, "colour", f"must be #rrggbb or one of {', '.join(COLOURS)}")
    return Context(**table)
