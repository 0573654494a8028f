"""The changes of a draft, one a row."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.binding import Binding
from textual.message import Message

from widgets.lines import Line
from widgets.rows import CursorRows


class StagedList(CursorRows):
    HELP_TITLE = "the staged changes"
    BINDINGS = [
        Binding("backspace,delete", "remove", "remove", id="staged.remove",
                tooltip="take this change out of the draft"),
        Binding("enter", "open", "edit", id="staged.open", tooltip="show this job in the editor"),
    ]  # fmt: skip

    @dataclass
    class Removed(Message):
        index: int

    @dataclass
    class Opened(Message):
        index: int

    _lines: Sequence[Line] = ()

    def show(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self.set_rows(len(lines), self.cursor)

    def row(self, index: int, width: int) -> Line:
        return self._lines[index]

    def action_remove(self) -> None:
        if self._lines:
            self.post_message(self.Removed(self.cursor))

    def row_opened(self) -> None:
        self.post_message(self.Opened(self.cursor))
