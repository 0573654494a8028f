"""Asking for one line of text."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.widgets import Input

from console.reports.masking import looks_sensitive
from console.screens.dialogs.base import Box
from embedded_agent.jobspec.errors import MissingVariable
from widgets.line_input import LineInput
from widgets.lines import Span, muted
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


def ask_variable(missing: MissingVariable) -> Ask:
    kind = f", of type {missing.type}" if missing.type else ""
    hint = f"{missing.path}:{missing.line} gives it no value{kind}.\n{missing.description}"
    return Ask(f"Variable {missing.name}", hint=hint, secret=looks_sensitive(missing.name))


class Filter(Box[str]):
    """In the footer's place, so that what is filtered stays in view."""

    DEFAULT_CSS = """
    Filter.-footer { align: left bottom; }
    Filter.-footer > #box { width: 100%; border: none; layout: horizontal; background: $panel; }
    Filter Caption { width: 2; height: 1; }
    """

    def __init__(self, value: str, changed: Callable[[str], None]) -> None:
        super().__init__("")
        self.add_class("-footer", "-clear")
        self._changed = changed
        self._input = LineInput(value, placeholder="words to filter by; a|b is either, !a is not")

    def compose(self) -> ComposeResult:
        with self.box:
            yield Caption([Span("/", "primary", True)])
            yield self._input

    def on_input_changed(self, event: Input.Changed) -> None:
        self._changed(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.close(event.value)

    def action_close(self) -> None:
        self._changed("")
        self.close()
