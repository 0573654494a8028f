"""Work off the UI loop in which the latest request wins: a new one drops the one under way."""

import time
from collections.abc import Callable
from contextlib import suppress

from console.shell.services import Services
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.planner import Stopped

PROGRESS_INTERVAL_S = 0.15


class Channel:
    """How a request's work talks to whoever asked for it. It may be used from any thread."""

    def __init__(self, app: Services, changed: Callable[[], None]) -> None:
        self._app, self._changed = app, changed
        self._told_at = 0.0
        self.closed = False
        self.progress = "working", 0, 0

    def should_stop(self) -> bool:
        return self.closed

    def send(self, callback: Callable[..., object], *arguments: object) -> None:
        """Call it on the UI loop, unless the request has been dropped by then."""

        def call() -> None:
            if not self.closed:
                callback(*arguments)

        self._app.on_ui(call)

    def report(self, what: str, done: int = 0, total: int = 0) -> None:
        is_new_stage = what != self.progress[0]
        self.progress = what, done, total
        if is_new_stage or time.monotonic() > self._told_at + PROGRESS_INTERVAL_S:
            self._told_at = time.monotonic()
            self.send(self._changed)


class Latest:
    def __init__(self, app: Services, changed: Callable[[], None]) -> None:
        """`changed` is called on the UI loop for progress, and when a request ends."""
        self._app, self._changed = app, changed
        self.channel: Channel | None = None  # of the request under way
        self.error = ""  # of the last one that ended
        self.took_s = 0.0

    def start(self, work: Callable[[Channel], None]) -> None:
        self.stop()
        channel = self.channel = Channel(self._app, self._changed)
        self.error, began = "", time.monotonic()

        def run() -> None:
            with suppress(Stopped):
                work(channel)

        def ended(error: NomadtuiError | None) -> None:
            if not channel.closed:
                self.channel, self.error = None, str(error or "")
                self.took_s = time.monotonic() - began
                self._changed()

        self._app.background(run, ended, ended)

    def stop(self) -> None:
        if self.channel:
            self.channel.closed = True
        self.channel = None
