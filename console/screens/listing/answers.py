"""What a screen has asked of the cluster beyond its state, kept current while it is in view."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from console.clusters.operations import Stream
from console.clusters.protocol import Unsupported
from embedded_agent.model.errors import NomadtuiError

T = TypeVar("T")
Start = Callable[[Callable[[], None]], None]  # runs its argument in a thread

UNSUPPORTED_RETRY_S = 60


class Pending(NomadtuiError):
    """The first answer has not come yet."""


class Answer(Generic[T]):
    """The latest that `fetch` gave. After a failure, the value from before it is kept."""

    def __init__(self, fetch: Callable[[], T], every_s: float) -> None:
        self.fetch, self.every_s = fetch, every_s
        self.value: T | None = None
        self.error: NomadtuiError | None = None
        self.due = 0.0
        self.busy = False

    def get(self) -> T:
        """Raises why there is no value, if there is none."""
        if self.error and not self.value:
            raise self.error.with_traceback(None)  # or it would grow with every raise
        if self.value is None:
            raise Pending("Loading…")
        return self.value

    def renew(self) -> bool:
        """Whether anything is different now. This blocks."""
        before, pause, began = (self.value, str(self.error)), self.every_s, time.monotonic()
        try:
            self.value, self.error = self.fetch(), None
        except NomadtuiError as error:
            self.error = error
            pause = UNSUPPORTED_RETRY_S if isinstance(error, Unsupported) else max(pause, 2)
        now = time.monotonic()
        self.due, self.busy = now + max(pause, now - began), False  # a slow server gets a rest
        return (self.value, str(self.error)) != before


class Tail(Generic[T]):
    """The latest items of a stream. `open` is given the last one, so that it can go on from it."""

    def __init__(self, open: Callable[[T | None], Stream[T]], keep: int) -> None:
        self._open = open
        self._items: deque[T] = deque(maxlen=keep)
        self._stream: Stream[T] | None = None
        self._failure: NomadtuiError | None = None
        self._lock = threading.Lock()
        self._closed = False

    def latest(self, start: Start) -> list[T]:
        """Connects if it has to. A broken stream raises once, and is opened again next time."""
        with self._lock:
            failure, self._failure = self._failure, None
            if failure:
                raise failure
            if not (self._stream or self._closed):
                self._stream = stream = self._open(self._items[-1] if self._items else None)
                start(lambda: self._read(stream))
            return list(self._items)

    def _read(self, stream: Stream[T]) -> None:
        try:
            for item in stream:
                with self._lock:
                    self._items.append(item)
        except NomadtuiError as error:
            self._failure = error
        self._stream = None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._stream:
                self._stream.close()


class Answers:
    """Any thread may ask. `changed` is called from the thread that fetched something new."""

    def __init__(self, start: Start, changed: Callable[[], None]) -> None:
        self._start, self._changed = start, changed
        self._answers: dict[str, Answer[Any]] = {}
        self._tails: dict[str, Tail[Any]] = {}
        self._lock = threading.Lock()

    def ask(self, name: str, fetch: Callable[[], T], every_s: float) -> Answer[T]:
        with self._lock:
            answer = self._answers.setdefault(name, Answer(fetch, every_s))
            answer.fetch = fetch
        self.renew(name)
        return answer

    def follow(
        self, name: str, open: Callable[[T | None], Stream[T]], keep: int
    ) -> Answer[list[T]]:
        tail = self._tails.setdefault(name, Tail(open, keep))
        return self.ask(name, lambda: tail.latest(self._start), 0)

    def renew(self, *names: str) -> None:
        """Fetch those of them that are due."""
        with self._lock:
            for answer in filter(None, map(self._answers.get, names)):
                if not answer.busy and answer.due <= time.monotonic():
                    answer.busy = True
                    self._start(partial(self._fetch, answer))

    def hasten(self, every_s: float) -> None:
        """Make due those that are asked for at least this often."""
        for answer in list(self._answers.values()):
            if answer.every_s <= every_s:
                answer.due = 0

    def _fetch(self, answer: Answer[Any]) -> None:
        if answer.renew():
            self._changed()

    def close(self) -> None:
        for tail in list(self._tails.values()):
            tail.close()
