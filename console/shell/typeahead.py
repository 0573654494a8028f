"""Keys take effect in the order that they were typed.

Textual hands every waiting key to the focused widget at once. Over a slow link, where keys arrive
in bursts, those that follow `:` would reach the view and not the prompt that `:` opens.
"""

import asyncio
from dataclasses import dataclass, field

from textual import events
from textual.app import App
from textual.dom import DOMNode

PATIENCE_S = 2  # a widget that is waiting for the app itself must not hold the keyboard for good


@dataclass
class HeldKeys:
    """Keys that wait for the cluster's answers, as they are meant for what those will open."""

    awaited: int = 0
    keys: list[events.Key] = field(default_factory=list)


async def run_binding(app: App[int], key: events.Key) -> bool:
    """Whether a binding took the key."""
    if app.focused and app.focused.check_consume_key(key.key, key.character):
        return False
    active = app.screen.active_bindings.get(key.key)
    return bool(
        active and active.enabled and await app.run_action(active.binding.action, active.node)
    )


async def catch_up(app: App[int]) -> None:
    """Wait until the focused widget and those around it have dealt with their messages."""
    handled = None
    while app.screen_stack and handled is not (target := app.focused or app.screen):
        handled = target
        for node in target.ancestors_with_self[:-1]:
            await _drained(node)


async def _drained(node: DOMNode) -> None:
    done = asyncio.Event()
    if node.call_later(done.set):
        waiting = asyncio.ensure_future(done.wait())
        either = [waiting, node.task] if node.is_running else [waiting]
        await asyncio.wait(either, timeout=PATIENCE_S, return_when=asyncio.FIRST_COMPLETED)
        waiting.cancel()
