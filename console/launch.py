"""Starting the console on a terminal, and what becomes of a failure or a hang-up."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from msgspec import Struct

from console import interpreter
from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import NomadtuiError

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice


class Launch(Struct, frozen=True):
    """What the command line asks for."""

    choice: ClusterChoice
    sources: tuple[JobSource, ...] = ()
    job_ids: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # --set
    plan_file: str | None = None
    ascii: bool = False
    theme: str = ""


def run_console(launch: Launch) -> int:
    """A failure is raised once the terminal is restored, for the command line to put in words."""
    interpreter.console_starts()
    cluster = launch.choice.open()
    _need_terminal()

    from console.app import ConsoleApp

    app = ConsoleApp(cluster, launch)
    code = app.run()
    if app.failure:
        raise app.failure
    return code or 0


def _need_terminal() -> None:
    refusal = NomadtuiError("the console needs a terminal; in a script, use `nomadtui plan`")
    if not sys.stderr.isatty():  # where Textual draws
        raise refusal
    if not os.isatty(0):  # a job came through standard input
        try:
            os.dup2(os.open(os.ttyname(2), os.O_RDWR), 0)
        except (OSError, AttributeError):
            raise refusal from None
