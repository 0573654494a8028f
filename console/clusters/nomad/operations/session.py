"""A command in a task, over Nomad's exec websocket."""

import json
import socket
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import connect

from console.clusters.nomad import failures
from console.clusters.nomad.api import CONNECT_TIMEOUT_S, Api, segment
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError

KEEPALIVE_S = 10
NEEDS = "alloc-exec (and alloc-node-exec, for a driver with no isolation)"


class ExecSession:
    def __init__(self, api: Api, allocation: Allocation, task: str, command: Sequence[str]) -> None:
        self.exit_code: int | None = None
        self._api, self._open, self._closed = api, ExitStack(), False
        url = api.url(
            f"/v1/client/allocation/{segment(allocation.id)}/exec",
            namespace=allocation.job.namespace,
            task=task,
            tty=True,
            command=json.dumps(list(command)),
        )
        server_name = api.connection.tls_server_name or urlsplit(url).hostname
        try:
            self._socket = self._open.enter_context(
                connect(
                    "ws" + url.removeprefix("http"),
                    # Given a socket, it uses no proxy and follows no redirect with our token.
                    sock=self._dial(url),
                    ssl=api.tls_context,
                    server_hostname=server_name if api.tls_context else None,
                    additional_headers=api.connection.headers(),
                    ping_interval=None,
                    close_timeout=1,
                )
            )
        except (OSError, ValueError, WebSocketException) as error:
            self._open.close()
            raise NomadtuiError(f"{api.address} would not open a websocket: {error}") from None

    def _dial(self, url: str) -> socket.socket:
        if path := self._api.connection.unix_socket:
            line = self._open.enter_context(socket.socket(socket.AF_UNIX))
            line.connect(path)
            return line
        where = urlsplit(url)
        address = where.hostname, where.port or (443 if where.scheme == "https" else 80)
        line = self._open.enter_context(socket.create_connection(address, CONNECT_TIMEOUT_S))
        line.settimeout(None)
        return line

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
        self._open.close()

    def _send(self, frame: object) -> None:
        with suppress(ConnectionClosed):  # `output` reports it
            self._socket.send(json.dumps(frame))

    def _failure(self, reason: str) -> NomadtuiError:
        if reason.endswith("Permission denied"):
            return failures.denied(self._api.address, NEEDS, bool(self._api.connection.token))
        return NomadtuiError(f"the session ended: {reason or 'the connection was lost'}")
