"""One question at a time, worked out off the UI loop, and given up when another is asked."""

import time
from collections.abc import Callable

from console.shell.services import Services
from embedded_agent.model.errors import NomadtuiError

PROGRESS_INTERVAL_S = 0.15


class Channel:
    """What the work has of the screen that asked. It may be used from any thread."""

    def __init__(self, app: Services, changed: Callable[[], None]) -> None:
        self._app, self._changed = app, changed
        self._told_at = 0.0
        self.closed = False
        self.progress = "working", 0, 0

    def should_stop(self) -> bool:
        return self.closed

    def send(self, callback: Callable[..., object], *arguments: object) -> None:
        """Call it on the UI loop, unless the question has been dropped by then."""
        self._app.on_ui(lambda: self.closed or callback(*arguments))

    def report(self, what: str, done: int = 0, total: int = 0) -> None:
        is_new, self.progress = what != self.progress[0], (what, done, total)
        if is_new or time.monotonic() > self._told_at + PROGRESS_INTERVAL_S:
            self._told_at = time.monotonic()
            self.send(self._changed)


class Inquiry:
    def __init__(self, app: Services, changed: Callable[[], None]) -> None:
        """`changed` is called on the UI loop for progress, and at the end."""
        self._app, self._changed = app, changed
        self.channel: Channel | None = None  # while it is under way
        self.error = ""
        self.took_s = 0.0

    def start(self, work: Callable[[Channel], None]) -> None:
        self.stop()
        channel = self.channel = Channel(self._app, self._changed)
        self.error, began = "", time.monotonic()

        def run() -> None:
            from embedded_agent.scheduler.planner import Stopped

            try:
                work(channel)
            except Stopped:
                return

        def ended(error: NomadtuiError | None) -> None:
            if not channel.closed:
                self.channel, self.error = None, str(error or "")
                self.took_s = time.monotonic() - began
                self._changed()

        self._app.background(run, ended, ended)

    def stop(self) -> None:
        if self.channel:
            self.channel.closed, self.channel = True, None
