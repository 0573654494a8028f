"""A titled box with a row of answers. The focus starts on the answer that does nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from console.shell.pacing import PacedScreen
from embedded_agent.model.text import clean
from widgets.bars import Bar, Part
from widgets.lines import Line, Span, muted
from widgets.rows import Rows, TextRows

T = TypeVar("T")


class Answer(NamedTuple):
    label: str
    action: str
    role: str = "primary"


CANCEL, CLOSE = Answer("Cancel", "close"), Answer("Close", "close")


class Box(ModalScreen[T], PacedScreen[T], inherit_bindings=False):
    DEFAULT_CSS = """
    Box { align: center middle; }
    Box > #box {
        width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
        background: $background; border: round $primary;
        border-title-style: bold; border-subtitle-color: $muted;
    }
    Box > #box.-large { width: 140; }
    Box > #box.-danger { border: heavy $error; }
    """
    BINDINGS = [Binding("escape,q,ctrl+c", "close", "close", id="dialog.close")]

    def __init__(self, title: str, *, large: bool = False) -> None:
        super().__init__()
        self.box = Vertical(id="box").set_class(large, "-large", update=False)
        self.box.border_title = Content(clean(title))

    def close(self, result: T | None = None) -> None:
        if self.is_active:  # a second key may arrive before the box is gone
            self.dismiss(result)

    def action_close(self) -> None:
        self.close()


class Dialog(Box[T]):
    DEFAULT_CSS = """
    Dialog Rows { height: auto; max-height: 100vh; }
    Dialog #answers { dock: bottom; background: $background; }
    """
    BINDINGS = [
        Binding("right,tab", "point(1)", "next answer", id="dialog.next"),
        Binding("left,shift+tab", "point(-1)", "previous answer", id="dialog.previous"),
        Binding("enter", "answer", "answer", id="dialog.answer"),
    ]

    answers: Sequence[Answer] = (CLOSE,)
    _pointed = 0

    def compose_body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.compose_body()
            yield Bar(id="answers")

    def on_mount(self) -> None:
        self.offer(*self.answers)

    def on_resize(self) -> None:
        for rows in self.query(Rows):
            rows.styles.max_height = max(1, self.size.height - 4)  # the border and the answers

    def offer(self, *answers: Answer) -> None:
        """The cursor starts on the first answer, which should be the harmless one."""
        self.answers, self._pointed = answers, 0
        self._show_answers()

    def _show_answers(self) -> None:
        keys: dict[str, str] = {}
        for _, binding, _, _ in self.active_bindings.values():
            keys.setdefault(binding.action, self.app.get_key_display(binding))
        parts = []
        for number, (label, action, role) in enumerate(self.answers):
            look = f"badge {role}" if number == self._pointed else f"tint {role}"
            line: Line = [muted(f"  {keys.get(action, '')} "), Span(f" {label} ", look)]
            parts.append(Part(line, 0, right=True, action=f"screen.{action}"))
        for bar in self.query("#answers").results(Bar):  # none if the app quits as it opens
            bar.show(parts)

    def action_point(self, step: int) -> None:
        self._pointed = (self._pointed + step) % max(1, len(self.answers))
        self._show_answers()

    async def action_answer(self) -> None:
        if self.answers:
            await self.run_action(self.answers[self._pointed].action)


class Information(Dialog[None]):
    """Something to read."""

    DEFAULT_CSS = "Information TextRows { margin-bottom: 1; }"

    def __init__(self, title: str, lines: Sequence[Line], *, large: bool = False) -> None:
        super().__init__(title, large=large)
        self.text = TextRows(lines)

    def compose_body(self) -> ComposeResult:
        yield self.text


class Confirm(Dialog[bool]):
    DEFAULT_CSS = "Confirm TextRows { margin-bottom: 1; }"
    BINDINGS = [
        Binding("y", "agree", "yes", id="dialog.yes"),
        Binding("n", "decline", "no", id="dialog.no"),
    ]

    def __init__(
        self, title: str, lines: Sequence[Line], verb: str, *, no: str = "", large: bool = False
    ) -> None:
        """With a label for `no`, that answer gives False, while cancelling gives None."""
        super().__init__(title, large=large)
        self.text = TextRows(lines)
        declining = [Answer(no, "decline", "error")] if no else []
        self.answers = CANCEL, *declining, Answer(verb, "agree", "warning")

    def compose_body(self) -> ComposeResult:
        yield self.text

    def action_agree(self) -> None:
        self.close(True)

    def action_decline(self) -> None:
        self.close(False)
