"""The workstation's own clipboard. Some terminals, such as macOS's, take no text to copy."""

import os
from contextlib import suppress


def is_over_ssh() -> bool:
    """Then this machine's clipboard is not the one that the operator pastes from."""
    return bool(os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"))


def copy_to_system(text: str) -> None:
    """This blocks. Where there is no such clipboard, the terminal's has to do."""
    import pyperclip  # seldom needed

    with suppress(pyperclip.PyperclipException, OSError):
        pyperclip.copy(text)
