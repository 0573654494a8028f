"""Connections to one address, which can all be cut at once.

httpcore has no client around it, so nothing follows a redirect, and it is quick to import.
"""

import gzip
import logging
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from queue import LifoQueue
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from weakref import WeakSet

import httpcore

from console.clusters.nomad import failures
from console.clusters.nomad.connection import Connection, origin_of
from embedded_agent.model.errors import NomadtuiError

CONNECTIONS = 16  # and one for each stream. Nomad allows a host 100, and others need some too
SEND_TIMEOUT_S, KEEP_ALIVE_S = 30.0, 20.0
NEAR_S = 0.03

log = logging.getLogger(__name__)

_BEFORE_SENDING = httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError
_BROKEN = httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError
_BAD_GZIP = OSError, EOFError, zlib.error


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # by their names in lower case
    chunks: Iterable[bytes]  # those of a stream can be read once

    @property
    def content(self) -> bytes:
        return b"".join(self.chunks)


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
        self._connection, self._address = connection, connection.shown_address
        self._headers = {"Host": urlsplit(connection.base_url).netloc, **connection.headers()}
        self._proxy = connection.proxy
        self.tls_context = connection.tls_context()
        self.sockets = Sockets()
        # Whether an answer has come so quickly that work, not the network, is what takes time.
        # The address would not tell: many reach their cluster through a tunnel on loopback.
        self.is_near = False
        # Each holds one connection. One pool of many would inspect them all on every request.
        self._idle: LifoQueue[httpcore.ConnectionPool] = LifoQueue()
        for _ in range(CONNECTIONS):
            self._idle.put(self._new_line())

    def exchange(self, method: str, url: str, body: bytes | None, patience_s: float) -> Response:
        line, began = self._idle.get(), time.monotonic()
        headers = self._headers if self.is_near else self._headers | {"Accept-Encoding": "gzip"}
        extensions = self._extensions(patience_s, self.sockets)
        try:
            with self._explained():
                answer = line.request(
                    method, url, headers=[*headers.items()], content=body, extensions=extensions
                )
                self.is_near |= time.monotonic() - began < NEAR_S
                content, received = answer.content, _by_name(answer.headers)
                if received.get("content-encoding") == "gzip":
                    content = gzip.decompress(content)
        finally:
            self._idle.put(line)
            if self.sockets.is_cut.is_set():
                line.close()
        return Response(answer.status, received, [content])

    @contextmanager
    def opened(self, url: str, silence_s: float | None, own: Sockets) -> Iterator[Response]:
        """On a new connection, as only that shows its socket before the server has answered."""
        headers, extensions = [*self._headers.items()], self._extensions(silence_s, own)
        with (
            self._new_line() as line,
            self._explained(),
            line.stream("GET", url, headers=headers, extensions=extensions) as answer,
        ):
            yield Response(answer.status, _by_name(answer.headers), answer.iter_stream())

    def close(self) -> None:
        self.sockets.cut()
        self.close_idle()

    def close_idle(self) -> None:
        """They count towards Nomad's limit like any other."""
        with self._idle.mutex:
            for line in self._idle.queue:
                line.close()  # it connects again when it is next used

    def _new_line(self) -> httpcore.ConnectionPool:
        proxy = None
        if self._proxy:
            headers = [*self._connection.proxy_headers().items()]
            proxy = httpcore.Proxy(origin_of(self._proxy), headers=headers)
        return httpcore.ConnectionPool(
            self.tls_context,
            proxy,
            keepalive_expiry=KEEP_ALIVE_S,
            uds=self._connection.unix_socket or None,
        )

    def _extensions(self, patience_s: float | None, owner: Sockets) -> dict[str, Any]:
        def note_socket(event: str, details: dict[str, Any]) -> None:
            is_new_socket = event.startswith(("connection.", "proxy."))
            if is_new_socket and (stream := details.get("return_value")):
                owner.add(stream.get_extra_info("socket"))

        return {"timeout": self._timeouts | {"read": patience_s}, "trace": note_socket}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self.sockets.is_cut.is_set():
            raise failures.Unreachable(f"the connection to {self._address} has been closed")
        try:
            yield
        except UnicodeError as error:
            raise NomadtuiError(f"cannot make a request to {self._address}: {error}") from None
        except _BEFORE_SENDING as error:
            # With a proxy we connect to nothing else, but the TLS in its tunnel is the server's.
            is_tls = any(isinstance(cause, ssl.SSLError) for cause in failures.causes(error))
            if self._proxy and not is_tls:
                raise failures.of_proxy(str(error), origin_of(self._proxy), self._address) from None
            raise failures.of_transport(error, self._address, sent=False) from None
        except _BROKEN + _BAD_GZIP as error:
            raise failures.of_transport(error, self._address, sent=True) from None


def _by_name(headers: list[tuple[bytes, bytes]]) -> dict[str, str]:
    return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers}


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
                yield from response.chunks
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
