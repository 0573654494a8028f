"""Every binding that the console has, and the operator's own keys for them."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from msgspec import structs
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import Keys, key_to_character

from console.app.views import VIEWS
from console.settings import OwnCommand, Settings
from embedded_agent.model.errors import near_miss

MODIFIERS = {"ctrl", "shift", "alt", "super", "meta"}
NAMED_KEYS = {key.value for key in Keys if "+" not in key.value}


def declared_bindings() -> list[Binding]:
    """This imports every screen, so it is not for the start of every run."""
    found: list[Binding] = []
    for package in map(importlib.import_module, ("console.app", "console.screens", "widgets")):
        folders = getattr(package, "__path__", ())
        for module in pkgutil.walk_packages(folders, f"{package.__name__}."):
            found += bindings_of_actions(importlib.import_module(module.name))
    return [*found, *_declared_below(DOMNode)]


def all_bindings() -> dict[str, Binding]:
    """By ID. Of those that share one, the most fully described stands for all."""
    found = declared_bindings()
    found.sort(key=lambda each: (each.id or "", len(each.key), each.tooltip))
    return {each.id: each for each in found if each.id}


def bindings_of_actions(module: ModuleType) -> Iterator[Binding]:
    """Views hold their actions, so no class lists them. They are constants, alone or in tuples."""
    from console.screens.listing.view import Action

    for constant in vars(module).values():
        for each in constant if isinstance(constant, tuple) else [constant]:
            if isinstance(each, Action):
                yield each.binding


def _declared_below(base: type[DOMNode]) -> Iterator[Binding]:
    for kind in base.__subclasses__():
        if kind.__module__.startswith(("console.", "widgets.")):
            yield from (
                each for each in vars(kind).get("BINDINGS", ()) if isinstance(each, Binding)
            )
        yield from _declared_below(kind)


def checked_keymap(settings: Settings) -> dict[str, str]:
    if not settings.keys:
        return {}
    known = all_bindings()
    keymap = {}
    for name, keys in settings.keys.items():
        if name not in known:
            hint = near_miss(name, known) or "; docs/keys.md lists them"
            raise settings.error_at("keys", name, f"there is no such action{hint}")
        listed = [key.strip() for key in keys.split(",")]
        for key in listed:
            _require_key(key, settings, "keys", name)
        keymap[name] = ",".join(listed)
    return keymap


def checked_commands(settings: Settings) -> dict[str, OwnCommand]:
    """With each view's title in the place of its name."""
    lists = [view for view in VIEWS if view.is_a_list]
    titles = {view.name: view.title for view in lists} | {"tasks": "Tasks"}
    known = {alias: view.title for view in lists for alias in view.aliases} | titles
    checked: dict[str, OwnCommand] = {}
    for name, command in settings.commands.items():
        _require_key(command.key, settings, "commands", name, "key")
        if unknown := [each for each in command.views if each not in known]:
            hint = near_miss(unknown[0], known) or f"; there are {', '.join(titles)}"
            raise settings.error_at("commands", name, "views", f"there is no such list{hint}")
        views = {known[each] for each in command.views}
        for other, earlier in checked.items():
            shares_a_list = not (views and earlier.views) or views.intersection(earlier.views)
            if earlier.key == command.key and shares_a_list:
                raise settings.error_at("commands", name, "key", f"{other} has this key already")
        checked[name] = structs.replace(command, views=tuple(views))
    return checked


def _require_key(key: str, settings: Settings, *place: str) -> None:
    if key in (",", " ") or not _is_key(key):
        cure = 'write it as "x", "ctrl+x", "f5" or "comma"'
        raise settings.error_at(*place, f'"{key}" is not a key; {cure}')


def _is_key(key: str) -> bool:
    *modifiers, name = [key] if len(key) == 1 else key.split("+")
    named = name in NAMED_KEYS or (name.isidentifier() and key_to_character(name) is not None)
    return MODIFIERS.issuperset(modifiers) and (len(name) == 1 or named)
