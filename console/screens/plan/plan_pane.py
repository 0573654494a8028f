"""The lower half of the main screen: the verdict, the actions wave by wave, and the job's diff."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from console.drafting.sources import Sources
from console.workspace import Workspace
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.plan import verdict
from widgets.plan.rows import PlanRows
from widgets.rows import TextRows
from widgets.titles import set_titles

DOTTED_WAVES = 12


class PlanPane(Vertical):
    DEFAULT_CSS = """
    PlanPane > #verdict { height: auto; max-height: 5; margin: 0 1; overflow: hidden; }
    PlanPane > Horizontal { height: 1fr; }
    PlanPane PlanRows { width: 2fr; }
    PlanPane #diff { display: none; width: 1fr; padding-left: 1; }
    .-tall PlanPane > #verdict { margin-bottom: 1; }
    .-wide PlanPane.-has-diff #diff { display: block; border-left: solid $faint; }
    .-wide PlanPane.-diff #diff, .-narrow PlanPane.-diff #diff { display: block; border: none; }
    PlanPane.-diff PlanRows { display: none; }
    """

    def __init__(self, workspace: Workspace, sources: Sources) -> None:
        super().__init__(classes="pane")
        self._workspace, self._sources = workspace, sources
        self.rows, self.diff, self._verdict = PlanRows(), TextRows(), TextRows()
        self.diff.id, self._verdict.id, self._verdict.can_focus = "diff", "verdict", False
        self.wave = 0  # 0 for them all
        self.wanted = ""
        self.masked = True
        self._diffed: tuple[object, ...] = ()

    def compose(self) -> ComposeResult:
        yield self._verdict
        with Horizontal():
            yield self.rows
            yield self.diff

    @property
    def plan(self) -> Plan | None:
        """Never that of an earlier draft."""
        return None if self._workspace.planning else self._workspace.plan

    def show_plan(self) -> None:
        workspace, plan = self._workspace, self.plan
        staged = plan if workspace.draft.changes else None
        self.wave = min(self.wave, plan.waves) if plan else self.wave
        self._verdict.show(self._verdict_lines(plan))
        above = [*self._source_problem(), *self._staleness(staged)]
        self.rows.show(staged, above, workspace.advice.lines, wave=self.wave, wanted=self.wanted)
        badge = ["Plan ", verdict.badge(staged)] if staged else ["Plan"]
        wanted = Span(f" /{self.wanted}" if self.wanted else "", "accent")
        set_titles(self, [*badge, wanted], self._waves(staged))
        if plan:
            self.set_class(bool(plan.lost), "-loss")
        self.show_diff()

    def _verdict_lines(self, plan: Plan | None) -> list[Line]:
        workspace = self._workspace
        if not workspace.loaded:
            return [muted(f"Loading the cluster{UNICODE.ellipsis}")]
        if workspace.planning:
            return [muted(f"{UNICODE.busy} planning{UNICODE.ellipsis}"), ""]
        if not plan:
            first, _, rest = workspace.plan_error.partition("\n")
            return [Span(f"{UNICODE.bad} {first}", "error", True), *rest.splitlines()]
        if not workspace.draft.changes:
            return [
                muted("Nothing is staged. Edit a job or drain a node to see what would follow.")
            ]
        return [*verdict.alarm(plan), verdict.headline(plan), verdict.tally(plan)]

    def _source_problem(self) -> list[Line]:
        if not (broken := self._sources.broken):
            return []
        cause = str(broken.error).partition("\n")[0]
        words = f"{cause}. This is the plan of the last text that was a job."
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
        shown = range(1, plan.waves + 1) if plan.waves <= DOTTED_WAVES else ()
        dots = [
            Span(f"{UNICODE.on} ", "primary") if wave == self.wave else muted(f"{UNICODE.off} ")
            for wave in shown
        ]
        if self.wave:
            return [*dots, Span(f"wave {self.wave} of {plan.waves}", "primary", True)]
        return [*dots, plural(plan.waves, "wave")]

    def step_wave(self, by: int) -> None:
        if plan := self.plan:
            self.wave = (self.wave + by) % (plan.waves + 1)
            self.show_plan()
            self.rows.place_cursor(0)

    def show_diff(self) -> None:
        state, runs = self._workspace.state, self._workspace.draft.jobs
        self.set_class(bool(runs), "-has-diff")
        if not runs:
            self.remove_class("-diff")
        inputs = self.masked, runs, [state.jobs.get(run.job.key) for run in runs]
        in_view = self.has_class("-diff") or self.screen.has_class("-wide")
        if runs and in_view and inputs != self._diffed:
            from console.screens.plan.diff import diff_lines

            self._diffed = inputs
            self.diff.show(diff_lines(runs, state, masked=self.masked))

    def on_resize(self) -> None:
        self.show_diff()
