"""The log that `--debug` turns on.

What is logged are names, paths, statuses and times. Bodies, headers, queries and the text of
errors never are, since any of them may hold a secret.
"""

import logging
import os
from typing import TextIO

from console import paths
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean

_ROOT = logging.getLogger("console")  # not the libraries': they log whole requests


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record)} {record.module}: {clean(record.getMessage())}"


def write_to(stream: TextIO) -> None:
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_Formatter())
    _ROOT.handlers = [handler]
    _ROOT.setLevel(logging.DEBUG)


def move_to_file() -> str:
    """For the console, which draws on standard error. Returns the file, if the log is on."""
    if not _ROOT.handlers:
        return ""
    path = paths.state_dir() / "debug.log"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError as error:
        raise NomadtuiError(f"cannot write the debug log {path}: {error.strerror}") from None
    write_to(os.fdopen(descriptor, "a", encoding="utf-8"))
    return str(path)
