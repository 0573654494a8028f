"""The real program on a pseudo-terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

NOMADTUI = "from console.cli.main import main; main()"
# Makes the terminal the process's own, so that closing it is a hang-up.
TAKE_TERMINAL = "import fcntl, termios; fcntl.ioctl(2, termios.TIOCSCTTY, 0)\n"


class Terminal:
    def __init__(self, *arguments, program=NOMADTUI, stdin=None, size=(80, 24), **environment):
        self.output = b""
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.process = subprocess.Popen(
            [sys.executable, "-c", TAKE_TERMINAL + program, *map(str, arguments)],
            stdin=stdin or theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm-256color", "PYTHONUTF8": "1"} | environment,
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self._ours is not None:
            os.close(self._ours)
            self._ours = None

    @property
    def is_raw(self):
        return not termios.tcgetattr(self._ours)[3] & termios.ICANON

    def send(self, keys):
        os.write(self._ours, keys.encode())

    def read(self, seconds):
        """What comes next, or nothing if it stays silent for that long or has ended."""
        data = b""
        if select.select([self._ours], [], [], seconds)[0]:
            with suppress(OSError):
                data = os.read(self._ours, 1 << 16)
        self.output += data
        return data

    def expect(self, *texts, seconds=60):
        """Until all of these have been written since the last call."""
        start, deadline = len(self.output), time.monotonic() + seconds
        while not all(text.encode() in self.output[start:] for text in texts):
            running = self.process.poll() is None and time.monotonic() < deadline
            assert self.read(0.5) or running, f"waited for {texts}: {self.output[-600:]!r}"

    def exit_code(self, seconds=60):
        deadline = time.monotonic() + seconds
        while self._ours is not None and (self.read(0.05) or self.process.poll() is None):
            assert time.monotonic() < deadline, f"it is still running: {self.output[-600:]!r}"
        return self.process.wait(seconds)
