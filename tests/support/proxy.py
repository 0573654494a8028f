"""An HTTP proxy on loopback that records what passes through it, and fails on demand.

It serves as a gateway, and as a forward proxy. Whatever host is named, all goes to its upstream.
"""

import http.client
import select
import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

PAGE = b"<html><body><h1>Something went wrong</h1></body></html>"
ANSWERS = {
    "429": (429, b"Your IP is issuing too many concurrent connections"),
    "gateway 429": (429, b"slow down", {"Retry-After": 0}),
    "500": (500, b"No cluster leader"),
    "401": (401, b"who are you?"),
    "error page": (502, PAGE),
    "login page": (200, PAGE),
}
# A gateway's own answers to a request that the server has carried out.
AFTER_PASSING_ON = {
    "408 after": (408, b"upstream request timeout"),
    "429 after": (429, b"slow down", {"Retry-After": 0}),
    "504 after": (504, PAGE),
}
# With "reset" and "silence" the server hears nothing. With "lost" and "cut" it has acted.
FAULTS = ("delay", "reset", "lost", "cut", "silence", "429", "500", "error page", "login page")


class Request(NamedTuple):
    method: str
    path: str
    query: dict[str, list[str]]
    headers: dict[str, str]
    body: bytes = b""

    @property
    def is_write(self):
        return self.method != "GET" and not self.path.endswith(("/plan", "/parse", "/validate/job"))

    @property
    def is_stream(self):
        return self.path == "/v1/event/stream"


class Proxy:
    """`fault(request)` gives one of FAULTS, a `(status, body, headers)` to answer with, or None."""

    def __init__(self, upstream, unix_socket=None, latency_s=0.0):
        self.latency_s = latency_s  # of each request
        self.upstream = urlsplit(upstream).netloc
        self.fault = lambda request: None
        self.received, self.forwarded = [], []
        self.mute_streams = False  # those that are open stay so, and carry nothing
        self.sockets, self.most_connections = set(), 0
        self.closing = threading.Event()
        if unix_socket:
            self._server = _UnixServer(str(unix_socket), _Handler)
            self.address = f"unix://{unix_socket}"
        else:
            self._server = _TcpServer(("127.0.0.1", 0), _Handler)
            self.address = f"http://127.0.0.1:{self._server.server_address[1]}"
        self._server.proxy = self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self.drop_connections()

    def fail_once(self, fault, when):
        """The next request for which `when` holds."""
        left = [fault]
        self.fault = lambda request: left.pop() if left and when(request) else None

    def drop_connections(self):
        for each in list(self.sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    @property
    def writes(self):
        """Those that reached the server."""
        return [each for each in self.forwarded if each.is_write]


class RateLimit:
    """A `fault` that admits so many requests in each second, as a gateway's fixed window does."""

    def __init__(self, per_second, retry_after=1):
        self._per_second, self._lock = per_second, threading.Lock()
        self._headers = {} if retry_after is None else {"Retry-After": retry_after}
        self._second = self._admitted = self.refused = 0

    def __call__(self, request):
        with self._lock:
            if self._second != (second := int(time.monotonic())):
                self._second, self._admitted = second, 0
            if self._admitted < self._per_second:
                self._admitted += 1
                return None
            self.refused += 1
        return 429, b"slow down", self._headers


class _Quiet(socketserver.ThreadingMixIn):
    daemon_threads, request_queue_size = True, 128

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class _TcpServer(_Quiet, socketserver.TCPServer):
    pass


class _UnixServer(_Quiet, socketserver.UnixStreamServer):
    pass


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one packet for a small answer, or each would wait for a delayed ACK

    def handle(self):
        if self.connection.family == socket.AF_INET:
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.proxy = proxy = self.server.proxy
        self.upstream = http.client.HTTPConnection(proxy.upstream)
        proxy.sockets.add(self.connection)
        proxy.most_connections = max(proxy.most_connections, len(proxy.sockets))
        try:
            super().handle()
        finally:
            proxy.sockets.discard(self.connection)
            self.upstream.close()

    def serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, parse_qs(url.query), dict(self.headers), body)
        self.proxy.received.append(request)
        time.sleep(self.proxy.latency_s)
        fault = self.proxy.fault(request)
        if isinstance(answer := ANSWERS.get(fault) if isinstance(fault, str) else fault, tuple):
            return self.answer(*answer)
        if fault == "silence":
            self.connection.recv(1)  # until one side hangs up
        if fault in ("reset", "silence"):
            return self.reset()
        if fault == "delay":
            time.sleep(0.2)
        self.proxy.forwarded.append(request)
        if self.command == "CONNECT" or "Upgrade" in self.headers:
            return self.splice()
        self.upstream.request(self.command, self.path, body or None, request.headers)
        response = self.upstream.getresponse()
        if fault == "lost":
            return self.reset()
        if fault in AFTER_PASSING_ON:
            response.read()
            return self.answer(*AFTER_PASSING_ON[fault])
        if request.is_stream and response.status == 200:
            return self.relay(response, fault)
        kept = {k: v for k, v in response.getheaders() if k.startswith(("X-", "Content-Enc"))}
        return self.answer(response.status, response.read(), kept, cut=fault == "cut")

    do_GET = do_POST = do_PUT = do_DELETE = do_CONNECT = serve

    def splice(self):
        """Bytes pass both ways as they are, for a tunnel or a websocket."""
        self.close_connection = True
        self.upstream.connect()
        client, server = self.connection, self.upstream.sock
        if self.command == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            head = [self.requestline, *(": ".join(each) for each in self.headers.items()), "", ""]
            server.sendall("\r\n".join(head).encode())
        while True:
            for source in select.select([client, server], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)

    def answer(self, status, body, headers=None, cut=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection = cut

    def relay(self, response, fault):
        self.send_response(200)
        self.end_headers()
        self.wfile.flush()
        self.close_connection = True
        while not self.proxy.closing.is_set() and (chunk := response.read1()):
            if not self.proxy.mute_streams:
                self.wfile.write(chunk[:-2] if fault == "cut" else chunk)
                self.wfile.flush()
            if fault == "cut":
                return

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def log_message(self, *_):
        pass
