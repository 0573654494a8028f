"""The ways out: on purpose, which asks about unsaved work, and by a hang-up, which keeps it."""

from __future__ import annotations

import asyncio
import os
import signal

from console.reports.changes import describe
from console.screens.plan.writing import write_back
from console.screens.protocol import Console
from console.session.drafting.recovery import Recovery
from console.shell.dialogs.base import Confirm
from embedded_agent.model.draft import RunJob
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted

HUNG_UP = 255


def leave(app: Console, recovery: Recovery) -> None:
    recovery.discard()
    app.exit()


def quit_or_ask(app: Console, recovery: Recovery) -> None:
    if not (unsaved := app.sources.unsaved()):
        leave(app, recovery)
        return

    files = [each for each in unsaved if isinstance(each, RunJob) and app.sources.on_disk(each)]
    lines: list[Line] = [
        [
            Span(f"{UNICODE.marked} ", "edited"),
            describe(change, app.workspace.state),
            muted("  not in its file" if change in files else "  not committed"),
        ]
        for change in unsaved
    ]

    def answered(write: bool) -> None:
        if write:
            write_back(app, files[0], then=lambda: quit_or_ask(app, recovery))
        else:
            leave(app, recovery)

    if files:
        question = Confirm("Write your edits before you quit?", lines, "Write", no="Quit without")
        app.answer(question, answered)
    else:
        app.confirm("Quit, and drop these changes?", lines, "Quit", lambda: leave(app, recovery))


def watch_for_hang_up(app: Console, recovery: Recovery) -> None:
    def hung_up() -> None:
        recovery.close()
        if not os.isatty(2):  # it has gone, so there is nothing to restore, and trying may block
            os._exit(HUNG_UP)
        app.exit(HUNG_UP)

    if os.name == "posix" and not app.is_headless:
        for number in (signal.SIGHUP, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, hung_up)
