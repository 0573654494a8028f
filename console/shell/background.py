"""Blocking work, kept off the UI loop."""

import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import TypeVar

from textual.app import App

from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.outline import SpecsNeeded

T = TypeVar("T")


def in_background(
    app: App[int],
    work: Callable[[], T],
    then: Callable[[T], object],
    failed: Callable[[NomadtuiError], object],
) -> None:
    """`then` or `failed` is called on the UI loop.

    Textual's workers would keep the process alive until a silent server had answered.
    """

    def run() -> None:
        try:
            result = work()
        except NomadtuiError as error:
            on_ui(app, failed, error)
        except SpecsNeeded as needed:
            on_ui(app, failed, NomadtuiError(f"{needed}; open that job, and try again"))
        except Exception as bug:
            on_ui(app, _raise, bug)
        else:
            on_ui(app, then, result)

    # With the context, a widget still knows its app if it is removed meanwhile.
    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()


def on_ui(app: App[int], callback: Callable[..., object], *arguments: object) -> None:
    """From any thread, without waiting. Once the app has ended it does nothing."""

    def call() -> None:
        if app.is_running and app.screen_stack:
            callback(*arguments)  # Textual would await what this returns, and so block

    try:
        app.call_later(call)
    except RuntimeError:  # the loop closed meanwhile
        return


def _raise(bug: Exception) -> None:
    raise bug
