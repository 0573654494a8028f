"""The one way from the console to a changed cluster."""

from collections.abc import Sequence
from functools import partial

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import Binding

from console.clusters.protocol import Receipt
from console.clusters.specs import preview_on
from console.committing.expectation import PlanChanged
from console.committing.review import Reviewed, review
from console.committing.service import Commit
from console.screens.commit.review import intent_lines, review_lines, trouble_line
from console.screens.commit.rollout import RolloutDialog
from console.screens.protocol import console_of
from console.shell.dialogs.base import CANCEL, Answer, Dialog
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.planner import Stopped
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.rows import TextRows

COMMIT = Answer("Commit", "commit")
COMMIT_ANYWAY = Answer("Commit anyway", "commit", "error")
TAKE_DOWN = Answer("Commit, and take it down", "commit", "error")
STOP_HERE = Answer("Restart no more", "stop_here", "warning")


def _yes(reviewed: Reviewed) -> Answer:
    if reviewed.risk:
        return COMMIT_ANYWAY
    return TAKE_DOWN if reviewed.plan.outages else COMMIT


class CommitDialog(Dialog[None]):
    DEFAULT_CSS = "CommitDialog TextRows { margin-bottom: 1; }"
    BINDINGS = [
        Binding("y", "commit", "commit", id="commit.confirm"),
        Binding("a", "stage", "add to the draft", id="commit.stage"),
    ]

    answers = (CANCEL,)

    def __init__(self, draft: Draft, *, staged: bool) -> None:
        """`staged` is False for the changes of one action, which are not in the workspace."""
        super().__init__("Commit", large=True)
        # A commit promotes nothing, so its preview must not.
        self._draft, self._staged = structs.replace(draft, promote=False), staged
        self._shown: Reviewed | None = None  # what a yes would commit
        self._begun = self._writing = False
        self._text = TextRows()

    def compose_body(self) -> ComposeResult:
        yield self._text

    def on_mount(self) -> None:
        workspace = console_of(self).workspace
        self._wait("Planning", *self._ways_out)
        workspace.plan_changed.subscribe(self, self._review_when_planned)
        self._review_when_planned()

    def _review_when_planned(self, _: None = None) -> None:
        """Begin the review, once the workspace has finished planning the same draft."""
        workspace = console_of(self).workspace
        unfinished = workspace.planning or (workspace.plan and workspace.plan.checking)
        if not (self._begun or (unfinished and workspace.previewed == self._draft)):
            self._begun = True
            self._review()

    def _say(self, lines: Sequence[Line], *answers: Answer) -> None:
        workspace = console_of(self).workspace
        intent = intent_lines(workspace.cluster.identity, self._draft, workspace.state)
        self._text.show([*intent, *lines])
        self._text.action_far(-1)
        self.offer(*answers)

    def _wait(self, words: str, *answers: Answer) -> None:
        self._shown = None
        self._say(["", muted(f"{UNICODE.busy} {words}{UNICODE.ellipsis}")], *answers)

    @property
    def _ways_out(self) -> list[Answer]:
        return [CANCEL] if self._staged else [CANCEL, Answer("Stage", "stage", "accent")]

    def _review(self, news: Sequence[Line] = ()) -> None:
        workspace = console_of(self).workspace
        cluster, draft = workspace.cluster, self._draft
        shown = None if workspace.planning or workspace.previewed != draft else workspace.plan

        def work() -> Reviewed:
            state = cluster.state
            is_current = shown and shown.state is state and not shown.checking
            try:
                plan = (
                    shown if shown and is_current else preview_on(cluster, draft, self._is_closed)
                )
            except Stopped:
                raise NomadtuiError("cancelled") from None
            return review(cluster, draft, plan)

        self._wait("Planning, and asking for the cluster's own view", *self._ways_out)
        console_of(self).background(work, lambda found: self._show(found, news), self._failed)

    def _is_closed(self) -> bool:
        return not self.is_running

    def _show(self, reviewed: Reviewed, news: Sequence[Line]) -> None:
        if not self.is_attached:
            return
        lines = [*news, *review_lines(self._draft, reviewed.plan, reviewed.review)]
        self.box.set_class(bool(reviewed.risk or reviewed.plan.outages), "-danger")
        if reviewed.refusal:
            refusal = trouble_line(f"Cannot be committed: {reviewed.refusal}")
            self._say(["", refusal, *lines], *self._ways_out)
            return
        self._shown = reviewed
        self._say(lines, *self._ways_out, _yes(reviewed))

    def _failed(self, error: NomadtuiError) -> None:
        self._writing, console_of(self).workspace.commit = False, None
        if not self.is_attached:
            return
        if isinstance(error, PlanChanged):
            self._ask_again(error)
        else:
            first, *rest = str(error).splitlines()
            self._say(["", trouble_line(first), *rest], *self._ways_out)

    def _ask_again(self, change: PlanChanged) -> None:
        workspace = console_of(self).workspace
        workspace.take_state()
        self._draft = workspace.rebase(self._draft)
        news: list[Line] = [
            "",
            Span(" NOTHING WAS COMMITTED: THE PLAN HAS CHANGED ", "badge warning"),
        ]
        news += [[Span(f"{UNICODE.warning} ", "warning"), reason] for reason in change.reasons]
        if change.overtaken and any(run.source for run in self._draft.jobs):
            news.append(Span("Committing a file replaces that change; see the diff.", "warning"))
        self._review(news)

    def action_commit(self) -> None:
        if not self._shown:
            return
        app = console_of(self)
        warn = partial(app.on_ui, lambda text: app.tell(text, "warning"))
        # Any risk is on the screen, and in the label of the answer that was chosen.
        commit = app.workspace.commit = Commit(
            app.workspace.cluster,
            self._shown,
            force=True,
            warn=warn,
            progress=partial(app.on_ui, self._between_restarts),
        )

        def done(receipt: Receipt) -> None:
            self._writing = False
            app.workspace.committed(receipt.done)
            self.close()
            app.push_screen(RolloutDialog(commit))

        self._writing = True
        self._wait("Committing")
        app.background(commit.run, done, self._failed)

    def _between_restarts(self, summary: str) -> None:
        if self._writing:
            self._wait(summary, STOP_HERE)

    def action_stop_here(self) -> None:
        console_of(self).workspace.interrupt_commit()

    def action_stage(self) -> None:
        if not (self._staged or self._writing):
            app = console_of(self)
            self.close()
            app.workspace.stage(*self._draft.changes)
            app.go("plan")

    def action_close(self) -> None:
        if not self._writing:  # it cannot be called back, so its result has to be seen
            self.close()
