"""Connections to one address, which can all be cut at once.

httpx's transport is used with no client around it, so nothing follows a redirect or logs a request.
"""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import LifoQueue
from typing import Any
from weakref import WeakSet

import httpx

from console.clusters.nomad import failures
from console.clusters.nomad.connection import Connection, origin_of
from embedded_agent.model.errors import NomadtuiError

Response = httpx.Response

CONNECTIONS = 16  # and one for each stream. Nomad allows a host 100, and others need some too
SEND_TIMEOUT_S, KEEP_ALIVE_S = 30.0, 20.0
NEAR_S = 0.03

log = logging.getLogger(__name__)


class Sockets:
    """Sockets to shut down together. Merely closing one would not wake the thread that reads it."""

    def __init__(self) -> None:
        self.is_cut = threading.Event()
        self._parts: WeakSet[Sockets] = WeakSet()
        self._open: WeakSet[socket.socket] = WeakSet()
        self._lock = threading.Lock()

    def add(self, opened: socket.socket) -> None:
        with self._lock:
            self._open.add(opened)
        if self.is_cut.is_set():
            self.cut()

    def part(self) -> "Sockets":
        """Sockets that can be cut by themselves, and are cut with these too."""
        part = Sockets()
        with self._lock:
            self._parts.add(part)
        if self.is_cut.is_set():
            part.cut()
        return part

    def cut(self) -> None:
        self.is_cut.set()
        with self._lock:
            for part in self._parts:
                part.cut()
            for each in self._open:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)


class Transport:
    def __init__(self, connection: Connection, connect_timeout_s: float) -> None:
        self._timeouts = {"connect": connect_timeout_s, "write": SEND_TIMEOUT_S}
        self._connection, self._headers = connection, connection.headers()
        self._address = connection.shown_address
        self._proxy = connection.proxy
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
            yield line.handle_request(self._request("GET", url, None, silence_s, own))

    def close(self) -> None:
        self.sockets.cut()
        self.close_idle()

    def close_idle(self) -> None:
        """They count towards Nomad's limit like any other."""
        with self._idle.mutex:
            for line in filter(None, self._idle.queue):
                line.close()  # it connects again when it is next used

    def _new_line(self) -> httpx.HTTPTransport:
        proxy = None
        if self._proxy:
            proxy = httpx.Proxy(origin_of(self._proxy), headers=self._connection.proxy_headers())
        return httpx.HTTPTransport(
            proxy=proxy,
            verify=self.tls_context or False,  # with no context the address is not https
            uds=self._connection.unix_socket or None,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_S),
        )

    def _request(
        self, method: str, url: str, body: bytes | None, patience_s: float | None, owner: Sockets
    ) -> httpx.Request:
        def note_socket(event: str, details: dict[str, Any]) -> None:
            is_new_socket = event.startswith(("connection.", "proxy."))
            if is_new_socket and (stream := details.get("return_value")):
                owner.add(stream.get_extra_info("socket"))

        timeout = self._timeouts | {"read": patience_s}
        extensions: dict[str, Any] = {"timeout": timeout, "trace": note_socket}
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
            if self._proxy and _is_fault_of_proxy(error):
                raise failures.of_proxy(str(error), origin_of(self._proxy), self._address) from None
            raise failures.of_transport(error, self._address, sent) from None


def _is_fault_of_proxy(error: Exception) -> bool:
    """With a proxy we connect to nothing else, but the TLS inside its tunnel is the server's."""
    is_tls = any(isinstance(cause, ssl.SSLError) for cause in failures.causes(error))
    is_early = isinstance(error, httpx.ProxyError | httpx.ConnectError | httpx.ConnectTimeout)
    return is_early and not is_tls


class ByteStream:
    """Connects when it is iterated. `close`, from any thread, ends the iteration at once."""

    def __init__(
        self, name: str, sockets: Sockets, connect: Callable[[ExitStack], Response]
    ) -> None:
        """`connect` gives a good response, and leaves what has to be closed on the stack."""
        self._name, self._sockets, self._connect = name, sockets, connect

    def __iter__(self) -> Iterator[bytes]:
        began, ending = time.monotonic(), "closed"
        try:
            with ExitStack() as stack:
                response = self._connect(stack)
                log.debug("stream %s: opened", self._name)
                yield from response.iter_bytes()
        except NomadtuiError as error:
            if not self._sockets.is_cut.is_set():
                ending = f"failed ({type(error).__name__})"
                raise
        finally:
            log.debug("stream %s: %s after %.1f s", self._name, ending, time.monotonic() - began)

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
