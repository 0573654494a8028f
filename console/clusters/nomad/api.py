"""Requests to Nomad's HTTP API. Every failure is a `NomadtuiError` from `failures`.

In each method `needs` names the capability, for the message if the token lacks it, and the
remaining keywords are the query.
"""

import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import LifoQueue
from typing import Any, TypeVar
from urllib.parse import quote, urlencode
from weakref import WeakSet

import msgspec

from console.clusters.nomad import failures
from console.clusters.nomad.connection import Connection
from console.clusters.protocol import Unsupported
from embedded_agent.model.errors import NomadtuiError

# httpx imports its own command line, with Rich and Pygments, unless that import fails. That is
# about half of its start-up time.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
import httpx  # noqa: E402

T = TypeVar("T")
Query = str | int | bool | list[str] | None

CONNECTIONS = 16  # and one for each stream. Nomad allows a host 100, and others need some too
CONNECT_TIMEOUT_S = 5.0
ANSWER_TIMEOUT_S = 30.0
NEAR_S = 0.03
RETRY_PAUSES_S = (0.05, 0.2, 0.5, 1.0)
READ_ONLY = "this connection is read-only (--read-only, or read_only in its context)"


def segment(name: str) -> str:
    """An ID as one part of a path, whatever it holds."""
    quoted = quote(name, safe="")
    return quoted if name.strip(".") else quoted.replace(".", "%2E")


class Api:
    """Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.address = connection.shown_address
        self.tls_context = connection.tls_context()
        self._base_url, self._headers = connection.base_url, connection.headers()
        # Whether an answer has come so quickly that work, not the network, is what takes time.
        # The address would not tell: many reach their cluster through a tunnel on loopback.
        self.is_near = False
        self._sockets = _Sockets()
        # Each holds one connection. httpcore's own pool inspects them all on every request.
        self._idle: LifoQueue[httpx.HTTPTransport | None] = LifoQueue()
        for _ in range(CONNECTIONS):
            self._idle.put(None)

    def get(self, path: str, shape: type[T], /, *, needs: str = "", **query: Query) -> T:
        return self.get_indexed(path, shape, needs=needs, patience_s=ANSWER_TIMEOUT_S, **query)[0]

    def get_indexed(
        self,
        path: str,
        shape: type[T],
        /,
        *,
        needs: str = "",
        patience_s: float = ANSWER_TIMEOUT_S,
        **query: Query,
    ) -> tuple[T, int]:
        """With the index at which the answer last changed."""

        def attempt() -> tuple[T, int]:
            response = self._exchange("GET", path, None, needs, query, patience_s)
            return self._decode(response, shape), int(response.headers.get("X-Nomad-Index", 0))

        return self._retrying(attempt, (failures.NoAnswer, failures.ServerError), patience_s)

    def get_bytes(self, path: str, /, *, needs: str = "", **query: Query) -> bytes:
        return self._retrying(lambda: self._exchange("GET", path, None, needs, query)).content

    def ask(self, path: str, body: Any, shape: type[T], *, needs: str = "", **query: Query) -> T:
        """A POST that changes nothing, such as a plan. A read-only connection allows it."""
        if not path.endswith(("/plan", "/v1/jobs/parse")):
            self.require_writable()
        return self._retrying(
            lambda: self._decode(self._exchange("POST", path, body, needs, query), shape),
            (failures.NoAnswer,),
        )

    def write(
        self, method: str, path: str, body: Any = None, *, needs: str = "", **query: Query
    ) -> Any:
        """Never sent again once the server may have acted on it: that raises `NoAnswer`."""
        self.require_writable()
        response = self._retrying(lambda: self._exchange(method, path, body, needs, query))
        return self._decode(response, object) if response.content else None

    def require_writable(self) -> None:
        if self.connection.read_only:
            raise Unsupported(READ_ONLY)

    def stream(
        self, path: str, /, *, needs: str = "", silence_s: float | None = None, **query: Query
    ) -> "ByteStream":
        """A GET that is read as it arrives. It fails after `silence_s` with nothing to read."""
        return ByteStream(self, self._request("GET", path, None, query, silence_s), needs)

    def url(self, path: str, /, **query: Query) -> str:
        """In the connection's region, unless the query names one."""
        given = {"region": self.connection.region or None} | query
        spelled = {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in given.items()
            if value is not None
        }
        return f"{self._base_url}{path}?{urlencode(spelled, doseq=True)}".rstrip("?")

    def close(self) -> None:
        """Requests and streams that are under way end at once."""
        self._sockets.cut()
        for transport in filter(None, list(self._idle.queue)):
            transport.close()

    def _new_transport(self) -> httpx.HTTPTransport:
        """Used without a client around it, so nothing follows a redirect or logs a request."""
        return httpx.HTTPTransport(
            verify=self.tls_context or False,  # with no context the address is not https
            uds=self.connection.unix_socket or None,
            limits=httpx.Limits(keepalive_expiry=20),
        )

    def _request(
        self, method: str, path: str, body: Any, query: dict[str, Query], timeout_s: float | None
    ) -> httpx.Request:
        timeout = httpx.Timeout(ANSWER_TIMEOUT_S, connect=CONNECT_TIMEOUT_S, read=timeout_s)
        extensions: dict[str, Any] = {"timeout": timeout.as_dict(), "trace": self._sockets.note}
        if self.connection.tls_server_name:
            extensions["sni_hostname"] = self.connection.tls_server_name
        try:
            return httpx.Request(
                method,
                self.url(path, **query),
                headers=self._headers | {"Accept-Encoding": "identity" if self.is_near else "gzip"},
                content=None if body is None else msgspec.json.encode(body),
                extensions=extensions,
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise NomadtuiError(f"cannot make a request to {self.address}: {error}") from None

    def _exchange(
        self,
        method: str,
        path: str,
        body: Any,
        needs: str,
        query: dict[str, Query],
        patience_s: float = ANSWER_TIMEOUT_S,
    ) -> httpx.Response:
        request = self._request(method, path, body, query, patience_s)
        transport, began = self._idle.get() or self._new_transport(), time.monotonic()
        try:
            response = self._open(request, transport)
            self._read(response)
        finally:
            self._idle.put(transport)
            if self._sockets.is_cut.is_set():
                transport.close()
        self.is_near |= time.monotonic() - began < NEAR_S
        return self._accepted(request, response, needs)

    def _open(self, request: httpx.Request, via: httpx.HTTPTransport) -> httpx.Response:
        if self._sockets.is_cut.is_set():
            raise failures.Unreachable(f"the connection to {self.address} has been closed")
        try:
            return via.handle_request(request)
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            unsent = httpx.ConnectError | httpx.ConnectTimeout | UnicodeError
            raise failures.of_transport(
                error, self.address, not isinstance(error, unsent)
            ) from None

    def _accepted(
        self, request: httpx.Request, response: httpx.Response, needs: str
    ) -> httpx.Response:
        if response.is_success:
            return response
        self._read(response)
        text = response.text
        if token := self._headers.get("X-Nomad-Token"):
            text = text.replace(token, "[token]")  # some proxies quote the request
        if failures.is_denial(response.status_code, text):
            raise self._denial(request, needs)
        raise failures.of_status(response.status_code, text, self.address)

    def _read(self, response: httpx.Response) -> None:
        try:
            response.read()
        except (httpx.HTTPError, OSError) as error:
            raise failures.of_transport(error, self.address, sent=True) from None
        finally:
            response.close()

    def _denial(self, request: httpx.Request, needs: str) -> NomadtuiError:
        """A dead token and a weak one get the same answer, but only a live one can see itself."""
        has_token = "X-Nomad-Token" in self._headers
        if has_token and request.url.path.endswith("/v1/acl/token/self"):
            return failures.bad_token(self.address)
        if has_token:
            try:
                self._exchange("GET", "/v1/acl/token/self", None, "", {})
            except (failures.BadToken, failures.NotFound, failures.ServerError):
                return failures.bad_token(self.address)
            except NomadtuiError:
                pass
        return failures.denied(self.address, needs, has_token)

    def _decode(self, response: httpx.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise failures.NoAnswer(
                f"the answer of {self.address} is not what Nomad would send ({error}); "
                "is that Nomad's address?"
            ) from None

    def _retrying(
        self,
        attempt: Callable[[], T],
        also: tuple[type[Exception], ...] = (),
        patience_s: float = ANSWER_TIMEOUT_S,
    ) -> T:
        """A silent server has had its time already, so it is not asked again."""
        give_up = time.monotonic() + patience_s
        for pause in RETRY_PAUSES_S:
            try:
                return attempt()
            except NomadtuiError as error:
                may_pass = isinstance(error, (failures.Throttled, *also))
                if not may_pass or time.monotonic() > give_up or self._sockets.is_cut.wait(pause):
                    raise
        return attempt()


class _Sockets:
    """Sockets to shut down together. Merely closing one would not wake the thread that reads it."""

    def __init__(self) -> None:
        self.is_cut = threading.Event()
        self._open: WeakSet[socket.socket] = WeakSet()
        self._lock = threading.Lock()

    def note(self, event: str, details: dict[str, Any]) -> None:
        """httpcore's `trace` extension."""
        if event.startswith("connection.") and (stream := details.get("return_value")):
            with self._lock:
                self._open.add(stream.get_extra_info("socket"))
            if self.is_cut.is_set():
                self.cut()

    def cut(self) -> None:
        self.is_cut.set()
        with self._lock:
            for each in self._open:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)


class ByteStream:
    """Connects when it is iterated. `close`, from any thread, ends the iteration at once."""

    def __init__(self, api: Api, request: httpx.Request, needs: str) -> None:
        self._api, self._request, self._needs = api, request, needs
        self._sockets = _Sockets(), api._sockets
        request.headers["Accept-Encoding"] = "identity"  # a compressor would hold lines back
        request.extensions["trace"] = self._note

    def __iter__(self) -> Iterator[bytes]:
        # A connection of its own: only a new one shows its socket before the server answers.
        with self._api._new_transport() as transport:
            try:
                response = self._api._open(self._request, transport)
                yield from self._api._accepted(self._request, response, self._needs).iter_bytes()
            except (httpx.HTTPError, OSError, NomadtuiError) as error:
                if any(each.is_cut.is_set() for each in self._sockets):
                    return
                if isinstance(error, NomadtuiError):
                    raise
                raise failures.of_transport(error, self._api.address, sent=True) from None

    def lines(self) -> Iterator[bytes]:
        """Whole lines only: a last one that was cut short is dropped."""
        begun: list[bytes] = []
        for chunk in self:
            *ended, rest = chunk.split(b"\n")
            for piece in ended:
                yield b"".join((*begun, piece))
                begun.clear()
            begun.append(rest)

    def close(self) -> None:
        self._sockets[0].cut()

    def _note(self, event: str, details: dict[str, Any]) -> None:
        for each in self._sockets:
            each.note(event, details)
