"""The operator's command on one node. It outlives nomadtui, so a resumed run can learn its fate."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

from console.committing.runs import journal
from console.processes import Process
from embedded_agent.files import write_atomically
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Node

SHELL = "/bin/sh"
# Writes its process ID to the file $1, runs the text $2, and adds the exit code to the file.
_WRAPPER = 'echo $$ > "$1"; (nomadtui_exec=$2; set --; eval "$nomadtui_exec"); echo $? >> "$1"'
GRACE_S = 5  # between SIGTERM and SIGKILL
LONGEST_READ = 1 << 16


def environment(node: Node) -> dict[str, str]:
    """The operator's own, so a token from a flag or a context is not in it."""
    facts = {
        "NOMADTUI_NODE": node.name,
        "NOMADTUI_NODE_ID": node.id,
        "NOMADTUI_NODE_ADDRESS": node.address,
    }
    return {**os.environ, **{name: text.replace("\0", "") for name, text in facts.items()}}


class Command:
    def __init__(self, run_id: str, number: int) -> None:
        """`number` is the node's place in the run."""
        self._fate = journal.scratch(run_id) / f"{number}.fate"
        self._output = journal.scratch(run_id) / f"{number}.out"
        self._child: subprocess.Popen[bytes] | None = None
        self._shown = 0
        self.watched_since = time.monotonic()

    def forget(self) -> None:
        """Drop what an earlier attempt left."""
        self._fate.unlink(missing_ok=True)

    def start(self, text: str, node: Node) -> None:
        """In a session of its own: Ctrl+C must not cut a patch short."""
        write_atomically(self._fate, b"")
        try:
            with self._output.open("wb") as output:
                self._child = subprocess.Popen(
                    [SHELL, "-c", _WRAPPER, "nomadtui", self._fate, text],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env=environment(node),
                    start_new_session=True,
                )
        except OSError as error:
            raise NomadtuiError(f"cannot run --exec for {node.name}: {error.strerror}") from None

    @property
    def has_begun(self) -> bool:
        return self._fate.exists()

    @property
    def exit_code(self) -> int | None:
        """None unless it has run to its end."""
        return next(iter(self._numbers()[1:]), None)

    @property
    def is_running(self) -> bool:
        if self._child:
            return self._child.poll() is None
        match self._numbers():
            case [pid]:
                return Process(socket.gethostname(), pid, self._fate.stat().st_mtime).is_running()
        return False

    def new_lines(self, to_the_end: bool) -> list[str]:
        """What it has printed since the last call. Of a flood, only the latest."""
        with suppress(OSError), self._output.open("rb") as output:
            start = output.seek(max(self._shown, output.seek(0, os.SEEK_END) - LONGEST_READ))
            data = output.read(LONGEST_READ)
            if not to_the_end:
                data = data[: data.rfind(b"\n") + 1]
            self._shown = start + len(data)
            return data.decode(errors="replace").splitlines()
        return []

    def end(self) -> None:
        """With all that it has started."""
        if not self.is_running:
            return
        group = self._child.pid if self._child else self._numbers()[0]
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGTERM)
            give_up = time.monotonic() + GRACE_S
            while time.monotonic() < give_up:
                if self._child:
                    self._child.poll()  # or it would stay in the group as a zombie
                os.killpg(group, 0)  # raises once the group is empty
                time.sleep(0.05)
            os.killpg(group, signal.SIGKILL)

    def _numbers(self) -> list[int]:
        try:
            return [int(each) for each in self._fate.read_text().split()]
        except (OSError, ValueError):
            return []
