"""When a frame is painted: once all that a key set going has been done, and then at once.

Left alone, Textual paints as soon as the first widget asks. Those that ask a moment later wait
for the next tick of its clock, so a key shows half its result and the rest some 30 ms after.
"""

import asyncio
import time
from functools import cached_property
from typing import TypeVar

from textual.screen import Screen
from textual.timer import Timer

T = TypeVar("T")

BETWEEN_FRAMES_S = 0.002
LONGEST_WAIT_S = 1 / 60  # for a program that never comes to rest


class PacedScreen(Screen[T]):
    @cached_property
    def _update_timer(self) -> Timer:
        return self.set_interval(BETWEEN_FRAMES_S, self._paint_at_rest, pause=True)

    async def _paint_at_rest(self) -> None:
        nodes, deadline = [self.app, *self.app._registry], time.monotonic() + LONGEST_WAIT_S
        while any(node.message_queue_size for node in nodes) and time.monotonic() < deadline:
            await asyncio.sleep(0)
        self._on_timer_update()
