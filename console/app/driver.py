"""Textual's driver for Unix, mended for a terminal that goes away and for a stray SIGCONT."""

import sys
from contextlib import suppress
from typing import Any

from textual.drivers.linux_driver import LinuxDriver


class _Screen:
    """Textual's writer dies at its first error, and the app then blocks on its full queue."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.__stderr__.write(text)  # type: ignore[union-attr]

    def flush(self) -> None:
        with suppress(OSError):
            sys.__stderr__.flush()  # type: ignore[union-attr]


class TerminalDriver(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._file = _Screen()  # type: ignore[assignment]

    def resume_application_mode(self) -> None:
        """Starting it twice would take the raw terminal's settings for those to restore."""
        if not (self._key_thread and self._key_thread.is_alive()):
            super().resume_application_mode()

    def run_input_thread(self) -> None:
        with suppress(OSError):  # the terminal has closed, which the app notices by itself
            super().run_input_thread()
