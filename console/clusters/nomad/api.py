"""Requests to Nomad's HTTP API. Every failure is a `NomadtuiError` from `failures`.

In each method `needs` names the capability, for the message if the token lacks it, and the
remaining keywords are the query.
"""

import copy
import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from console.clusters.nomad import backoff, failures
from console.clusters.nomad.connection import Connection
from console.clusters.nomad.job_tokens import with_job_tokens
from console.clusters.nomad.transport import ByteStream, Response, Transport
from console.clusters.protocol import Unsupported
from console.clusters.writes import Query
from embedded_agent.model.errors import NomadtuiError

T = TypeVar("T")

CONNECT_TIMEOUT_S = 5.0
ANSWER_TIMEOUT_S = 30.0
BRIEFLY_S = 3.0
RETRY_PAUSES_S = (0.05, 0.2, 0.5, 1.0)
OWN_TOKEN = "/v1/acl/token/self"
VALIDATE = "/v1/validate/job"
READ_ONLY = "this connection is read-only (--read-only, or read_only in its context)"

log = logging.getLogger(__name__)


def segment(name: str) -> str:
    """An ID as one part of a path, whatever it holds."""
    quoted = quote(name, safe="")
    return quoted if name.strip(".") else quoted.replace(".", "%2E")


@dataclass
class Known:
    """What we have found out about the servers, and which changes how they are asked."""

    leaderless_since: float = 0  # 0 while they have a leader
    takes_tokens_with_jobs: bool = False
    shows_nodes: bool = True

    def note_leader(self, is_there: bool) -> None:
        self.leaderless_since = 0 if is_there else self.leaderless_since or time.time()


class Api:
    """Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.address = connection.shown_address
        self._base_url = connection.base_url
        self._transport = Transport(connection, CONNECT_TIMEOUT_S)
        self.tls_context = self._transport.tls_context
        self.known, self.backoff = Known(), backoff.Backoff()
        self._may_read_stale = False

    def allowing_stale_reads(self) -> "Api":
        """The same connections, for what is only shown: with no leader, any server may answer."""
        lenient = copy.copy(self)
        lenient._may_read_stale = True
        return lenient

    @property
    def is_near(self) -> bool:
        return self._transport.is_near

    def get(self, path: str, shape: type[T], /, *, needs: str = "", **query: Query) -> T:
        return self.get_indexed(path, shape, needs=needs, patience_s=None, **query)[0]

    def get_indexed(
        self,
        path: str,
        shape: type[T],
        /,
        *,
        needs: str = "",
        patience_s: float | None = None,
        **query: Query,
    ) -> tuple[T, int]:
        """With the index at which the answer last changed."""
        patience_s = patience_s or ANSWER_TIMEOUT_S

        def attempt() -> tuple[T, int]:
            response = self._read(path, needs, query, patience_s)
            index = self.decode(response.headers.get("x-nomad-index", "0").encode(), int)
            return self.decode(response.content, shape), index

        return self.retrying(attempt, (failures.NoAnswer, failures.ServerError), patience_s)

    def get_list(self, path: str, shape: type[T], /, *, needs: str = "", **query: Query) -> list[T]:
        """Some endpoints answer null for an empty list."""
        return self.get(path, list[shape] | None, needs=needs, **query) or []  # type: ignore[arg-type, valid-type]

    def get_once(
        self, path: str, shape: type[T], /, *, also_status: int = 200, **query: Query
    ) -> T:
        """Briefly and with no retry, for a detail that a view can do without."""
        response = self._transport.exchange("GET", self.url(path, **query), None, BRIEFLY_S)
        if response.status != also_status:
            self.check(response, path, "")
        return self.decode(response.content, shape)

    def get_bytes(self, path: str, /, *, needs: str = "", **query: Query) -> bytes:
        return self.retrying(lambda: self._read(path, needs, query), (failures.TurnedAway,)).content

    def ask(self, path: str, body: Any, shape: type[T], *, needs: str = "", **query: Query) -> T:
        """A POST that changes nothing, such as a plan. A read-only connection allows it."""
        if not path.endswith(("/plan", "/v1/jobs/parse", VALIDATE)):
            self.require_writable()
        self._require_leader()
        return self.retrying(
            lambda: self.decode(self._exchange("POST", path, body, needs, query).content, shape),
            (failures.NoAnswer,),
        )

    def write(
        self, method: str, path: str, body: Any = None, *, needs: str = "", **query: Query
    ) -> Any:
        """Never sent again once the server may have acted on it: that raises `NoAnswer`."""
        self.require_writable()
        self._require_leader()
        response = self.retrying(lambda: self._exchange(method, path, body, needs, query))
        return self.decode(response.content, object) if response.content else None

    def require_writable(self) -> None:
        if self.connection.read_only:
            raise Unsupported(READ_ONLY)

    def stream(
        self, path: str, /, *, needs: str = "", silence_s: float | None = None, **query: Query
    ) -> ByteStream:
        """A GET that is read as it arrives. It fails after `silence_s` with nothing to read."""
        url, sockets = self.url(path, **query), self._transport.sockets.part()

        def attempt(stack: ExitStack) -> Response:
            with ExitStack() as until_checked:
                opened = self._transport.opened(url, silence_s, sockets)
                response = until_checked.enter_context(opened)
                self.check(response, path, needs)
                stack.push(until_checked.pop_all())
            return response

        def connect(stack: ExitStack) -> Response:
            also = (failures.TurnedAway,)
            return self.retrying(lambda: attempt(stack), also, cancelled=sockets.is_cut)

        return ByteStream(path, sockets, connect)

    def url(self, path: str, /, **query: Query) -> str:
        """In the connection's region, unless the query names one."""
        given = {"region": self.connection.region or None} | query
        spelled = {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in given.items()
            if value is not None
        }
        return f"{self._base_url}{path}?{urlencode(spelled, doseq=True)}".rstrip("?")

    def decode(self, content: bytes | msgspec.Raw, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(content, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise failures.NoAnswer(
                f"the answer of {self.address} is not what Nomad would send ({error}); "
                "is that Nomad's address?"
            ) from None

    def close(self) -> None:
        """Requests and streams that are under way end at once."""
        self._transport.close()

    def _require_leader(self) -> None:
        """A server would hold the request for five seconds, and then say the same."""
        if self.known.leaderless_since:
            raise failures.no_leader(self.address)

    def _read(
        self, path: str, needs: str, query: dict[str, Query], patience_s: float = ANSWER_TIMEOUT_S
    ) -> Response:
        if not self._may_read_stale:
            self._require_leader()
        elif self.known.leaderless_since:
            response = self._exchange("GET", path, None, needs, query | {"stale": True}, patience_s)
            if response.headers.get("x-nomad-knownleader") != "true":
                return response
            self.known.note_leader(True)
        try:
            return self._exchange("GET", path, None, needs, query, patience_s)
        except failures.NoLeader:
            if self._may_read_stale:
                self.known.note_leader(False)
            raise

    def _exchange(
        self,
        method: str,
        path: str,
        body: Any,
        needs: str,
        query: dict[str, Query],
        patience_s: float = ANSWER_TIMEOUT_S,
    ) -> Response:
        if self.known.takes_tokens_with_jobs:
            body = with_job_tokens(path, body, self.connection)
        content = None if body is None else msgspec.json.encode(body)
        url, began, status = self.url(path, **query), time.monotonic(), "no answer"
        try:
            response = self._transport.exchange(method, url, content, patience_s)
            status = str(response.status)
        finally:
            took_ms = 1000 * (time.monotonic() - began)
            log.debug("%s %s: %s in %.0f ms", method, path, status, took_ms)
        self.check(response, path, needs)
        return response

    def check(self, response: Response, path: str, needs: str) -> None:
        """Raises what an answer other than a success means."""
        if 200 <= response.status < 300:
            return
        text = self.connection.without_secrets(response.content.decode(errors="replace"))
        is_jwt = self.connection.token.count(".") == 2
        if path == OWN_TOKEN and response.status == 404 and is_jwt:
            raise failures.Denied("a workload identity is accepted, but is no token to look up")
        if failures.is_denial(response.status, text):
            raise self._denial(path, needs)
        failure = failures.of_status(response.status, text, self.address)
        if isinstance(failure, failures.TooManyRequests):
            failure.asked_s = backoff.retry_after_s(response.headers.get("retry-after", ""))
        raise failure

    def _denial(self, path: str, needs: str) -> NomadtuiError:
        """A dead token and a weak one get the same answer, but only a live one can see itself."""
        has_token = bool(self.connection.token.strip())
        if has_token and path == OWN_TOKEN:
            return failures.bad_token(self.address)
        if has_token:
            try:
                self._read(OWN_TOKEN, "", {})
            except failures.NoLeader:
                pass
            except (failures.BadToken, failures.NotFound, failures.ServerError):
                return failures.bad_token(self.address)
            except NomadtuiError:
                pass
        return failures.denied(self.address, needs, has_token)

    def retrying(
        self,
        attempt: Callable[[], T],
        also: tuple[type[Exception], ...] = (),
        patience_s: float = ANSWER_TIMEOUT_S,
        cancelled: threading.Event | None = None,
    ) -> T:
        """Tries again after Nomad's own 429, which is always safe, and after the errors in `also`.

        A silent server has had its time already, so it is not asked again.
        """
        cancelled = cancelled or self._transport.sockets.is_cut
        began, pauses_s = time.monotonic(), iter(RETRY_PAUSES_S)
        pause_s: float | None
        while True:
            try:
                return self._in_turn(attempt, cancelled)
            except NomadtuiError as error:
                if not isinstance(error, (failures.Throttled, *also)):
                    raise
                spent_s = time.monotonic() - began
                if isinstance(error, failures.TooManyRequests):
                    pause_s = 0 if spent_s + error.asked_s < backoff.PATIENCE_S else None
                else:
                    pause_s = next(pauses_s, None) if spent_s < patience_s else None
                if pause_s is None or cancelled.wait(pause_s):
                    raise

    def _in_turn(self, attempt: Callable[[], T], cancelled: threading.Event) -> T:
        self.backoff.wait_for_turn(cancelled)
        sent_at = time.monotonic()
        try:
            result = attempt()
        except failures.TooManyRequests as refusal:
            self.backoff.refused(sent_at, refusal.asked_s)
            if isinstance(refusal, failures.Throttled):
                self._transport.close_idle()
            raise
        self.backoff.answered()
        return result
