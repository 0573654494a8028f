"""What the answers' screens share: asking off the UI loop, progress, cancelling and filtering."""

import time
from collections.abc import Callable

from textual.binding import Binding

from console.reports.document import Toned
from console.screens.frame import Frame
from console.shell.latest import Channel, Latest
from embedded_agent.model.draft import Draft
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.filtering import passes
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, fit, muted

ROLES = {"good": "success", "doubtful": "warning", "bad": "error", "dim": "muted"}
# An answer that took less than this is kept current. A slower one says that it is out of date.
QUICK_S, REST_S = 0.5, 2


def span(toned: Toned, bold: bool = False) -> Span:
    return Span(toned.text, ROLES.get(toned.tone, "foreground"), bold)


def marked(glyph: str, role: str, text: str) -> Line:
    return [Span(f"{glyph} ", role, True), text]


class AnswerScreen(Frame):
    DEFAULT_CSS = """
    AnswerScreen Items, AnswerScreen Horizontal { height: 1fr; width: 1fr; }
    AnswerScreen TextRows { padding: 0 1; }
    AnswerScreen #summary { height: auto; max-height: 40%; }
    """
    BINDINGS = [
        Binding("slash", "filter", "filter", id="answers.filter", tooltip="filter by node"),
        Binding("r", "again", "ask again", id="answers.again"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.latest = Latest(self.console_app, self.show)
        self.wanted = ""
        self.cancelled = False
        self._asked: tuple[ClusterState, Draft] | None = None
        self._asked_at = 0.0
        self._refreshing = False  # an answer is on show, and will be replaced without a word

    def question(self) -> Callable[[Channel], None] | None:
        """The work that answers it, on the workspace as it is now. None if it is too early."""
        raise NotImplementedError

    def show(self) -> None:
        """Draw whatever is known so far."""
        raise NotImplementedError

    def forget(self) -> None:
        """Drop the answer, which is about another draft."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.set_interval(REST_S, self.plan_changed)

    def on_unmount(self) -> None:
        self.latest.stop()

    def on_screen_suspend(self) -> None:
        """An unfinished answer stops when its view is left, and is asked for again on return."""
        if self.latest.channel and self not in self.app.screen_stack:
            self.latest.stop()
            self._asked = None

    def called_up_again(self) -> None:
        self.action_again()

    def plan_changed(self) -> None:
        if not self.is_current:
            return
        if not self._asked or self._asked[1] != self.workspace.previewed:
            self.action_again()
        elif self._is_old and not (self.latest.channel or self.cancelled):
            if self.latest.took_s < QUICK_S and time.monotonic() > self._asked_at + REST_S:
                self.ask_quietly()
            else:
                self.show()

    def ask_quietly(self) -> None:
        """The answer on show stays until the new one replaces it."""
        self._refreshing = True
        self._ask()

    @property
    def _is_old(self) -> bool:
        return self._asked is not None and not self._asked[0].is_same_moment(self.workspace.state)

    def action_again(self) -> None:
        self.latest.stop()
        self._asked, self._refreshing = None, False
        self.forget()
        self._ask()
        self.show()

    def _ask(self) -> None:
        if self.workspace.loaded and (work := self.question()):
            self._asked = self.workspace.state, self.workspace.previewed
            self._asked_at, self.cancelled = time.monotonic(), False
            self.latest.start(work)

    def status(self) -> list[Line]:
        """Progress, an error, or why the answer is not the whole truth."""
        latest = self.latest
        if latest.channel and not self._refreshing:
            what, done, total = latest.channel.progress
            parts = Part(done, "primary"), Part(total - done, "faint", UNICODE.free)
            counted = [*fit(Stack(parts), 20), muted(f" {done:,} of {total:,} ")] if total else []
            way_out = muted(" esc cancels" if total else "")
            words = Span(f"{UNICODE.busy} {what.capitalize()}{UNICODE.ellipsis} ", "primary")
            return [[words, *counted, way_out]]
        if latest.error:
            return [marked(UNICODE.bad, "error", latest.error)]
        if self.cancelled:
            return [marked(UNICODE.warning, "warning", "Cancelled before the end.")]
        if self._is_old and latest.took_s >= QUICK_S:
            return [marked(UNICODE.warning, "warning", "The cluster has changed since; ask again.")]
        return []

    def passes(self, *names: str) -> bool:
        """As in the lists: all the words, where `a|b` is either and `!a` is not."""
        return passes(" ".join(names), self.wanted)

    def titled(self, title: str) -> Line:
        return [title, Span(f" /{self.wanted}" if self.wanted else "", "accent")]

    def action_filter(self) -> None:
        self.console_app.filter(self.wanted, self._filter_by)

    def _filter_by(self, wanted: str) -> None:
        self.wanted = wanted
        self.show()

    def action_back(self) -> None:
        """Esc first cancels an answer that shows a progress bar, and keeps what has been found."""
        if self.latest.channel and self.latest.channel.progress[2] and not self._refreshing:
            self.latest.stop()
            self.cancelled = True
            self.show()
        elif self.wanted:
            self._filter_by("")
        else:
            super().action_back()
