"""Requests to Nomad's HTTP API. Every failure is a `NomadtuiError` from `failures`.

In each method `needs` names the capability, for the message if the token lacks it, and the
remaining keywords are the query.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from console.clusters.nomad import failures
from console.clusters.nomad.connection import Connection
from console.clusters.nomad.transport import ByteStream, Response, Transport
from console.clusters.protocol import Unsupported
from console.clusters.writes import Query
from embedded_agent.model.errors import NomadtuiError

T = TypeVar("T")

CONNECT_TIMEOUT_S = 5.0
ANSWER_TIMEOUT_S = 30.0
RETRY_PAUSES_S = (0.05, 0.2, 0.5, 1.0)
OWN_TOKEN = "/v1/acl/token/self"
VALIDATE = "/v1/validate/job"
READ_ONLY = "this connection is read-only (--read-only, or read_only in its context)"

log = logging.getLogger(__name__)


def segment(name: str) -> str:
    """An ID as one part of a path, whatever it holds."""
    quoted = quote(name, safe="")
    return quoted if name.strip(".") else quoted.replace(".", "%2E")


class Api:
    """Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.address = connection.shown_address
        self._base_url = connection.base_url
        self._transport = Transport(connection, CONNECT_TIMEOUT_S)
        self.tls_context = self._transport.tls_context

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
            response = self._exchange("GET", path, None, needs, query, patience_s)
            index = self.decode(response.headers.get("X-Nomad-Index", "0").encode(), int)
            return self.decode(response.content, shape), index

        return self._retrying(attempt, (failures.NoAnswer, failures.ServerError), patience_s)

    def get_bytes(self, path: str, /, *, needs: str = "", **query: Query) -> bytes:
        return self._retrying(
            lambda: self._exchange("GET", path, None, needs, query), (failures.TurnedAway,)
        ).content

    def ask(self, path: str, body: Any, shape: type[T], *, needs: str = "", **query: Query) -> T:
        """A POST that changes nothing, such as a plan. A read-only connection allows it."""
        if not path.endswith(("/plan", "/v1/jobs/parse", VALIDATE)):
            self.require_writable()
        return self._retrying(
            lambda: self.decode(self._exchange("POST", path, body, needs, query).content, shape),
            (failures.NoAnswer,),
        )

    def write(
        self, method: str, path: str, body: Any = None, *, needs: str = "", **query: Query
    ) -> Any:
        """Never sent again once the server may have acted on it: that raises `NoAnswer`."""
        self.require_writable()
        response = self._retrying(lambda: self._exchange(method, path, body, needs, query))
        return self.decode(response.content, object) if response.content else None

    def require_writable(self) -> None:
        if self.connection.read_only:
            raise Unsupported(READ_ONLY)

    def stream(
        self, path: str, /, *, needs: str = "", silence_s: float | None = None, **query: Query
    ) -> ByteStream:
        """A GET that is read as it arrives. It fails after `silence_s` with nothing to read."""
        url = self.url(path, **query)
        return ByteStream(self._transport, url, silence_s, lambda r: self._check(r, path, needs))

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

    def _exchange(
        self,
        method: str,
        path: str,
        body: Any,
        needs: str,
        query: dict[str, Query],
        patience_s: float = ANSWER_TIMEOUT_S,
    ) -> Response:
        content = None if body is None else msgspec.json.encode(body)
        url, began, status = self.url(path, **query), time.monotonic(), "no answer"
        try:
            response = self._transport.exchange(method, url, content, patience_s)
            status = str(response.status_code)
        finally:
            took_ms = 1000 * (time.monotonic() - began)
            log.debug("%s %s: %s in %.0f ms", method, path, status, took_ms)
        self._check(response, path, needs)
        return response

    def _check(self, response: Response, path: str, needs: str) -> None:
        if response.is_success:
            return
        text = response.read().decode(errors="replace")
        if token := self.connection.token.strip():
            text = text.replace(token, "[token]")  # some proxies quote the request
        if failures.is_denial(response.status_code, text):
            raise self._denial(path, needs)
        raise failures.of_status(response.status_code, text, self.address)

    def _denial(self, path: str, needs: str) -> NomadtuiError:
        """A dead token and a weak one get the same answer, but only a live one can see itself."""
        has_token = bool(self.connection.token.strip())
        if has_token and path == OWN_TOKEN:
            return failures.bad_token(self.address)
        if has_token:
            try:
                self._exchange("GET", OWN_TOKEN, None, "", {})
            except (failures.BadToken, failures.NotFound, failures.ServerError):
                return failures.bad_token(self.address)
            except NomadtuiError:
                pass
        return failures.denied(self.address, needs, has_token)

    def _retrying(
        self,
        attempt: Callable[[], T],
        also: tuple[type[Exception], ...] = (),
        patience_s: float = ANSWER_TIMEOUT_S,
    ) -> T:
        """A silent server has had its time already, so it is not asked again."""
        give_up, closed = time.monotonic() + patience_s, self._transport.sockets.is_cut
        for pause in RETRY_PAUSES_S:
            try:
                return attempt()
            except NomadtuiError as error:
                may_pass = isinstance(error, (failures.Throttled, *also))
                if not may_pass or time.monotonic() > give_up or closed.wait(pause):
                    raise
        return attempt()
