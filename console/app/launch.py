"""Starting the console on a terminal, and what becomes of a failure or a hang-up."""

from __future__ import annotations

import os
import sys

from msgspec import structs

from console import debug_log
from console.app.console_app import ConsoleApp
from console.app.options import Launch
from console.clusters.protocol import INTERRUPTED, Cluster
from console.reports.commit import receipt_words
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean

# How long a planning thread may keep the UI loop waiting. Python's own 5 ms are paid many times
# over for one key.
SWITCH_INTERVAL_S = 0.0005


def run_console(launch: Launch) -> int:
    """A failure is raised once the terminal is restored, for the command line to put in words."""
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    cluster = launch.choice.open()
    _need_terminal()
    debug_file = debug_log.move_to_file()
    app = ConsoleApp(cluster, structs.replace(launch, view=first_view(cluster, launch)))
    code = app.run()
    if debug_file:
        print(f"The debug log is in {clean(debug_file)}", file=sys.stderr)
    if commit := app.workspace.commit:  # it was still writing
        receipt = commit.interrupt()
        raise NomadtuiError(f"{INTERRUPTED}\n{receipt_words(receipt, commit.plan.state)}")
    if app.failure:
        raise app.failure
    return code or 0


def first_view(cluster: Cluster, launch: Launch) -> str:
    """The overview, unless there is a job to edit. On this host alone, its core map comes first."""
    names_jobs = launch.sources or launch.job_ids or launch.plan_file or launch.repository.paths
    return "" if names_jobs or cluster.identity.kind == "embedded" else "overview"


def _need_terminal() -> None:
    refusal = NomadtuiError("the console needs a terminal; in a script, use `nomadtui plan`")
    if not sys.stderr.isatty():  # where Textual draws
        raise refusal
    if not os.isatty(0):  # a job came through standard input
        try:
            os.dup2(os.open(os.ttyname(2), os.O_RDWR), 0)
        except (OSError, AttributeError):
            raise refusal from None
