"""The app-wide menus: where to go, and every action."""

from __future__ import annotations

from textual.dom import DOMNode

from console.app.places import places
from console.screens.help import MOVING
from console.screens.protocol import Console
from console.settings import Settings
from console.shell.dialogs.choose import Option


def go_to(app: Console, settings: Settings) -> None:
    _offer(app, "Go to", _places(app, settings))


def palette(app: Console, settings: Settings) -> None:
    actions: dict[tuple[DOMNode, str], Option] = {}
    for node, binding, enabled, _ in app.screen.active_bindings.values():
        if enabled and binding.id and not binding.id.startswith(("go.", "app.palette")):
            option = Option(binding.description, binding.tooltip, app.get_key_display(binding))
            actions.setdefault((node, binding.action), option)
    ordered = dict(sorted(actions.items(), key=lambda each: each[0][1].startswith(MOVING)))
    _offer(app, "Actions", ordered | _places(app, settings))


def _places(app: Console, settings: Settings) -> dict[tuple[DOMNode, str], Option]:
    return {
        (app, place.action): Option(place.name, place.note, place.key, place.aliases)
        for place in places(app.workspace.state, settings.contexts)
    }


def _offer(app: Console, title: str, actions: dict[tuple[DOMNode, str], Option]) -> None:
    def chosen(index: int) -> None:
        node, action = list(actions)[index]
        app.call_next(app.run_action, action, node)

    app.choose(title, list(actions.values()), chosen)
