"""Connections to one address, which can all be cut at once.

httpx's transport is used with no client around it, so nothing follows a redirect, reads a proxy
from the environment or logs a request.
"""

import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import LifoQueue
from typing import Any
from weakref import WeakSet

from console.clusters.nomad import failures
from console.clusters.nomad.connection import Connection
from embedded_agent.model.errors import NomadtuiError

# httpx imports its own command line, with Rich and Pygments, unless that import fails. That is
# about half of its start-up time.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
import httpx  # noqa: E402

Response = httpx.Response

CONNECTIONS = 16  # and one for each stream. Nomad allows a host 100, and others need some too
SEND_TIMEOUT_S, KEEP_ALIVE_S = 30.0, 20.0
NEAR_S = 0.03


class Sockets:
    """Sockets to shut down together. Merely closing one would not wake the thread that reads it."""

    def __init__(self) -> None:
        self.is_cut = threading.Event()
        self._open: WeakSet[socket.socket] = WeakSet()
        self._lock = threading.Lock()

    def add(self, opened: socket.socket) -> None:
        with self._lock:
            self._open.add(opened)
        if self.is_cut.is_set():
            self.cut()

    def cut(self) -> None:
        self.is_cut.set()
        with self._lock:
            for each in self._open:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)


class Transport:
    def __init__(self, connection: Connection, connect_timeout_s: float) -> None:
        self._timeouts = {"connect": connect_timeout_s, "write": SEND_TIMEOUT_S}
        self._connection, self._headers = connection, connection.headers()
        self._address = connection.shown_address
        self.tls_context = connection.tls_context()
        self.sockets = Sockets()
        # Whether an answer has come so quickly that work, not the network, is what takes time.
        # The address would not tell: many reach their cluster through a tunnel on loopback.
        self.is_near = False
        # Each holds one connection. httpcore's own pool inspects them all on every request.
        self._idle: LifoQueue[httpx.HTTPTransport | None] = LifoQueue()
        for _ in range(CONNECTIONS):
            self._idle.put(None)

    def exchange(self, method: str, url: str, body: bytes | None, patience_s: float) -> Response:
        line, began = self._idle.get() or self._new_line(), time.monotonic()
        try:
            with self._explained():
                request = self._request(method, url, body, patience_s, self.sockets)
                if not self.is_near:
                    request.headers["Accept-Encoding"] = "gzip"
                response = line.handle_request(request)
                try:
                    response.read()
                finally:
                    response.close()
        finally:
            self._idle.put(line)
            if self.sockets.is_cut.is_set():
                line.close()
        self.is_near |= time.monotonic() - began < NEAR_S
        return response

    @contextmanager
    def opened(self, url: str, silence_s: float | None, own: Sockets) -> Iterator[Response]:
        """On a new connection, as only that shows its socket before the server has answered."""
        with self._new_line() as line, self._explained():
            yield line.handle_request(self._request("GET", url, None, silence_s, self.sockets, own))

    def close(self) -> None:
        self.sockets.cut()
        for line in filter(None, list(self._idle.queue)):
            line.close()

    def _new_line(self) -> httpx.HTTPTransport:
        return httpx.HTTPTransport(
            verify=self.tls_context or False,  # with no context the address is not https
            uds=self._connection.unix_socket or None,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_S),
        )

    def _request(
        self, method: str, url: str, body: bytes | None, patience_s: float | None, *owners: Sockets
    ) -> httpx.Request:
        def note_socket(event: str, details: dict[str, Any]) -> None:
            if event.startswith("connection.") and (stream := details.get("return_value")):
                for owner in owners:
                    owner.add(stream.get_extra_info("socket"))

        timeout = self._timeouts | {"read": patience_s}
        extensions: dict[str, Any] = {"timeout": timeout, "trace": note_socket}
        if self._connection.tls_server_name:
            extensions["sni_hostname"] = self._connection.tls_server_name
        return httpx.Request(
            method, url, headers=self._headers, content=body, extensions=extensions
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self.sockets.is_cut.is_set():
            raise failures.Unreachable(f"the connection to {self._address} has been closed")
        try:
            yield
        except (httpx.InvalidURL, UnicodeError) as error:
            raise NomadtuiError(f"cannot make a request to {self._address}: {error}") from None
        except (httpx.HTTPError, OSError) as error:
            sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise failures.of_transport(error, self._address, sent) from None


class ByteStream:
    """Connects when it is iterated. `close`, from any thread, ends the iteration at once."""

    def __init__(
        self,
        transport: Transport,
        url: str,
        silence_s: float | None,
        check: Callable[[Response], None],
    ) -> None:
        self._transport, self._url, self._silence_s, self._check = transport, url, silence_s, check
        self._sockets = Sockets()

    def __iter__(self) -> Iterator[bytes]:
        try:
            with self._transport.opened(self._url, self._silence_s, self._sockets) as response:
                self._check(response)
                yield from response.iter_bytes()
        except NomadtuiError:
            if not (self._sockets.is_cut.is_set() or self._transport.sockets.is_cut.is_set()):
                raise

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
        self._sockets.cut()
