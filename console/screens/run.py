"""A run on the fleet map, with its progress and what it has done."""

import time

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from console.committing.runs import attending
from console.committing.runs.attending import Standing
from console.committing.runs.journal import RunRecord
from console.committing.runs.kinds import work_of
from console.committing.runs.report import headline, progress_words
from console.committing.runs.run import abort_preview, require_resumable
from console.committing.runs.undoing import Undoing
from console.reports.changes import describe
from console.screens.analyses.base import marked, span
from console.screens.frame import Frame
from console.screens.links import CoresLink
from console.session.run_session import RunSession
from themes.glyphs import UNICODE
from widgets.fleet_map import FleetMap
from widgets.fleet_map.cells import Mark
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, fit, muted
from widgets.rows import Caption, TextRows
from widgets.titles import set_titles

LOOK_S = 2  # between looks for a run that another process makes
MARKS: dict[attending.Mark, Mark] = {
    "to-do": Mark(UNICODE.dot, "muted", "to do"),
    "steered": Mark(UNICODE.off, "muted", "closed"),
    "moving": Mark(UNICODE.migrate, "migrate", "moving"),
    "receiving": Mark(UNICODE.gained, "gain", "receiving"),
    "working": Mark(UNICODE.marked, "warning", "patching"),
    "returning": Mark(UNICODE.busy, "secondary", "returning"),
    "done": Mark(UNICODE.good, "success", "done"),
    "failed": Mark(UNICODE.bad, "error", "failed"),
}


class RunMap(FleetMap):
    """Without the keys that would crowd the run's own out of a narrow key bar."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("regroup", "next_change")


class RunScreen(Frame):
    DEFAULT_CSS = """
    RunScreen #summary { height: auto; max-height: 40%; padding: 0 1; }
    RunScreen #panes { height: 1fr; }
    RunScreen FleetMap { width: 2fr; height: 1fr; }
    RunScreen #events { width: 1fr; height: 1fr; padding: 0 1; }
    RunScreen.-narrow #panes { layout: vertical; }
    RunScreen.-narrow FleetMap { width: 1fr; }
    RunScreen.-narrow #events { height: 30%; }
    """
    BINDINGS = [
        Binding("y", "done", "done", id="run.done",
                tooltip="say that your work on the drained nodes is done"),
        Binding("p", "pause", "pause", id="run.pause", tooltip="pause after the step under way"),
        Binding("t", "resume", "resume", id="run.resume",
                tooltip="go on with a run that is paused, has stopped or was cut short"),
        Binding("x", "abort", "abort", id="run.abort",
                tooltip="put back every count, and every node that is safe to use"),
    ]  # fmt: skip
    AUTO_FOCUS = "FleetMap"

    crumb = "Run"

    def __init__(self) -> None:
        super().__init__()
        self._summary = Caption(id="summary", classes="pane")
        self._events = TextRows(id="events", classes="pane")
        self._map = RunMap(classes="pane")
        self._actions: set[str] = set()

    @property
    def _session(self) -> RunSession:
        return self.console_app.runs

    def compose_body(self) -> ComposeResult:
        yield self._summary
        with Horizontal(id="panes"):
            yield self._map
            yield self._events

    def on_mount(self) -> None:
        set_titles(self._summary, "Run")
        set_titles(self._events, "Steps, the latest first")
        self._session.changed.subscribe(self, self._state_signalled)
        self._session.look()
        self.set_interval(LOOK_S, self._look)

    def called_up_again(self) -> None:
        self._session.look()

    def _look(self) -> None:
        if self.is_current:
            self._session.look()

    def state_changed(self) -> None:
        attendant = self._session.attendant
        standing = attendant.standing
        stands = standing.marks if standing else {}
        marks = {node_id: MARKS[each] for node_id, each in stands.items()}
        self._map.show(self.workspace.state, None, marks)
        self._summary.show(self._summary_of(standing))
        events = reversed(attendant.events.copy())
        steps: list[Line] = [[muted(_clock(at)), text] for at, text in events]
        self._events.show(steps or [muted("This console has taken no step.")])
        if (actions := self._possible_actions()) != self._actions:
            self._actions = actions
            self.refresh_bindings()

    def _summary_of(self, standing: Standing | None) -> list[Line]:
        if standing is None and self._session.is_active:
            return [marked(UNICODE.busy, "primary", "Starting the run.")]
        if standing is None:
            hint = muted("Start one from :maintenance or :rebalance.")
            return ["There is no run on this cluster.", hint]
        record, tally = standing.record, standing.record.tally
        parts = Part(tally.done, "success"), Part(tally.total - tally.done, "faint", UNICODE.free)
        lines: list[Line] = [span(headline(record), bold=True)]
        if record.status == "running":
            name = Span(f"{record.kind.capitalize()} ", bold=True)
            lines = [[name, *fit(Stack(parts), 24), f" {progress_words(standing)}"]]
        if activity := self._activity(standing):
            lines.append(activity)
        if record.summary:
            lines.append(marked(UNICODE.bad, "error", record.summary))
        return lines + [marked(UNICODE.warning, "warning", each) for each in record.left]

    def _activity(self, standing: Standing) -> Line:
        attendant, record = self._session.attendant, standing.record
        if not self._session.is_active:
            is_elsewhere = record.status == "running" or record.is_from_elsewhere
            return muted(f"{record.by} is making it, outside this console.") if is_elsewhere else ""
        if attendant.question:
            return marked(UNICODE.marked, "warning", f"{attendant.question}, and waiting for you.")
        if standing.activity == attending.PAUSED:
            return marked(UNICODE.off, "warning", "Paused.")
        pausing = muted("  It pauses after this step." if attendant.wish == "pause" else "")
        return [Span(f"{UNICODE.busy} ", "primary", True), standing.activity, pausing]

    def _possible_actions(self) -> set[str]:
        attendant = self._session.attendant
        if self._session.is_active:
            actions = {"abort", "resume" if attendant.wish == "pause" else "pause"}
            return actions | {"done"} if attendant.question else actions
        record = attendant.standing.record if attendant.standing else None
        if record is None or record.is_finished:
            return set()
        if record.is_from_elsewhere:
            return {"abort"}
        return set() if record.status == "running" else {"resume", "abort"}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("done", "pause", "resume", "abort") or action in self._actions

    @on(FleetMap.Opened)
    def _open(self, message: FleetMap.Opened) -> None:
        self.console_app.open_page(CoresLink(message.node_id))

    def action_done(self) -> None:
        attendant = self._session.attendant
        lines = [f"{attendant.question}.", "The run waits for them to be ready, and goes on."]
        self.console_app.confirm("Is your work there done?", lines, "Done", attendant.answered.set)

    def action_pause(self) -> None:
        self._wish("pause")

    def _wish(self, wish: attending.Wish) -> None:
        self._session.attendant.wish = wish
        self.state_changed()

    def action_resume(self) -> None:
        session, app = self._session, self.console_app
        if session.is_active:
            self._wish("run")
        elif standing := session.attendant.standing:
            record = standing.record

            def ask(lines: list[str]) -> None:
                app.confirm("Resume the run?", lines, "Resume", lambda: session.resume(record))

            app.background(lambda: list(work_of(record).still_to_do()), ask)

    def action_abort(self) -> None:
        session, cluster = self._session, self.workspace.cluster
        if not (standing := session.attendant.standing):
            return
        record, is_active = standing.record, session.is_active

        def preview() -> Undoing:
            if not is_active:
                require_resumable(cluster, record, abort=True)
            return abort_preview(cluster, record)

        self.console_app.background(preview, lambda undoing: self._ask_to_abort(record, undoing))

    def _ask_to_abort(self, record: RunRecord, undoing: Undoing) -> None:
        session, state = self._session, self.workspace.state
        lines: list[Line] = [
            marked(UNICODE.arrow, "primary", describe(each, state)) for each in undoing.changes
        ]
        lines += [marked(UNICODE.warning, "error", each) for each in undoing.warnings]
        lines += [marked(UNICODE.warning, "warning", each) for each in undoing.left]
        lines = lines or ["It holds nothing that has to be put back."]
        if session.is_active:
            lines.append(muted("That is as of now: the run goes on until you answer."))

        def abort() -> None:
            if session.is_active:
                self._wish("abort")
            else:
                session.resume(record, abort=True)

        owner = f"the run of {record.by}" if record.is_from_elsewhere else "the run"
        self.console_app.confirm(f"Abort {owner}?", lines, "Abort", abort)


def _clock(moment: float) -> str:
    return time.strftime("%H:%M:%S ", time.localtime(moment))
