"""Keeping a mirror current, and knowing when it is not.

Events say what has changed. Since a stream can skip events or fall silent without an error, the
lists' indexes are checked against it every few seconds. Where the token may not stream, blocking
queries wait on those indexes instead.
"""

import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from msgspec import Struct

from console.clusters.nomad import reads
from console.clusters.nomad.api import Api
from console.clusters.nomad.events import TOPICS, Event, decode_events
from console.clusters.nomad.failures import NoAnswer
from console.clusters.nomad.mirror import Mirror
from console.clusters.nomad.reads import Table
from console.clusters.nomad.transport import ByteStream
from console.clusters.protocol import NO_LEADER, Freshness
from embedded_agent.model.errors import NomadtuiError

NO_ANSWER = "the server is not answering"
_BLOCK_S = 10
_HEARTBEAT_S = 30


class Pace(Struct, frozen=True):
    batch_s: float = 0.1  # the least time between two updates
    greeting_s: float = 0.5  # a stream that is allowed sends a heartbeat at once
    check_s: float = 3
    lag_s: float = 1  # how far a stream may fall behind the lists
    stale_s: float = 8
    survey_s: float = 15
    audit_s: float = 300  # garbage collection sends no events
    longest_pause_s: float = 5


def _start(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, name="nomad-watch", daemon=True).start()


class Watcher:
    def __init__(self, api: Api, mirror: Mirror, pace: Pace) -> None:
        self.api, self.mirror, self.pace = api, mirror, pace
        self.freshness = Freshness()
        self.confirmed_at = time.time()
        self.listeners: list[Callable[[], None]] = []
        self.stopped = threading.Event()
        self._shown = mirror.state
        self._started = threading.Lock()

    def start(self) -> None:
        """Once, however often it is asked."""
        if self._started.acquire(blocking=False):
            _start(self._keep_connected)
            _start(self._notice_silence)

    @property
    def is_overdue(self) -> bool:
        return time.time() - self.confirmed_at > self.pace.stale_s

    def confirm(self) -> None:
        """The mirror has what the server has."""
        self.confirmed_at = time.time()
        if since := self.api.known.leaderless_since:
            self.tell(Freshness("stale", since, "the servers have no leader"))
        else:
            self.tell(Freshness())

    def tell(self, freshness: Freshness | None = None) -> None:
        news = freshness or self.freshness, self.mirror.state
        if news != (self.freshness, self._shown) and not self.stopped.is_set():
            self.freshness, self._shown = news
            for changed in self.listeners:
                changed()

    def _keep_connected(self) -> None:
        failures, pause = 0, 0.0
        while not self.stopped.wait(pause):
            confirmed_before = self.confirmed_at
            try:
                _Session(self).run(reload=failures > 0)
                failures, pause = 0, 0
            except Exception as error:
                failures = failures + 1 if self.confirmed_at == confirmed_before else 1
                # Another exception's text could quote a secret.
                detail = str(error) if isinstance(error, NomadtuiError) else type(error).__name__
                is_blip = failures == 1 and self.freshness.status == "live"
                self.tell(
                    Freshness("reconnecting" if is_blip else "stale", self.confirmed_at, detail)
                )
                longest = min(self.pace.longest_pause_s, 0.25 * 2 ** min(failures, 10))
                pause = random.uniform(longest / 2, longest)

    def _notice_silence(self) -> None:
        """On a thread of its own, as the other may be waiting for an answer that never comes."""
        while not self.stopped.wait(self.pace.stale_s / 4):
            if self.is_overdue and self.freshness.status != "stale":
                cause = "too many requests (429)" if self.api.backoff.is_refused else NO_ANSWER
                self.tell(Freshness("stale", self.confirmed_at, cause))


class _Session:
    """One spell of following the server. It ends when a fresh start is due, or by failing."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._mirror, self._pace = watcher, watcher.mirror, watcher.pace
        self._inbox: SimpleQueue[list[Event] | Table | NomadtuiError] = SimpleQueue()
        self._answered = threading.Event()  # the stream has sent something, or has failed
        self._is_streaming = False
        self._stop_blocking = threading.Event()

    def run(self, reload: bool) -> None:
        stream = self._watcher.api.stream(
            "/v1/event/stream",
            silence_s=2.5 * _HEARTBEAT_S,
            namespace="*",
            topic=[topic for topic, table in TOPICS.items() if table in self._mirror.listed],
            index=self._mirror.index,
        )
        try:
            # The stream comes first, so that nothing falls between it and the lists.
            _start(self._read, stream)
            greeted = self._answered.wait(self._pace.greeting_s) and self._is_streaming
            if reload:
                self._mirror.load()
            else:
                self._mirror.catch_up()
            self._watcher.confirm()
            if not greeted:
                for table in self._mirror.listed:
                    _start(self._block_on, table)
            self._follow(greeted)
        finally:
            self._stop_blocking.set()
            stream.close()

    def _follow(self, greeted: bool) -> None:
        pace, mirror, now = self._pace, self._mirror, time.monotonic
        check_at, survey_at, end_at = (
            now() + s for s in (pace.check_s, pace.survey_s, pace.audit_s)
        )
        scope = mirror.survey.namespaces, mirror.survey.unseen_nodes
        awaited = None  # where the lists stood, when that was ahead of the stream
        while now() < end_at and not self._watcher.stopped.is_set():
            self._take(self._collect(check_at - now()))
            if self._is_streaming and not greeted:
                greeted = True
                self._stop_blocking.set()
                mirror.catch_up()
            if now() < check_at:
                continue
            if not greeted:
                mirror.catch_up()
            elif awaited and not mirror.has_heard(awaited):
                return
            elif not awaited and not mirror.has_heard(newest := mirror.indexes()):
                awaited, check_at = newest, now() + pace.lag_s
                continue
            else:
                mirror.recheck_volumes()
            is_leaderless = bool(self._watcher.api.known.leaderless_since)
            if now() > survey_at or is_leaderless != (NO_LEADER in mirror.survey.caveats):
                mirror.resurvey()
                if (mirror.survey.namespaces, mirror.survey.unseen_nodes) != scope:
                    return  # a stream covers only what could be seen when it began
                survey_at = now() + pace.survey_s
            awaited, check_at = None, now() + pace.check_s
            self._watcher.confirm()

    def _collect(self, wait_s: float) -> list[list[Event] | Table | NomadtuiError]:
        found = []
        with suppress(Empty):
            found.append(self._inbox.get(timeout=max(0, wait_s)))
            while True:
                found.append(self._inbox.get_nowait())
        return found

    def _take(self, messages: list[list[Event] | Table | NomadtuiError]) -> None:
        if not messages:
            return
        began = time.monotonic()
        if events := [event for each in messages if isinstance(each, list) for event in each]:
            self._mirror.apply(events)
        self._mirror.relist(each for each in messages if isinstance(each, str))
        self._watcher.tell()
        for each in messages:
            if isinstance(each, NomadtuiError):
                raise each
        # However fast the cluster changes, half of the time is left to the screen and the server.
        self._watcher.stopped.wait(max(self._pace.batch_s, min(1, time.monotonic() - began)))

    def _read(self, stream: ByteStream) -> None:
        try:
            for line in stream.lines():
                events = decode_events(line)
                self._is_streaming = True
                self._answered.set()
                self._inbox.put(events)
            raise NoAnswer("the event stream ended")
        except NomadtuiError as error:
            self._answered.set()
            if self._is_streaming:  # if not, it was denied, and blocking queries stand in
                self._inbox.put(error)

    def _block_on(self, table: Table) -> None:
        seen = self._mirror.listed[table]
        try:
            while not self._stop_blocking.wait(self._pace.batch_s):
                before, seen = seen, reads.table_index(self._watcher.api, table, seen, _BLOCK_S)
                if seen != before:
                    self._inbox.put(table)
        except NomadtuiError as error:
            self._inbox.put(error)
