"""The console's run: it works on a thread of its own, whichever view is in front.

The engine is imported when a run is first needed, as it would slow the console's first frame.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.signal import Signal

from console.clusters.protocol import Cluster
from console.committing.runs import unfinished
from console.committing.runs.attending import Operator, Standing
from console.committing.runs.journal import RunRecord
from console.committing.runs.locks import NoSharedLock
from console.committing.runs.report import headline
from console.session.workspace import Workspace
from console.shell.services import Services
from embedded_agent.model.errors import NomadtuiError

if TYPE_CHECKING:
    from console.committing.runs.work import Work

KEPT_EVENTS = 500
REDRAW_S = 0.2
LEAVE_WITHIN_S = 10  # time to reopen the nodes that it has steered work away from

Course = Callable[[Cluster, Operator, bool], RunRecord]  # the flag says that a local lock will do


class Attendant(Operator):
    """The run writes here from its thread, and the UI loop reads."""

    dwell_s = 0.4

    def __init__(self, changed: Callable[[], None], asked: Callable[[str], None]) -> None:
        self._changed, self._asked = changed, asked
        self.standing: Standing | None = None
        self.events: deque[tuple[float, str]] = deque(maxlen=KEPT_EVENTS)
        self.question = ""
        self.answered = threading.Event()

    def tell(self, text: str) -> None:
        self.events.append((time.time(), text))
        self._changed()

    def show(self, standing: Standing) -> None:
        self.standing = standing
        self._changed()

    def confirm(self, question: str) -> bool:
        self.answered.clear()
        self.question = question
        self._asked(question)
        self._changed()
        while not self.answered.wait(REDRAW_S) and self.wish not in ("abort", "leave"):
            pass
        self.question = ""
        return self.answered.is_set()


class RunSession:
    """Used from the UI loop alone."""

    def __init__(self, app: Services, workspace: Workspace) -> None:
        self._app, self._workspace = app, workspace
        self.changed: Signal[None] = Signal(app, "run")
        self.attendant = self._new_attendant()
        self.is_active = False  # this console is making a run
        self._ended = threading.Event()
        self._is_redraw_due = False

    def start(self, work: Work) -> None:
        """Start a run of work that has been confirmed."""

        def course(cluster: Cluster, operator: Operator, local_lock: bool) -> RunRecord:
            from console.committing.runs.run import Run

            return Run.start(cluster, work, local_lock=local_lock).proceed(operator)

        if not self.is_active:
            self.attendant = self._new_attendant()
        self._attend(course)

    def resume(self, record: RunRecord, *, abort: bool = False) -> None:
        def course(cluster: Cluster, operator: Operator, local_lock: bool) -> RunRecord:
            from console.committing.runs.run import Run

            run = Run.resume(cluster, record, local_lock=local_lock)
            return run.abort(operator) if abort else run.proceed(operator)

        self._attend(course)

    def look(self) -> None:
        """Look for a run that some other process is making, or has left unfinished."""
        cluster, attendant = self._workspace.cluster, self.attendant
        shown = attendant.standing.record.id if attendant.standing else ""

        def find() -> Standing | None:
            from console.committing.runs.kinds import standing_of

            records = unfinished.unfinished_runs(cluster)
            if shown and not records:
                records = [r for r in unfinished.runs_on(cluster.identity)[0] if r.id == shown]
            return standing_of(records[0]) if records else None

        def found(standing: Standing | None) -> None:
            if not self.is_active and attendant is self.attendant:
                if standing and standing.record.id != shown:
                    attendant.events.clear()
                attendant.standing = standing
                self.changed.publish(None)

        if not self.is_active:
            self._app.background(find, found, lambda _: None)

    def leave(self) -> None:
        """The run stays unfinished. This blocks for a moment, so it is for the app's end."""
        if self.is_active:
            self.attendant.wish = "leave"
            self._ended.wait(LEAVE_WITHIN_S)

    def _attend(self, course: Course, local_lock: bool = False) -> None:
        if self.is_active:
            self._app.tell("A run is under way already.", "warning")
            return
        cluster, attendant = self._workspace.cluster, self.attendant
        self.is_active, attendant.wish = True, "run"
        self._ended.clear()

        def work() -> RunRecord:
            try:
                return course(cluster, attendant, local_lock)
            finally:
                self._ended.set()

        def ended(record: RunRecord) -> None:
            self.is_active = False
            self.changed.publish(None)
            self._app.tell(headline(record).text, "information" if record.is_finished else "error")

        def refused(error: NomadtuiError) -> None:
            self.is_active = False
            self.changed.publish(None)
            if not isinstance(error, NoSharedLock):
                self._app.tell_error(error)
                return
            why = f"The cluster cannot be locked: {error.reason}."
            lines = [why, "Go on only if you know that nobody else will start a run."]
            title = "Run with only this workstation locked?"
            self._app.confirm(title, lines, "Run", lambda: self._attend(course, True))

        self._app.background(work, ended, refused)
        self.changed.publish(None)

    def _new_attendant(self) -> Attendant:
        def asked(question: str) -> None:
            self._app.on_ui(self._app.tell, f"{question}. See :run", "warning")

        return Attendant(self._redraw_soon, asked)

    def _redraw_soon(self) -> None:
        """Schedule a redraw, unless one is due. Any thread may call this."""
        if not self._is_redraw_due:
            self._is_redraw_due = True
            self._app.on_ui(self._app.set_timer, REDRAW_S, self._redraw)

    def _redraw(self) -> None:
        self._is_redraw_due = False
        self.changed.publish(None)
