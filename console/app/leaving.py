"""The ways out: on purpose, which asks about unsaved work, and by a hang-up, which keeps it."""

from __future__ import annotations

import asyncio
import os
import signal

from console.reports.changes import describe
from console.screens.protocol import Console
from console.session.drafting.recovery import Recovery
from console.shell.dialogs.base import Confirm
from embedded_agent.model.draft import RunJob
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted

HUNG_UP = 255
LOOK_AT_TERMINAL_S = 1


def leave(app: Console, recovery: Recovery) -> None:
    recovery.discard()
    app.exit()


def quit_or_ask(app: Console, recovery: Recovery) -> None:
    if app.runs.is_active:
        lines = ["Nodes that it is emptying stay ineligible until it is resumed or aborted."]
        title = "Quit, and leave the run unfinished?"
        app.confirm(title, lines, "Quit", lambda: _ask_about_changes(app, recovery))
    else:
        _ask_about_changes(app, recovery)


def _ask_about_changes(app: Console, recovery: Recovery) -> None:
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
            app.write_back(files[0], then=lambda: _ask_about_changes(app, recovery))
        else:
            leave(app, recovery)

    if files:
        question = Confirm("Write your edits before you quit?", lines, "Write", no="Quit without")
        app.answer(question, answered)
    else:
        app.confirm("Quit, and drop these changes?", lines, "Quit", lambda: leave(app, recovery))


def watch_for_hang_up(app: Console) -> None:
    """Ends the app, which keeps its draft, on a signal or when its terminal has closed."""

    def hung_up() -> None:
        app.workspace.interrupt_commit()
        app.exit(HUNG_UP)

    def look_at_terminal() -> None:
        if not (os.isatty(0) and os.isatty(2)):  # SIGHUP does not always arrive
            hung_up()

    if os.name == "posix" and not app.is_headless:
        app.set_interval(LOOK_AT_TERMINAL_S, look_at_terminal)
        loop = asyncio.get_running_loop()
        for number in (signal.SIGHUP, signal.SIGTERM):
            loop.add_signal_handler(number, hung_up)
        # Not the loop's own handler, which could not be set aside while an editor has the terminal.
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(hung_up))
