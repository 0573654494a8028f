"""What screens ask of the app: threads, messages, questions, the clipboard and the terminal."""

from __future__ import annotations

import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from textual import events
from textual.app import SuspendNotSupported
from textual.binding import Binding
from textual.notifications import SeverityLevel
from textual.screen import Screen

from console.shell import clipboard, typeahead
from console.shell.background import in_background, on_ui
from console.shell.dialogs.ask import Ask
from console.shell.dialogs.base import Confirm, Information
from console.shell.dialogs.choose import Choose, Option
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean, clean_lines
from themes.look import ThemedApp
from widgets.lines import Line
from widgets.search_line import SearchLine

T = TypeVar("T")
LONGEST_TOAST = 600
SAY_AFTER_S = 0.5
FILTER_HINT = "words to filter by; a|b is either, !a is not"


class Services(ThemedApp):
    keymap: Mapping[str, str] = {}  # the operator's own keys, by the binding's ID
    _held_keys: typeahead.HeldKeys | None = None

    def background(
        self,
        work: Callable[[], T],
        then: Callable[[T], object] | None = None,
        failed: Callable[[NomadtuiError], object] | None = None,
    ) -> None:
        """Run `work` in a thread, and one of the callbacks on the UI loop."""
        in_background(self, work, then or (lambda _: None), failed or self.tell_error)

    def before_next_key(
        self, what: str, work: Callable[[], T], then: Callable[[T], object]
    ) -> None:
        """Run `work` in a thread, and hold back the keys typed until it ends. Esc gives up."""
        held = self._held_keys = self._held_keys or typeahead.HeldKeys()

        def say_so() -> None:
            if self._held_keys is held:
                self.tell(f"{what}. Esc gives up.")

        def done(result: T) -> None:
            if self._held_keys is held:
                held.awaited -= 1
                then(result)
                self.call_later(self._release_keys, held)

        def failed(error: NomadtuiError) -> None:
            self._held_keys = None  # they were meant for what should have opened
            self.tell_error(error)

        held.awaited += 1
        self.set_timer(SAY_AFTER_S, say_so)
        self.background(work, done, failed)

    async def _release_keys(self, held: typeahead.HeldKeys) -> None:
        await typeahead.catch_up(self)
        while self._held_keys is held and not held.awaited:
            if held.keys and self.screen_stack:
                await self._take_key(held.keys.pop(0))
            else:
                self._held_keys = None

    def on_ui(self, callback: Callable[..., object], *arguments: object) -> None:
        on_ui(self, callback, *arguments)

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        seconds = 4 if severity == "information" else 10
        text = clean_lines(text[:LONGEST_TOAST])
        self.notify(text, severity=severity, timeout=seconds, markup=False)

    def tell_error(self, error: NomadtuiError) -> None:
        self.tell(str(error), "error")

    def copy_to_clipboard(self, text: str) -> None:
        """The system's too: Textual's own reaches only the terminal's."""
        super().copy_to_clipboard(text)
        if not (self.is_headless or clipboard.is_over_ssh()):
            self.background(lambda: clipboard.copy_to_system(text))

    def copy(self, text: str) -> None:
        """Nothing confirms a copy, so the text is shown too."""
        self.copy_to_clipboard(text)
        short = len(text) <= 200 and "\n" not in text
        self.tell(f"Copied {clean(text)}" if short else f"Copied {len(text):,} characters")

    def answer(self, box: Screen[T], then: Callable[[T], Any]) -> None:
        """Show a dialog, and pass on its answer unless it was cancelled."""

        def closed(result: T | None) -> None:
            if result is not None:
                then(result)

        self.push_screen(box, closed)

    def ask(
        self, title: str, then: Callable[[str], object], value: str = "", hint: str = ""
    ) -> None:
        self.answer(Ask(title, value, hint), then)

    def filter(self, value: str, changed: Callable[[str], None], hint: str = FILTER_HINT) -> None:
        """Open the `/` line on the current screen."""
        screen, line = self.screen, SearchLine(changed, hint)

        async def open_line() -> None:
            await screen.remove_children(SearchLine)
            await screen.mount(line)
            line.open(value)

        self.call_next(open_line)  # before the next key

    def confirm(
        self, title: str, lines: Sequence[Line], verb: str, then: Callable[[], object]
    ) -> None:
        def answered(is_agreed: bool) -> None:
            if is_agreed:
                then()

        self.answer(Confirm(title, lines, verb), answered)

    def choose(
        self, title: str, options: Sequence[Option | str], then: Callable[[int], object]
    ) -> None:
        named = [Option(each) if isinstance(each, str) else each for each in options]
        self.answer(Choose(title, named), then)

    def notice(self, title: str, lines: Sequence[Line], *, large: bool = False) -> None:
        self.push_screen(Information(title, lines, large=large))

    def lend_terminal(self, work: Callable[[], T]) -> T:
        """Give the terminal to another program, and take it back whatever happens."""
        try:
            with self.suspend():  # an exception that left this block would skip the taking back
                previous = signal.signal(signal.SIGINT, lambda *_: None)
                try:
                    return work()
                except Exception as error:
                    failure = error
                finally:
                    signal.signal(signal.SIGINT, previous)
        except SuspendNotSupported:
            raise NomadtuiError("this terminal cannot be lent to another program") from None
        raise failure

    def key_of(self, binding: Binding) -> str:
        """For a hint: the binding's first key, or the operator's own for it."""
        first = self.keymap.get(binding.id or "", binding.key).partition(",")[0]
        return self.get_key_display(binding.with_key(first))

    def get_key_display(self, binding: Binding) -> str:
        """In words where Textual has a symbol that many fonts lack."""
        spelt = binding.key in ("enter", "backspace", "tab") and not binding.key_display
        return binding.key if spelt else super().get_key_display(binding)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent) and not self.screen_stack:
            return  # typed behind the key that quit
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        if self._held_keys is None:
            await self._take_key(event)
        elif event.key in ("escape", "ctrl+c"):
            self._held_keys = None
        else:
            self._held_keys.keys.append(event)

    async def _take_key(self, event: events.Key) -> None:
        self.app_focus = True
        if not await typeahead.run_binding(self, event):
            await super().on_event(event)
        await typeahead.catch_up(self)
