"""A job's resources as a form: step a value with + and -, or type one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Input

from embedded_agent.model.draft import JobField
from themes.glyphs import UNICODE
from widgets.line_input import LineInput
from widgets.lines import Line, Piece, Span, muted, padded
from widgets.rows import CursorRows, apart, width_of, wrapped

LABEL_WIDTH = 15


class Entry(NamedTuple):
    field: JobField
    value: str  # as it would be typed
    was: str | None = None  # before it was edited
    unit: str = ""
    unset: bool = False
    hint: str = ""  # what may be typed
    limit: str = ""  # how far it can go
    usage: Line = ""  # under it: how much of it is really used
    suggestion: str = ""  # the value that one key takes
    remark: str = ""  # on the usage, while the cursor is here


@dataclass
class Stepped(Message):
    field: JobField
    by: int


@dataclass
class SuggestionTaken(Message):
    field: JobField


@dataclass
class Typed(Message):
    """Sent for every keystroke, and once more as `final` for Enter."""

    field: JobField
    text: str
    final: bool


class TypingBegan(Message):
    pass


class TypingAbandoned(Message):
    """Esc: the value is to be what it was when typing began."""


def _shown(field: JobField, value: str) -> str:
    """Beside the core map, `cores 0` would read as an ID."""
    return "none" if not value or (field.name, value) == ("cores", "0") else value


TAKE = Binding("a", "take", "suggestion", id="editor.suggestion",
               tooltip="take the value that the task's usage suggests")  # fmt: skip


class Form(CursorRows):
    HELP_TITLE = "the editor"
    BINDINGS = [
        Binding("plus,equals_sign,right,l", "step(1)", "adjust", key_display="+/-",
                id="editor.more", tooltip="raise the value"),
        Binding("minus,left,h", "step(-1)", "lower the value", id="editor.less", show=False),
        Binding("enter", "open", "type", id="editor.type", tooltip="type a value, such as 2 GiB"),
        TAKE,
    ]  # fmt: skip

    def __init__(self, editor: ResourceEditor) -> None:
        super().__init__()
        self._editor = editor
        self.rows: list[Entry | Line] = []

    @property
    def lit(self) -> bool:
        return self._editor.has_focus_within

    @property
    def current(self) -> Entry | None:
        row = self.rows[self.cursor] if self.cursor < len(self.rows) else None
        return row if isinstance(row, Entry) else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "take":
            return bool(self.current and self.current.suggestion)
        return self.current is not None or action not in ("step", "open")

    def selectable(self, index: int) -> bool:
        return isinstance(self.rows[index], Entry)

    def row(self, index: int, width: int) -> Line:
        entry = self.rows[index]
        if not isinstance(entry, Entry):
            return entry
        line: list[Piece] = [padded(f"  {entry.field.name}", LABEL_WIDTH, "muted")]
        value = Span(_shown(entry.field, entry.value), "faint" if entry.unset else "foreground")
        if entry.was is not None:
            value = Span(value.text, "edited", True)
            before = muted(f"{_shown(entry.field, entry.was)} {UNICODE.arrow} ")
            if width_of([*line, before, value]) <= width:
                line.append(before)
        line.append(value)
        limit = Span(f" {entry.limit} " if entry.limit else "", "secondary")
        unit = muted(entry.unit)
        if width_of([*line, " ", unit, limit]) <= width:
            line += [" ", unit]
        return apart(line, limit, width) if width_of([*line, limit]) <= width else line

    def action_step(self, by: int) -> None:
        if self.current:
            self.post_message(Stepped(self.current.field, by))

    def action_take(self) -> None:
        if self.current:
            self.post_message(SuggestionTaken(self.current.field))

    def cursor_moved(self) -> None:
        self._editor.cursor_moved()

    def row_opened(self) -> None:
        self._editor.call_next(self._editor.begin_typing)

    def on_resize(self) -> None:
        self._editor.lay_out()


class ResourceEditor(Vertical):
    DEFAULT_CSS = """
    ResourceEditor > Form { height: 100%; }
    ResourceEditor > LineInput { position: absolute; }
    """
    BINDINGS = [Binding("escape", "abandon", "cancel", id="editor.cancel")]

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.form = Form(self)
        self.typing: JobField | None = None
        self._rows: Sequence[Entry | Line] = ()
        self._problem = ""
        self.take_key = TAKE.key  # unless the operator has another
        self._offers = False  # a suggestion, under the cursor

    def compose(self) -> ComposeResult:
        yield self.form

    def show(self, rows: Sequence[Entry | Line]) -> None:
        """Entries, among headings. The cursor stays on its field."""
        self._rows = rows
        self.lay_out()

    def explain(self, problem: str) -> None:
        """Shows a problem under the current field, until the next one or a move of the cursor."""
        if problem != self._problem:
            self._problem = problem
            self.lay_out()

    def cursor_moved(self) -> None:
        if self._problem or any(isinstance(row, Entry) and row.usage for row in self._rows):
            self._problem = ""
            self.lay_out()

    def lay_out(self) -> None:
        form, current = self.form, self.form.current
        field = self._field_for_cursor()
        form.rows, cursor = [], 0
        for row in self._rows:
            if isinstance(row, Entry):
                if row.field == field:
                    cursor = len(form.rows)
                form.rows.append(row)
                lines = self._notes(row, row.field == field)
            else:
                lines = [row]
            for line in lines:
                form.rows += wrapped(line, form.size.width - 2, self.app.console)
        form.set_rows(len(form.rows), cursor)
        if self.typing not in (None, field):
            self.end_typing()
        self._place_input()
        offers = bool(form.current and form.current.suggestion)
        if (current is None) != (field is None) or offers != self._offers:
            self._offers = offers
            self.refresh_bindings()

    def _field_for_cursor(self) -> JobField | None:
        """The cursor stays on its field. If that has gone, it goes to the first count."""
        fields = [row.field for row in self._rows if isinstance(row, Entry)]
        if (current := self.form.current) and current.field in fields:
            return current.field
        counts = [field for field in fields if field.name == "count"]
        return next(iter(counts or fields), None)

    def _notes(self, entry: Entry, here: bool) -> list[Line]:
        notes: list[Line] = [entry.usage] if entry.usage else []
        if here and self._problem:
            notes.append([Span(f"  {UNICODE.bad} ", "error"), Span(self._problem, "error")])
        elif here and self.typing:
            notes.append(["    ", muted(entry.hint)])
        elif here and entry.suggestion:
            taken = Span(entry.suggestion, "success", True)
            remark = muted(entry.remark and f"; {entry.remark}")
            notes.append(
                ["    ", Span(self.take_key, "primary", True), muted(" takes "), taken, remark]
            )
        elif here and entry.remark:
            notes.append(["    ", muted(entry.remark)])
        return notes

    async def begin_typing(self) -> None:
        if (entry := self.form.current) and not self.typing:
            self.typing = entry.field
            self.post_message(TypingBegan())
            line = LineInput(entry.value)
            await self.mount(line)
            self.screen.set_focus(line, scroll_visible=False)
            self.lay_out()

    def on_input_changed(self, event: Input.Changed) -> None:
        entry = self.form.current
        if self.typing and entry and (self._problem or event.value != entry.value):
            self.post_message(Typed(self.typing, event.value, final=False))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.typing:
            self.post_message(Typed(self.typing, event.value, final=True))

    def on_input_blurred(self, event: Input.Blurred) -> None:
        if self.screen.is_active and self.app.app_focus and event.input in self.children:
            self.end_typing()

    def _place_input(self) -> None:
        for line in self.children[1:]:
            line.styles.offset = 1 + LABEL_WIDTH, self.form.cursor - self.form.scroll_offset.y
            line.styles.width = max(1, self.size.width - LABEL_WIDTH - 2)

    def end_typing(self) -> None:
        if self.typing:
            self.typing, self._problem = None, ""
            if self.has_focus_within:
                self.screen.set_focus(self.form)
            self.remove_children("LineInput")
            self.lay_out()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "abandon" or self.typing is not None

    def action_abandon(self) -> None:
        self.post_message(TypingAbandoned())
        self.end_typing()
