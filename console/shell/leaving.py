"""The ways out: on purpose, which asks about unsaved work, and by a hang-up, which keeps it."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
from typing import TYPE_CHECKING

from widgets.lines import Line, Span, muted

if TYPE_CHECKING:
    from console.app import ConsoleApp

HUNG_UP = 255
GRACE_S = 2  # Textual can wait for ever on a terminal that has gone


def quit_or_ask(app: ConsoleApp) -> None:
    from console.reports.changes import describe
    from console.screens.dialogs.base import Confirm
    from console.screens.plan.writing import write_back

    def leave() -> None:
        app.recovery.discard()
        app.exit()

    unsaved = app.sources.unsaved()
    if not unsaved:
        leave()
        return
    files = [run for run in app.workspace.draft.jobs if run in unsaved and app.sources.on_disk(run)]
    lines: list[Line] = [
        [
            Span("• ", "edited"),
            describe(change, app.workspace.state),
            muted(
                f"  not written to {run.source.path}" if run and run.source else "  not committed"
            ),
        ]
        for change in unsaved
        for run in [next((run for run in files if run is change), None)]
    ]
    if not files:
        app.confirm("Quit, and drop these changes?", lines, "Quit", leave)
        return

    def answered(write: bool) -> None:
        if write:
            write_back(app, files[0], then=lambda: quit_or_ask(app))
        else:
            leave()

    question = Confirm("Write your edits before you quit?", lines, "Write", no="Quit without")
    app.answer(question, answered)


def watch_for_hang_up(app: ConsoleApp) -> None:
    def hung_up() -> None:
        app.recovery.close()
        last_resort = threading.Timer(GRACE_S, os._exit, [HUNG_UP])
        last_resort.daemon = True
        last_resort.start()
        app.exit(HUNG_UP)

    if os.name == "posix" and not app.is_headless:
        for number in (signal.SIGHUP, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, hung_up)
