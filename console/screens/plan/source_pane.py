"""The job's text, planned as it is typed and in step with the form."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.timer import Timer

from console.session.drafting.sources import Sources
from console.session.workspace import Workspace
from embedded_agent.jobspec import writeback
from embedded_agent.jobspec.edits import with_edits
from embedded_agent.jobspec.sources import with_text
from embedded_agent.model.draft import JobField, JobSource, RunJob
from embedded_agent.model.errors import InputError, NomadtuiError
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.rows import Caption
from widgets.source_area import SourceArea
from widgets.titles import set_titles

PAUSE_S = 0.12  # after a key, before the text is read


class SourcePane(Vertical):
    DEFAULT_CSS = """
    SourcePane { width: 1.4fr; }
    SourcePane > SourceArea { height: 1fr; }
    SourcePane > Caption { height: auto; max-height: 3; overflow: hidden; }
    """
    BINDINGS = [Binding("escape", "screen.back", "to the form", id="source.leave")]

    def __init__(self, workspace: Workspace, sources: Sources) -> None:
        super().__init__(classes="pane")
        self._workspace, self._sources = workspace, sources
        self.area, self._note = SourceArea(), Caption()
        self._source: JobSource | None = None
        self._folded: frozenset[JobField] = frozenset()  # the form's edits that the text shows
        self._sent = ""  # the text that the draft has, or is about to have
        self._pause: Timer | None = None
        self._gesture = object()

    def compose(self) -> ComposeResult:
        yield self.area
        yield self._note

    def show_draft(self) -> None:
        run, broken = self._workspace.run, self._sources.broken
        if not (run and run.source and self.area.is_mounted):
            return
        typing = self._pause or self._sources.is_reading(run.source.path)
        if typing and self._source and self._source.path == run.source.path:
            return  # the draft is about to catch up with the text
        self.flush()
        if not self._source:
            self.area.show(run.source.text)  # so that the cursor starts on the first edit
        if broken and broken.source.path == run.source.path:
            self._source, self._folded = broken.source, frozenset(broken.folded)
            note = _mistake(broken.error)
        else:
            self._source, self._folded = self._with_edits(run)
            apart = ", ".join(
                str(edit.field) for edit in run.edits if edit.field not in self._folded
            )
            note = [muted(f"Not in the text until it is written: {apart}")] if apart else []
        if self._source.text != self._sent:
            self._sent, self._gesture = self._source.text, object()
            self.area.show(self._sent)
        if self.area.read_only:
            note = [muted("Its line ends are mixed, so it is read-only here. E opens $EDITOR.")]
        self._note.show(note)
        set_titles(self, "Source", self._source.path)

    def _with_edits(self, run: RunJob) -> tuple[JobSource, frozenset[JobField]]:
        """The text with the edits of plain values. No variable or expression is replaced."""
        assert run.source
        try:
            indirect = {origin.field for origin in writeback.origins(run)} if run.edits else set()
            plain = [edit for edit in run.edits if edit.field not in indirect]
            if plain:
                bare = RunJob(run.base or run.job, source=run.source)
                folded = with_edits(bare, plain, self._workspace.state.rules) if indirect else run
                return writeback.rewrite(folded).source, frozenset(e.field for e in folded.edits)
        except NomadtuiError:
            pass  # the note says which edits the text lacks, and writing says why
        return run.source, frozenset()

    def on_text_area_changed(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(PAUSE_S, self.flush)

    def flush(self, *, asking: bool = False) -> None:
        """Read what has been typed. Nobody is asked for a variable in the middle of typing."""
        if self._pause:
            self._pause.stop()
            self._pause = None
        if not self._source or self.area.read_only:
            return
        if self.area.file_text != self._sent or (asking and self._sources.broken):
            self._sent = self.area.file_text
            source = with_text(self._source, self._sent)
            self._sources.adopt(source, self._folded, gesture=self._gesture, asking=asking)


def _mistake(error: NomadtuiError) -> list[Line]:
    words = str(error).partition("\n")[0]
    if isinstance(error, InputError) and error.line:
        words = f"line {error.line}: {error.message}"
    return [[Span(f"{UNICODE.bad} ", "error", True), Span(words, "error")]]
