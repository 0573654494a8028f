"""Asking for one line of text."""

import re

from textual import events
from textual.app import ComposeResult
from textual.widgets import Input

from console.shell.dialogs.base import Box
from embedded_agent.jobspec.errors import MissingVariable
from widgets.line_input import LONGEST, LineInput
from widgets.lines import muted
from widgets.rows import Caption


class Ask(Box[str]):
    DEFAULT_CSS = "Ask Caption { height: auto; max-height: 12; }"

    def __init__(
        self, title: str, value: str = "", hint: str = "", *, secret: bool = False
    ) -> None:
        super().__init__(title)
        self.box.border_subtitle = "enter accept · esc cancel"
        self._hint = hint
        self._input = LineInput(value, password=secret)

    def compose(self) -> ComposeResult:
        with self.box:
            if self._hint:
                yield Caption([muted(line) for line in self._hint.splitlines()])
            yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.close(event.value)


class _WholeInput(LineInput):
    """An `Input` would keep only the first line of a paste, and nobody sees a masked one do so."""

    def on_paste(self, event: events.Paste) -> None:
        lines = event.text.rstrip("\r\n").splitlines()
        if lines[1:] or len(self.value + event.text) > LONGEST or not "".join(lines).isprintable():
            event.prevent_default().stop()
            self.post_message(Input.Submitted(self, re.sub(r"\r\n?", "\n", event.text)))


class AskSecret(Ask):
    """What is typed is masked. A paste that does not fit on the line is the answer, whole."""

    def __init__(self, title: str, hint: str) -> None:
        super().__init__(title, hint=hint)
        self._input = _WholeInput(password=True)


def ask_variable(missing: MissingVariable) -> Ask:
    kind = f", of type {missing.type}" if missing.type else ""
    hint = f"{missing.path}:{missing.line} gives it no value{kind}.\n{missing.description}"
    return Ask(f"Variable {missing.name}", hint=hint, secret=missing.type in ("", "string"))
