"""Joining the operator's terminal to a command in a task."""

import os
import select
import threading
from contextlib import suppress
from importlib.util import find_spec

from console.clusters.operations import Session
from console.shell.services import Services
from embedded_agent.model.errors import NomadtuiError

LOOK_S = 0.05  # how often the size, and the session's end, are looked at
HANG_UP = b"\r~."  # as in ssh, for a session that no longer answers
# Undoes what a program that was cut off may have left set: the alternate screen, margins, the
# line-drawing set, colours, the hidden cursor, application keys, mouse reports, bracketed paste.
RESET = (
    b"\x1b[?1047l\x1b7\x1b[r\x1b8\x1b(B\x1b[0m\x1b[?25h\x1b[?7h\x1b[?1l\x1b>"
    b"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\r\n"
)


def require_raw_terminal() -> None:
    if find_spec("termios") is None:
        raise NomadtuiError("a shell in a task needs a Unix terminal; use `nomad alloc exec` here")


def hand_over(app: Services, session: Session, where: str) -> None:
    banner = f"Connected to {where}.\r\nIf it hangs, press Enter and type ~. to leave."
    try:
        code = app.lend_terminal(lambda: attach(session, banner))
    except NomadtuiError as error:
        session.close()
        app.tell_error(error)
    else:
        ending = "was hung up" if code is None else f"ended with exit code {code}"
        app.tell(f"The command in {where} {ending}.", "warning" if code else "information")


def attach(session: Session, banner: str, keyboard: int = 0, screen: int = 2) -> int | None:
    """The command's exit code, or None if the operator hung up. The terminal is left as found."""
    import termios  # Windows has neither
    import tty

    failures: list[NomadtuiError] = []

    def show_output() -> None:
        try:
            for data in session.output():
                _write(screen, data)
        except NomadtuiError as error:
            failures.append(error)
        except OSError:  # the terminal is gone
            session.close()

    output = threading.Thread(target=show_output, daemon=True)
    settings = termios.tcgetattr(keyboard)
    try:
        tty.setraw(keyboard, termios.TCSANOW)
        _write(screen, f"{banner}\r\n".encode())
        output.start()
        with suppress(OSError):  # the terminal has hung up
            _pass_keys(session, output, keyboard, screen)
    finally:
        session.close()
        if output.is_alive():
            output.join()
        with suppress(OSError, termios.error):
            _write(screen, RESET)
            termios.tcsetattr(keyboard, termios.TCSANOW, settings)
    if failures:
        raise failures[0]
    return session.exit_code


def _pass_keys(session: Session, output: threading.Thread, keyboard: int, screen: int) -> None:
    size, recent = None, b"\r"
    while output.is_alive():
        if (now := os.get_terminal_size(screen)) != size:
            size = now
            session.resize(size.columns, size.lines)
        if select.select([keyboard], [], [], LOOK_S)[0]:
            keys = os.read(keyboard, 4096)
            recent = (recent + keys)[-len(HANG_UP) :]
            if not keys or recent == HANG_UP:
                return
            session.write(keys)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
