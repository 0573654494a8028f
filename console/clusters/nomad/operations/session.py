"""A command in a task, over Nomad's exec websocket."""

import json
import logging
import socket
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import SplitResult, urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import connect

from console.clusters.nomad import failures
from console.clusters.nomad.api import CONNECT_TIMEOUT_S, Api, segment
from console.clusters.nomad.connection import Connection, origin_of
from console.clusters.nomad.transport import Response
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError

KEEPALIVE_S = 10
NEEDS = "alloc-exec (and alloc-node-exec, for a driver with no isolation)"

log = logging.getLogger(__name__)


class ExecSession:
    def __init__(self, api: Api, allocation: Allocation, task: str, command: Sequence[str]) -> None:
        self.exit_code: int | None = None
        self._api, self._open, self._closed = api, ExitStack(), False
        self._path = f"/v1/client/allocation/{segment(allocation.id)}/exec"
        url = api.url(
            self._path,
            namespace=allocation.job.namespace,
            task=task,
            tty=True,
            command=json.dumps(list(command)),
        )
        api.retrying(lambda: self._connect(url), (failures.TurnedAway,))
        log.debug("stream %s: opened", self._path)

    def _connect(self, url: str) -> None:
        api = self._api
        try:
            with ExitStack() as opened:
                websocket = connect(
                    "ws" + url.removeprefix("http"),
                    # Given a socket, it picks no proxy and follows no redirect with our token.
                    sock=opened.enter_context(_dial(api.connection, urlsplit(url))),
                    ssl=api.tls_context,
                    additional_headers=api.connection.headers(),
                    user_agent_header=None,
                    ping_interval=None,
                    close_timeout=1,
                )
                self._socket = opened.enter_context(websocket)
                self._open = opened.pop_all()
        except (OSError, ValueError, HTTPException, WebSocketException) as error:
            if isinstance(error, InvalidStatus):
                api.check(_as_response(error), self._path, NEEDS)
            raise NomadtuiError(f"{api.address} would not open a websocket: {error}") from None

    def output(self) -> Iterator[bytes]:
        while self.exit_code is None:
            try:
                frame = json.loads(self._socket.recv(KEEPALIVE_S))
            except TimeoutError:
                self._send({})
                continue
            except ConnectionClosed as closed:
                if self._closed:
                    return
                raise self._failure(closed.rcvd.reason if closed.rcvd else "") from None
            except ValueError:
                raise self._failure("what came was not from Nomad") from None
            for name in ("stdout", "stderr"):
                if data := (frame.get(name) or {}).get("data"):
                    yield b64decode(data)
            if frame.get("exited"):
                self.exit_code = (frame.get("result") or {}).get("exit_code", 0)

    def write(self, data: bytes) -> None:
        self._send({"stdin": {"data": b64encode(data).decode()}})

    def resize(self, columns: int, rows: int) -> None:
        self._send({"tty_size": {"width": columns, "height": rows}})

    def close(self) -> None:
        self._closed = True
        log.debug("stream %s: closed", self._path)
        self._open.close()

    def _send(self, frame: object) -> None:
        with suppress(ConnectionClosed):  # `output` reports it
            self._socket.send(json.dumps(frame))

    def _failure(self, reason: str) -> NomadtuiError:
        if reason.endswith("Permission denied"):
            return failures.denied(self._api.address, NEEDS, bool(self._api.connection.token))
        return NomadtuiError(f"the session ended: {reason or 'the connection was lost'}")


def _dial(connection: Connection, url: SplitResult) -> socket.socket:
    if path := connection.unix_socket:
        with ExitStack() as on_failure:
            line = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            line.connect(path)
            on_failure.pop_all()
        return line
    server = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    if proxy := connection.proxy:
        line = _tunnel(connection, proxy, *server)
    else:
        line = socket.create_connection(server, CONNECT_TIMEOUT_S)
    line.settimeout(None)
    return line


def _tunnel(connection: Connection, proxy: SplitResult, host: str, port: int) -> socket.socket:
    if proxy.scheme != "http":
        raise NomadtuiError("exec can go through a proxy only if its address begins with http://")
    tunnel = HTTPConnection(proxy.hostname or "", proxy.port or 80, CONNECT_TIMEOUT_S)
    tunnel.set_tunnel(host, port, connection.proxy_headers())
    try:
        tunnel.connect()
    except OSError as error:
        raise failures.of_proxy(str(error), origin_of(proxy), connection.shown_address) from None
    line: socket.socket = tunnel.sock
    return line


def _as_response(refusal: InvalidStatus) -> Response:
    answer = refusal.response
    headers = {name.lower(): value for name, value in answer.headers.raw_items()}
    return Response(answer.status_code, headers, [bytes(answer.body)])
