"""The one way from the console to a changed cluster."""

from collections.abc import Sequence

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import Binding

from console.clusters.protocol import Receipt, Review
from console.committing import history
from console.committing import service as committing
from console.screens.commit.review import intent_lines, review_lines, trouble_line
from console.screens.commit.rollout import RolloutDialog
from console.screens.protocol import console_of
from console.shell.dialogs.base import CANCEL, Answer, Dialog
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.scheduler.planner import Stopped, preview
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.rows import TextRows


class CommitDialog(Dialog[None]):
    DEFAULT_CSS = "CommitDialog TextRows { margin-bottom: 1; }"
    BINDINGS = [
        Binding("y", "commit", "commit", id="commit.confirm"),
        Binding("s", "stage", "add to the draft", id="commit.stage"),
    ]

    answers = (CANCEL,)

    def __init__(self, draft: Draft, *, staged: bool) -> None:
        """A draft that is not `staged` is an action's own, and leaves the workspace's alone."""
        super().__init__("Commit", large=True)
        # A commit promotes nothing, so its preview must not.
        self._draft, self._staged = structs.replace(draft, promote=False), staged
        self._plan: Plan | None = None  # what a yes would commit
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
        """Planning the same draft beside the workspace would only take twice as long."""
        workspace = console_of(self).workspace
        unfinished = workspace.planning or (workspace.plan and workspace.plan.checking)
        if not (self._begun or (unfinished and workspace.draft == self._draft)):
            self._begun = True
            self._review()

    def _say(self, lines: Sequence[Line], *answers: Answer) -> None:
        workspace = console_of(self).workspace
        intent = intent_lines(workspace.cluster.identity, self._draft, workspace.state)
        self._text.show([*intent, *lines])
        self._text.action_far(-1)
        self.offer(*answers)

    def _wait(self, words: str, *answers: Answer) -> None:
        self._plan = None
        self._say(["", muted(f"{UNICODE.busy} {words}{UNICODE.ellipsis}")], *answers)

    @property
    def _ways_out(self) -> list[Answer]:
        return [CANCEL] if self._staged else [CANCEL, Answer("Stage", "stage", "accent")]

    def _review(self, news: Sequence[Line] = ()) -> None:
        workspace = console_of(self).workspace
        cluster, draft = workspace.cluster, self._draft
        shown = None if workspace.planning or workspace.draft != draft else workspace.plan

        def work() -> tuple[Plan, Review, str]:
            state = cluster.state
            is_current = shown and shown.state is state and not shown.checking
            try:
                plan = shown if shown and is_current else preview(state, draft, self._is_closed)
            except Stopped:
                raise NomadtuiError("cancelled") from None
            if refusal := cluster.refusal(draft):
                return plan, Review(), refusal
            try:
                return plan, cluster.review(draft, plan), ""
            except NomadtuiError as error:
                return plan, Review(), str(error)

        self._wait("Planning, and asking for the cluster's own view", *self._ways_out)
        console_of(self).background(work, lambda found: self._reviewed(*found, news), self._failed)

    def _is_closed(self) -> bool:
        return not self.is_running

    def _reviewed(self, plan: Plan, review: Review, refusal: str, news: Sequence[Line]) -> None:
        if not self.is_attached:
            return
        lines = [*news, *review_lines(self._draft, plan, review)]
        risky = plan.verdict != "fits" or bool(review.disagreements)
        self.box.set_class(risky, "-danger")
        if refusal:
            self._say(
                ["", trouble_line(f"Cannot be committed: {refusal}"), *lines], *self._ways_out
            )
            return
        self._plan = plan
        yes = Answer("Commit anyway", "commit", "error") if risky else Answer("Commit", "commit")
        self._say(lines, *self._ways_out, yes)

    def _failed(self, error: NomadtuiError) -> None:
        self._writing = False
        if not self.is_attached:
            return
        if isinstance(error, committing.PlanChanged):
            self._ask_again(error)
        else:
            first, *rest = str(error).splitlines()
            self._say(["", trouble_line(first), *rest], *self._ways_out)

    def _ask_again(self, change: committing.PlanChanged) -> None:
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
        if not (confirmed := self._plan):
            return
        app, draft = console_of(self), self._draft
        cluster = app.workspace.cluster

        def work() -> tuple[Plan, Receipt]:
            plan, receipt = committing.commit(cluster, draft, confirmed)
            try:
                history.record(cluster.identity, draft, plan, receipt)
            except NomadtuiError as error:
                app.on_ui(app.tell, f"It is not in the history: {error}", "warning")
            return plan, receipt

        def done(result: tuple[Plan, Receipt]) -> None:
            self._writing = False
            app.workspace.committed(result[1].done)
            self.close()
            app.push_screen(RolloutDialog(*result))

        self._writing = True
        self._wait("Committing")
        app.background(work, done, self._failed)

    def action_stage(self) -> None:
        if not (self._staged or self._writing):
            app = console_of(self)
            self.close()
            app.workspace.stage(*self._draft.changes)
            app.go("plan")

    def action_close(self) -> None:
        if not self._writing:  # it cannot be called back, so its result has to be seen
            self.close()
