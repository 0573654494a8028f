"""Picking from a list by typing some of a name: views, actions, themes, jobs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from console.shell.dialogs.base import Box
from widgets.line_input import LineInput
from widgets.lines import Line, Span, muted
from widgets.rows import Caption, CursorRows, apart


class Option(NamedTuple):
    name: str
    note: str = ""
    key: str = ""
    aliases: tuple[str, ...] = ()


def matching(options: Sequence[Option], typed: str) -> list[int]:
    """Indexes, best first: a whole name, its start, all the words anywhere, its letters in turn."""
    wanted = " ".join(typed.casefold().split())

    def rank(option: Option) -> int | None:
        names = [name.casefold() for name in (option.name, *option.aliases)]
        letters = iter(names[0])
        tests = (
            wanted in names,
            any(name.startswith(wanted) for name in names),
            all(word in names[0] for word in wanted.split()),
            all(word in f"{names[0]} {option.note.casefold()}" for word in wanted.split()),
            all(letter in letters for letter in wanted),
        )
        return tests.index(True) if any(tests) else None

    ranked = []
    for index, option in enumerate(options):
        if (place := rank(option)) is not None:
            ranked.append((place, index))
    return [index for _, index in sorted(ranked)]


class OptionRows(CursorRows, can_focus=False):
    DEFAULT_CSS = "OptionRows { height: auto; max-height: 14; }"

    def __init__(self, chooser: "Choose") -> None:
        super().__init__()
        self._chooser = chooser
        self.shown: list[int] = []

    @property
    def lit(self) -> bool:
        return True

    def row(self, index: int, width: int) -> Line:
        option = self._chooser.options[self.shown[index]]
        left: Line = [Span(f"{option.name:<22}", bold=True), muted(f" {option.note}")]
        return apart(left, Span(f" {option.key} " if option.key else "", "primary"), width)

    def cursor_moved(self) -> None:
        if self.shown:
            self._chooser.pointed(self.shown[self.cursor])

    def row_opened(self) -> None:
        self._chooser.close(self.shown[self.cursor])


class Choose(Box[int]):
    """Dismissed with the index of an option."""

    DEFAULT_CSS = """
    Choose.-top { align: center top; }
    Choose.-top > #box { margin-top: 2; }
    Choose Caption { height: auto; }
    """
    BINDINGS = [
        Binding("down,ctrl+n", "move(1)", "next", id="choose.next"),
        Binding("up,ctrl+p", "move(-1)", "previous", id="choose.previous"),
        Binding("tab", "complete", "complete", id="choose.complete"),
    ]

    def __init__(
        self,
        title: str,
        options: Sequence[Option],
        *,
        about: str = "",
        start: int = 0,
        pointed: Callable[[int], object] = lambda index: None,
    ) -> None:
        super().__init__(title)
        self.add_class("-top")
        self.options, self.pointed, self._start, self._about = options, pointed, start, about
        self._input, self._rows = LineInput(placeholder="type to narrow"), OptionRows(self)

    def compose(self) -> ComposeResult:
        with self.box:
            if self._about:
                yield Caption([self._about, ""])
            yield self._input
            yield self._rows

    def on_mount(self) -> None:
        self._narrow()

    def on_input_changed(self) -> None:
        self._narrow()
        self._rows.cursor_moved()

    def _narrow(self) -> None:
        typed, rows = self._input.value, self._rows
        rows.shown = matching(self.options, typed)
        rows.set_rows(len(rows.shown), 0 if typed else self._start)
        keys = "tab complete · enter choose · esc cancel"
        self.box.border_subtitle = keys if rows.shown else "nothing matches · esc cancel"

    def on_input_submitted(self, _: Input.Submitted) -> None:
        if self._rows.shown:
            self._rows.row_opened()

    def action_move(self, rows: int) -> None:
        self._rows.action_move(rows)

    def action_complete(self) -> None:
        if self._rows.shown:
            self._input.value = self.options[self._rows.shown[self._rows.cursor]].name
            self._input.action_end()
