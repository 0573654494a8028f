"""What every view is drawn in: the header above, the keys below, and Esc to go back."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.binding import Binding

from console.screens.header import cluster_parts, place_parts
from console.screens.protocol import Console, console_of
from console.session.workspace import Workspace
from console.shell.pacing import PacedScreen
from embedded_agent.model.job import JobKey
from widgets.bars import Bar, KeyBar


class Frame(PacedScreen[None]):
    DEFAULT_CSS = """
    Frame > #header { dock: top; }
    Frame > KeyBar { dock: bottom; }
    """
    BINDINGS = [Binding("escape", "back", "back", show=False, id="app.back")]

    crumb = ""  # this screen's name among the breadcrumbs
    asks_about: JobKey | None = None  # previewed in place of the draft while this is in view
    holds_streams = False  # to the cluster, so it is not kept for long once it has been left

    @property
    def console_app(self) -> Console:
        return console_of(self)

    @property
    def workspace(self) -> Workspace:
        return self.console_app.workspace

    @property
    def is_current(self) -> bool:
        """Whether this is the top view, even behind a dialog. Textual's counts lower ones too."""
        frames = (each for each in reversed(self.app.screen_stack) if isinstance(each, Frame))
        return self is next(frames, None)

    def compose_body(self) -> ComposeResult:
        yield from ()

    def state_changed(self) -> None:
        """Called on coming into view, and on each change while in view."""

    def plan_changed(self) -> None:
        """Called on coming into view, and on each new plan while in view."""

    def called_up_again(self) -> None:
        """Called when a view that was kept is gone to by name, and not by going back."""

    def compose(self) -> ComposeResult:
        yield Bar(id="header")
        yield from self.compose_body()
        yield KeyBar()

    def on_mount(self) -> None:
        self.workspace.state_changed.subscribe(self, self._state_signalled)
        self.workspace.plan_changed.subscribe(self, self._plan_signalled)
        self.workspace.progress_changed.subscribe(self, lambda _: self.show_header())

    def on_screen_resume(self) -> None:
        if self.is_current:
            self.workspace.ask_about(self.asks_about)
        self._state_signalled()
        self._plan_signalled()

    def _state_signalled(self, _: None = None) -> None:
        if self.is_attached and self.is_current:
            self.show_header()
            self.state_changed()

    def _plan_signalled(self, _: None = None) -> None:
        if self.is_attached and self.is_current:
            self.plan_changed()

    def show_header(self) -> None:
        frames = [screen for screen in self.app.screen_stack if isinstance(screen, Frame)]
        crumbs = [frame.crumb for frame in frames[1:] or frames] or [self.crumb]
        cluster = cluster_parts(self.workspace)
        for header in self.query("#header").results(Bar):
            header.show([*cluster, *place_parts(self.console_app.tabs, crumbs)])

    def action_back(self) -> None:
        if self.is_active:
            self.console_app.go_back()
