"""The settings file: contexts, the theme, keys, commands and the right-sizing rule.

It need not exist.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from msgspec import Struct, structs

from console.contact import Contact, PrometheusContact
from console.paths import config_dir
from console.toml_file import TomlFile
from embedded_agent.analysis.rightsizing.rule import BadSetting, Rule
from embedded_agent.model.errors import NomadtuiError, near_miss

FORMAT_VERSION = 1
DEFAULT_THEME = "dark"
COLOURS = ("red", "orange", "yellow", "green", "cyan", "blue", "magenta", "purple")
LONGEST_TOKEN = 16_384  # a workload's JWT has about a thousand
_PATHS = ("token_file", "ca_cert", "ca_path", "client_cert", "client_key")


class ContextsPrometheus(PrometheusContact, frozen=True):
    token_env: str = ""
    token_file: str = ""


class Context(Contact, frozen=True):
    """A named cluster. Paths start at the settings file's folder."""

    token_env: str = ""  # the variable that holds the token
    token_file: str = ""
    colour: str = ""
    prometheus: ContextsPrometheus | None = None


class OwnCommand(Struct, frozen=True):
    """A shell command that a key runs on the current row of a list."""

    key: str
    run: str
    views: tuple[str, ...] = ()  # with none, it is in every list
    description: str = ""
    confirm: bool = False
    wait: bool = False  # for Enter once it has ended, so that its output can be read


class Settings(TomlFile, frozen=True):
    theme: str = DEFAULT_THEME
    keys: dict[str, str] = {}  # by the binding's ID, as "key,key"
    contexts: dict[str, Context] = {}
    rightsize: Rule = Rule()
    commands: dict[str, OwnCommand] = {}

    def nomad_of(self, name: str, environment: Mapping[str, str]) -> dict[str, Any]:
        """A context's `Contact` and `colour`, by field."""
        values = self._resolved(self._context(name), environment, "contexts", name)
        del values["prometheus"]
        return values

    def prometheus_of(self, name: str, environment: Mapping[str, str]) -> PrometheusContact | None:
        if (written := self._context(name).prometheus) is None:
            return None
        place = "contexts", name, "prometheus"
        return PrometheusContact(**self._resolved(written, environment, *place))

    def _context(self, name: str) -> Context:
        if name not in self.contexts:
            hint = near_miss(name, self.contexts)
            raise NomadtuiError(f'there is no context "{name}" in {self.path}{hint}')
        return self.contexts[name]

    def _resolved(
        self, written: Context | ContextsPrometheus, environment: Mapping[str, str], *place: str
    ) -> dict[str, Any]:
        """Its fields, with whole paths, and the token read from its variable or its file."""
        values = structs.asdict(written)
        for key in filter(values.get, _PATHS):
            values[key] = str(self.path.parent / os.path.expanduser(values[key]))
        if variable := values.pop("token_env"):
            values["token"] = environment.get(variable)
            if not values["token"]:
                raise self.error_at(*place, "token_env", "that variable is not set")
        if file := values.pop("token_file"):
            try:
                with open(file, encoding="utf-8-sig", errors="replace") as opened:
                    values["token"] = opened.read(LONGEST_TOKEN + 1)
            except OSError as error:
                cause = f"cannot read {file}: {error.strerror}"
                raise self.error_at(*place, "token_file", cause) from None
            if len(values["token"]) > LONGEST_TOKEN:
                cause = f"{file} holds more than {LONGEST_TOKEN:,} characters, so it is no token"
                raise self.error_at(*place, "token_file", cause)
        return values


def settings_path() -> Path:
    return config_dir() / "settings.toml"


def load_settings() -> Settings:
    file = TomlFile.read(settings_path())
    kinds = {"theme": str, "keys": dict, "contexts": dict, "rightsize": dict, "commands": dict}
    data = file.parse(FORMAT_VERSION, kinds)
    keys = {name: _keys(file, name, each) for name, each in _bindings(data.get("keys", {})).items()}
    contexts = {name: _context(file, name, each) for name, each in data.get("contexts", {}).items()}
    try:
        rule = Rule().with_settings(data.get("rightsize", {}))
    except BadSetting as error:
        raise file.error_at("rightsize", error.name, error.problem) from None
    commands = {name: _command(file, name, each) for name, each in data.get("commands", {}).items()}
    theme = data.get("theme", DEFAULT_THEME)
    return Settings(file.path, file.text, theme, keys, contexts, rule, commands)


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


def _command(file: TomlFile, name: str, table: object) -> OwnCommand:
    place = "commands", name
    if not isinstance(table, dict):
        raise file.error_at(*place, "must be a table, which starts with [commands.NAME]")
    file.check(table, {**get_type_hints(OwnCommand), "views": list}, *place)
    for field, example in (("key", "ctrl+s"), ("run", "echo $NOMADTUI_JOB")):
        if not table.get(field, "").strip():
            raise file.error_at(*place, f'needs {field}, as in {field} = "{example}"')
    if "\0" in table["run"]:
        raise file.error_at(*place, "run", "cannot hold a NUL character")
    views = table.pop("views", [])
    if not all(isinstance(each, str) for each in views):
        raise file.error_at(*place, "views", 'must be a list of names, as in ["nodes", "allocs"]')
    return OwnCommand(**table, views=tuple(views))


def _context(file: TomlFile, name: str, table: object) -> Context:
    place = "contexts", name
    if not isinstance(table, dict):
        raise file.error_at(*place, "must be a table, which starts with [contexts.NAME]")
    own = {key: value for key, value in table.items() if key != "prometheus"}
    _check_contact(file, own, Context, "https://nomad.example.com:4646", *place)
    if "prometheus" in table:
        own["prometheus"] = _prometheus(file, table["prometheus"], *place, "prometheus")
    colour = table.get("colour")
    if colour and colour not in COLOURS and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise file.error_at(*place, "colour", f"must be #rrggbb or one of {', '.join(COLOURS)}")
    return Context(**own)


def _prometheus(file: TomlFile, given: object, *place: str) -> ContextsPrometheus:
    table = {"address": given} if isinstance(given, str) else given
    if not isinstance(table, dict):
        raise file.error_at(*place, "must be an address in quotes, or a table")
    _check_contact(file, table, ContextsPrometheus, "https://prometheus.example.com", *place)
    labels = table.get("labels", {})
    file.check(labels, dict.fromkeys(labels, str), *place, "labels")
    return ContextsPrometheus(**table)


def _check_contact(
    file: TomlFile, table: dict[str, Any], struct: type, example: str, *place: str
) -> None:
    kinds = {name: get_origin(hint) or hint for name, hint in get_type_hints(struct).items()}
    file.check(table, kinds, *place)
    if not table.get("address"):
        raise file.error_at(*place, f'needs an address, such as "{example}"')
    tokens = [key for key in table if key.startswith("token")]
    if len(tokens) > 1:
        raise file.error_at(*place, tokens[1], f"cannot be set together with {tokens[0]}")
