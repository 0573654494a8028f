"""When a frame is painted: once all that a key set going has been done, and then at once.

Left alone, Textual paints as soon as the first widget asks. Those that ask a moment later wait
for the next tick of its clock, so a key shows half its result and the rest some 30 ms after.
"""

import asyncio
import time
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, TypeVar

from textual.app import App
from textual.events import ScreenResume
from textual.screen import Screen
from textual.timer import Timer

T = TypeVar("T")

BETWEEN_FRAMES_S = 0.002
LONGEST_WAIT_S = 1 / 60  # for a program that never comes to rest


class PacedScreen(Screen[T]):
    @cached_property
    def _update_timer(self) -> Timer:
        return self.set_interval(BETWEEN_FRAMES_S, self._paint_at_rest, pause=True)

    async def _compose(self) -> None:
        """With the classes of its size, or Textual would style and lay out everything again."""
        app, (width, height) = self.app, self.app.size
        wide = self._get_breakpoint_classes(width, app.HORIZONTAL_BREAKPOINTS or [])
        tall = self._get_breakpoint_classes(height, app.VERTICAL_BREAKPOINTS or [])
        self.add_class(*wide, *tall)
        await super()._compose()

    def _on_screen_resume(self, event: ScreenResume) -> None:
        if not self.stack_updates:  # it is new, so its styles are too
            event.refresh_styles = False

    async def _paint_at_rest(self) -> None:
        nodes, deadline = [self.app, *self.app._registry], time.monotonic() + LONGEST_WAIT_S
        while any(node.message_queue_size for node in nodes) and time.monotonic() < deadline:
            await asyncio.sleep(0)
        self._on_timer_update()

    def _compositor_refresh(self) -> None:
        if self.app._batch_count:  # Textual would draw the whole frame, and then throw it away
            self.refresh()
        else:
            super()._compositor_refresh()


class FrameHold:
    """Holds painting back for a moment, so that what is about to come is in the same frame."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._batch: ExitStack | None = None

    def begin(self, at_most_s: float) -> None:
        if not self._batch:
            self._batch = ExitStack()
            self._batch.enter_context(self._app.batch_update())
            self._app.set_timer(at_most_s, partial(self._end, self._batch))

    def end(self) -> None:
        self._end(self._batch)

    def _end(self, batch: ExitStack | None) -> None:
        if batch and batch is self._batch:
            self._batch = None
            batch.close()
            for screen in self._app.screen_stack[-1:]:  # none, as the app ends
                screen.check_idle()
