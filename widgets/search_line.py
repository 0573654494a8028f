"""The line that `/` opens in the footer's place.

It is part of its screen: under a dialog, every key would redraw and send the whole screen.
"""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static

from widgets.line_input import LineInput


class SearchLine(Horizontal):
    DEFAULT_CSS = """
    SearchLine { display: none; dock: bottom; height: 1; background: $panel; }
    SearchLine Static { width: 2; color: $primary; text-style: bold; }
    """
    BINDINGS = [
        Binding("escape", "clear", "clear the search", False, id="search.clear"),
        Binding("down,up,tab", "accept", "keep the search", False, id="search.accept"),
    ]

    def __init__(self, changed: Callable[[str], None], placeholder: str) -> None:
        super().__init__()
        self._changed, self._input = changed, LineInput(placeholder=placeholder)
        self._searched: Widget | None = None

    def compose(self) -> ComposeResult:
        yield Static("/")
        yield self._input

    def open(self, value: str) -> None:
        self._searched, self.display = self.screen.focused, True
        with self.prevent(Input.Changed):
            self._input.value = value
        self.screen.set_focus(self._input, scroll_visible=False)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self.display:
            self._changed(event.value)

    def on_input_submitted(self) -> None:
        self.action_accept()

    def on_descendant_blur(self) -> None:
        if self.app.app_focus and self.screen.focused is not self._input:
            self.display = False

    def action_accept(self) -> None:
        self.screen.set_focus(self._searched, scroll_visible=False)
        self.display = False

    def action_clear(self) -> None:
        self.action_accept()
        self._changed("")
