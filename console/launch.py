"""Starting the console on a terminal, and what becomes of a failure or a hang-up."""

from __future__ import annotations

import gc
import os
import sys
from typing import TYPE_CHECKING

from msgspec import Struct

from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import NomadtuiError

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice

# How long planning may keep the interpreter from painting. Python's own 5 ms are paid many times
# over for one key.
SWITCH_INTERVAL_S = 0.0005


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
    tune_interpreter()
    cluster = launch.choice.open()
    _need_terminal()

    from console.app import ConsoleApp

    app = ConsoleApp(cluster, launch)
    code = app.run()
    if app.failure:
        raise app.failure
    return code or 0


def tune_interpreter() -> None:
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    gc.disable()  # until `finish_tuning`: nearly all that is made before then stays alive


def finish_tuning() -> None:
    """Once the cluster is loaded. No later collection has to walk it, or the modules."""
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(2_000, 10, 5)  # many short pauses, as a long one would be felt
        gc.enable()


def _need_terminal() -> None:
    refusal = NomadtuiError("the console needs a terminal; in a script, use `nomadtui plan`")
    if not sys.stderr.isatty():  # where Textual draws
        raise refusal
    if not os.isatty(0):  # a job came through standard input
        try:
            os.dup2(os.open(os.ttyname(2), os.O_RDWR), 0)
        except (OSError, AttributeError):
            raise refusal from None
