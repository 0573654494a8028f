"""Slowing down after a 429. All threads share it, as they share the limit."""

import random
import threading
import time
from contextlib import suppress

PATIENCE_S = 60.0  # how long one request goes on being turned away before it fails
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.05, 4.0
# Between the starts of two requests. A refusal doubles the gap, and each success narrows it.
FIRST_GAP_S, WIDEST_GAP_S, NARROWING = 0.04, 0.25, 0.95


class Backoff:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next_turn = self._refused_at = self._gap_s = self._pause_s = 0.0

    @property
    def is_refused(self) -> bool:
        """Whether the latest answer was a 429."""
        return self._pause_s > 0

    def wait_for_turn(self, cancelled: threading.Event) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                if now >= self._next_turn:
                    self._next_turn = now + self._gap_s
                    return
                wait_s = self._next_turn - now
            if cancelled.wait(wait_s):
                return

    def refused(self, sent_at: float, retry_after_s: float) -> None:
        with self._lock:
            now = time.monotonic()
            if sent_at >= self._refused_at:  # requests that were under way together count once
                self._refused_at = now
                self._gap_s = min(WIDEST_GAP_S, max(FIRST_GAP_S, 2 * self._gap_s))
                self._pause_s = min(LONGEST_PAUSE_S, max(FIRST_PAUSE_S, 2 * self._pause_s))
            own_pause_s = self._pause_s * random.uniform(0.75, 1)  # out of step with other clients
            # A request that is told to wait for longer fails instead, and holds up no other.
            pause_s = own_pause_s if retry_after_s > PATIENCE_S else max(retry_after_s, own_pause_s)
            self._next_turn = max(self._next_turn, now + pause_s)

    def answered(self) -> None:
        with self._lock:
            self._gap_s *= NARROWING
            self._pause_s = 0


def retry_after_s(header: str) -> float:
    """`Retry-After` is a number of seconds or a date. Anything else asks for no wait."""
    from email.utils import parsedate_to_datetime  # slow to import, and seldom needed

    if header.strip().isdecimal():
        return float(header)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
