"""Screens of text: a document that is read once, and the base of the logs."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding

from console.screens.frame import Frame
from console.screens.listing.saving import save
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.pager.painters import Painter
from widgets.pager.scrollback import Entry, entries_of
from widgets.pager.widget import Pager
from widgets.rows import joined
from widgets.titles import set_titles


class Paged(Frame):
    DEFAULT_CSS = "Paged Pager { height: 1fr; padding: 0 1; }"
    BINDINGS = [
        Binding("slash", "search", "search", id="pager.search", tooltip="search, in any case"),
        Binding("ampersand", "only_matches", "only matches", False, id="pager.only_matches",
                tooltip="show only the lines that match the search, or all"),
        Binding("escape", "unwind", "back", False, id="pager.back",
                tooltip="clear the search, then go back"),
        Binding("q", "back", "close", id="pager.close"),
        Binding("ctrl+s", "save", "save", id="pager.save", tooltip="save to a file"),
        Binding("Y", "copy", "copy", False, id="pager.copy", tooltip="copy the lines"),
    ]  # fmt: skip

    def __init__(self, title: str, paint: Painter, file_name: str) -> None:
        super().__init__()
        self.heading, self.file_name = title, file_name
        self.pager = Pager(paint, classes="pane")
        self.pager.notice = muted("Loading…")
        self.entries: list[Entry] = []
        self._words, self._only_matches = "", False

    def compose_body(self) -> ComposeResult:
        yield self.pager

    def on_mount(self) -> None:
        self.set_focus(self.pager)
        self.on_pager_moved()

    def show(self, entries: list[Entry]) -> None:
        self.entries = entries
        if self._only_matches:
            words = self._words.lower()
            entries = [entry for entry in entries if words in entry.plain.lower()]
        self.pager.show(entries)

    def status(self) -> list[Line]:
        shown, total = self.pager.shown, len(self.pager.entries)
        return [f"{shown.start + 1:,}-{shown.stop:,} of {total:,}"] if total else []

    def content(self) -> bytes:
        """What is saved."""
        raise NotImplementedError

    def on_pager_moved(self) -> None:
        parts = self.status()
        if self._words:
            found = plural(len(self.pager.matches), "line")
            if self._only_matches:
                found = f"only its {found}"
            parts.insert(0, [Span(f"/{self._words}", "accent", bold=True), f" {found}"])
        set_titles(self.pager, self.heading, joined(parts, muted(f" {UNICODE.dot} ")))

    def action_search(self) -> None:
        hint = "text to find; then n and N, or & for only its lines"
        self.console_app.filter(self._words, self._search, hint)

    def _search(self, words: str) -> None:
        if words != self._words:
            self._words, self._only_matches = words, self._only_matches and bool(words)
            self.show(self.entries)
            self.pager.search(words)

    def action_only_matches(self) -> None:
        self._only_matches = not self._only_matches
        self.show(self.entries)
        if not self._words:
            self.action_search()

    def action_unwind(self) -> None:
        if self._words:
            self._search("")
        else:
            self.action_back()

    def action_save(self) -> None:
        content = self.content()
        save(self.console_app, "Save as", self.file_name, lambda _: content)

    def action_copy(self) -> None:
        self.console_app.copy("\n".join(entry.plain for entry in self.pager.entries))


class Reader(Paged):
    def __init__(
        self, file_name: str, load: Callable[[], bytes], paint: Painter, title: str = ""
    ) -> None:
        """`load` may block."""
        super().__init__(title or file_name, paint, file_name)
        self.crumb, self._load, self._data = file_name, load, b""

    def on_mount(self) -> None:
        self.console_app.background(self._read, self._loaded, self._failed)

    def _read(self) -> list[Entry]:
        self._data = self._load()
        return entries_of(self._data)

    def _loaded(self, entries: list[Entry]) -> None:
        if self.is_attached:
            self.pager.notice = muted("Nothing to show.")
            self.show(entries)

    def _failed(self, error: NomadtuiError) -> None:
        if self.is_attached:
            self.pager.notice = Span(str(error), "warning")
            self.show([])

    def content(self) -> bytes:
        return self._data
