"""The lower half of the main screen: the verdict, the actions wave by wave, and the job's diff."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from console.screens.plan.diff import diff_lines
from console.session.drafting.sources import Sources
from console.session.workspace import Workspace
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.plan import verdict
from widgets.plan.rows import PlanRows
from widgets.rows import Caption, Stretched, TextRows
from widgets.titles import set_titles

DOTTED_WAVES = 12


class DiffRows(TextRows):
    # The screen's own keys, brought to the front of the footer.
    BINDINGS = [
        Binding("d", "screen.diff", "diff or plan", id="plan.diff"),
        Binding("v", "screen.unmask", "unmask", id="plan.unmask"),
    ]


class PlanPane(Vertical):
    SCOPED_CSS = False  # some rules start at the screen
    DEFAULT_CSS = """
    PlanPane > TextRows { height: auto; margin: 0 1; }
    PlanPane > #verdict { max-height: 5; overflow: hidden; }
    PlanPane > PlanRows { height: 1fr; }
    PlanPane > #reason { max-height: 1; overflow: hidden; }
    PlanPane > #diff { display: none; }
    .-tall PlanPane > #verdict { margin: 0 1 1 1; }
    .-tall PlanPane.-has-diff > #diff {
        display: block; max-height: 30%; border-top: solid $faint; border-title-color: $muted;
    }
    Screen PlanPane.-has-diff.-diff > #diff { display: block; height: 1fr; max-height: 100%; }
    PlanPane.-diff > PlanRows, PlanPane.-diff > #reason { display: none; }
    """

    def __init__(self, workspace: Workspace, sources: Sources) -> None:
        super().__init__(classes="pane")
        self._workspace, self._sources = workspace, sources
        self.rows, self.diff = PlanRows(), DiffRows(id="diff")
        self._verdict, self._reason = Caption(id="verdict"), Caption(id="reason")
        self.wave = 0  # 0 for them all
        self.wanted = ""
        self.masked = True
        self.shown: Plan | None = None
        self._diffed: tuple[object, ...] = ()

    def compose(self) -> ComposeResult:
        yield self._verdict
        yield self.rows
        yield self._reason
        yield self.diff

    @property
    def plan(self) -> Plan | None:
        """None while planning, so that an earlier draft's plan is never shown."""
        return None if self._workspace.planning else self._workspace.plan

    def show_plan(self) -> None:
        workspace, plan = self._workspace, self.plan
        self.shown = plan
        staged = plan if workspace.previewed.changes else None
        self.wave = min(self.wave, plan.waves) if plan else self.wave
        self._verdict.show(self._verdict_lines(plan))
        above = [*self._source_problem(), *self._staleness(staged)]
        self.rows.show(staged, above, workspace.advice.lines, wave=self.wave, wanted=self.wanted)
        badge = ["Plan ", verdict.badge(staged)] if staged else ["Plan"]
        wanted = Span(f" /{self.wanted}" if self.wanted else "", "accent")
        set_titles(self, [*badge, wanted], self._waves(staged))
        if plan:
            self.set_class(bool(plan.lost or plan.outages), "-loss")
        self.show_reason()
        self.show_diff()

    def show_reason(self) -> None:
        """Shows the current action's reason below the rows, if its own row has no room."""
        action = self.rows.current
        if action and self.rows.cuts_reasons:
            line: Line = [Span(f"{action.allocation.name}: ", action.kind), muted(action.reason)]
            self._reason.show([Stretched(lambda _: line)])
        else:
            self._reason.show([])

    def _verdict_lines(self, plan: Plan | None) -> list[Line]:
        workspace = self._workspace
        if not workspace.loaded:
            return [muted(f"Loading the cluster{UNICODE.ellipsis}")]
        if workspace.planning:
            return [muted(f"{UNICODE.busy} planning{UNICODE.ellipsis}")]
        if not plan:
            first, _, rest = workspace.plan_error.partition("\n")
            return [Span(f"{UNICODE.bad} {first}", "error", True), *rest.splitlines()]
        if not workspace.previewed.changes:
            return [
                muted("Nothing is staged. Edit a job or drain a node to see what would follow.")
            ]
        return verdict.summary(plan)

    def _source_problem(self) -> list[Line]:
        if not (broken := self._sources.broken):
            return []
        cause = str(broken.error).partition("\n")[0]
        words = f"Planned on the last good text. {cause}"
        return [[Span(f"{UNICODE.bad} ", "error", True), Span(words, "error")]]

    def _staleness(self, plan: Plan | None) -> list[Line]:
        if not (plan and self._workspace.saved_plan) or plan.checking:
            return []
        saved, draft = self._workspace.saved_plan
        if draft != self._workspace.draft:
            return [
                [Span(f"{UNICODE.marked} ", "accent"), f"Changed since {saved.path} was opened"]
            ]
        if stale := saved.staleness(draft, plan):
            return [[Span(" STALE ", "badge error"), Span(f" {stale}", "error")]]
        return [Span(f"{UNICODE.good} The saved plan {saved.path} still holds", "success")]

    def _waves(self, plan: Plan | None) -> Line:
        if not plan or plan.waves < 2:
            return ""
        on, off = Span(f"{UNICODE.on} ", "primary"), muted(f"{UNICODE.off} ")
        dots = []
        if plan.waves <= DOTTED_WAVES:
            dots = [on if wave == self.wave else off for wave in range(1, plan.waves + 1)]
        if self.wave:
            return [*dots, Span(f"wave {self.wave} of {plan.waves}", "primary", True)]
        return [*dots, plural(plan.waves, "wave")]

    def step_wave(self, by: int) -> None:
        if plan := self.plan:
            self.wave = (self.wave + by) % (plan.waves + 1)
            self.show_plan()
            self.rows.place_cursor(0)
            self.show_reason()

    def show_diff(self) -> None:
        state, runs = self._workspace.state, self._workspace.previewed.jobs
        self.set_class(bool(runs), "-has-diff")
        if not runs:
            self.remove_class("-diff")
        inputs = self.masked, runs, [state.jobs.get(run.job.key) for run in runs]
        in_view = self.has_class("-diff") or self.screen.has_class("-tall")
        is_read = not state.unread(run.job.key for run in runs)  # if not, planning reads them
        if runs and in_view and is_read and inputs != self._diffed:
            self._diffed = inputs
            self.diff.show(diff_lines(runs, state, masked=self.masked))

    def on_resize(self) -> None:
        self.call_after_refresh(self.show_reason)
        self.show_diff()

    def on_plan_rows_pointed(self) -> None:
        self.show_reason()
