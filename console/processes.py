"""Whether the nomadtui that wrote a file is still running."""

import os
import socket
import time

from msgspec import Struct

CLOCK_SLACK_S = 1  # the kernel gives a process's start no more exactly than this


class Process(Struct, frozen=True):
    host: str
    pid: int
    seen_at: float  # a time at which it was running

    @classmethod
    def this_one(cls) -> "Process":
        return cls(socket.gethostname(), os.getpid(), time.time())

    def is_running(self) -> bool:
        """One on another host, which shares this home, cannot be seen and counts as ended."""
        import psutil  # slow to import, and seldom needed

        if self.host != socket.gethostname():
            return False
        try:
            process = psutil.Process(self.pid)
            is_the_same = process.create_time() <= self.seen_at + CLOCK_SLACK_S  # IDs are reused
            return bool(is_the_same and process.status() != psutil.STATUS_ZOMBIE)
        except (psutil.Error, OSError, ValueError, OverflowError):
            return False
