"""Opening the job's file in the operator's own editor."""

from __future__ import annotations

import os
import shlex
import subprocess

from console.screens.protocol import Console
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import NomadtuiError

DEFAULT_EDITOR = "notepad" if os.name == "nt" else "vi"


def edit_outside(app: Console, run: RunJob) -> None:
    """The form's edits stay, unless the file comes back with another value for them."""
    if not (run.source and app.sources.on_disk(run)):
        app.tell("This job has no file to open.", "warning")
        return
    if app.sources.typed(run):
        app.tell("The file lacks what you typed in the source pane. Write or undo that first.")
        return
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or DEFAULT_EDITOR
    path = os.path.abspath(run.source.path)  # which no editor takes for an option
    try:
        command = [*(shlex.split(editor) or [DEFAULT_EDITOR]), path]
        status = app.lend_terminal(lambda: subprocess.call(command))
    except (OSError, ValueError, NomadtuiError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        app.tell(f'Cannot run the editor "{editor}": {cause}. Set $EDITOR.', "error")
        return
    if status:
        app.tell(f"{command[0]} ended with status {status}", "warning")
    app.sources.look_at_disk()
