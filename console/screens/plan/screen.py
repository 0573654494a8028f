"""The main screen: a job's resources, a node's cores, and the plan that links them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical

from console.reports.changes import describe
from console.screens.analyses.keys import ANSWER_KEYS
from console.screens.frame import Frame
from console.screens.plan.editor_pane import EditorPane
from console.screens.plan.external_editor import edit_outside
from console.screens.plan.map_pane import MapPane
from console.screens.plan.pickers import pick_job, pick_node
from console.screens.plan.plan_pane import PlanPane
from console.shell.pacing import FrameHold
from embedded_agent.model.draft import RunJob, WhatIf
from embedded_agent.model.plan import Plan
from widgets.lines import Span
from widgets.plan.lines import action_details
from widgets.staged import StagedList
from widgets.titles import set_titles

if TYPE_CHECKING:
    from console.screens.plan.source_pane import SourcePane

# The old plan stays up for this long, so that a quick one replaces it without a flicker.
BLANK_AFTER_S = 0.12
HOLD_FRAME_S = 0.03
NEED_A_JOB = {"source", "external_editor", "write", "diff", "unmask"}


class PlanScreen(Frame):
    DEFAULT_CSS = """
    PlanScreen #top { height: 12; max-height: 60%; }
    PlanScreen.-tall #top { height: 50%; }
    PlanScreen #draft { width: 36; max-width: 50%; }
    PlanScreen.-wide #draft { width: 46; }
    PlanScreen EditorPane, PlanScreen PlanPane { height: 1fr; }
    PlanScreen StagedList { display: none; height: auto; max-height: 45%; }
    PlanScreen MapPane { width: 1fr; height: 1fr; }
    PlanScreen.-source #top { height: 60%; }
    PlanScreen.-source.-wide #draft { width: 38; }
    PlanScreen.-source.-narrow MapPane { display: none; }
    PlanScreen.-source.-narrow #draft { width: 30; }
    """
    AUTO_FOCUS = "Form"
    BINDINGS = [
        Binding("c", "app.commit", "commit", id="app.commit", tooltip="review and commit it all"),
        Binding("ctrl+s", "write", "write", id="plan.write", tooltip="write the edits to the file"),
        Binding("e", "source", "source", id="plan.source", tooltip="show or hide the job's source"),
        *ANSWER_KEYS,
        Binding("u", "app.undo", "undo", id="app.undo"),
        Binding("right_square_bracket", "wave(1)", "wave", key_display="[ ]", id="plan.next_wave",
                tooltip="next wave, with the core map following"),
        Binding("left_square_bracket", "wave(-1)", "previous wave", id="plan.previous_wave",
                show=False),
        Binding("d", "diff", "diff", id="plan.diff", tooltip="the job's diff, field by field"),
        Binding("v", "unmask", "unmask", id="plan.unmask", show=False,
                tooltip="show or mask the values that the diff hides"),
        Binding("n", "node", "node", id="plan.node", tooltip="choose the node on the core map"),
        Binding("o", "open_job", "open", id="plan.open", tooltip="edit one of the cluster's jobs"),
        Binding("slash", "filter", "filter", id="plan.filter",
                tooltip="filter the plan's actions, or find a core"),
        Binding("E", "external_editor", "open the job's file in $EDITOR", id="plan.editor",
                show=False),
        Binding("P", "promote", "preview past canaries, or up to them", id="plan.promote",
                show=False),
    ]  # fmt: skip

    crumb = "Plan"

    def compose_body(self) -> ComposeResult:
        workspace, sources = self.workspace, self.console_app.sources
        self.editor, self.staged = EditorPane(workspace, sources), StagedList(classes="pane")
        self.core_map, self.plan_pane = MapPane(workspace), PlanPane(workspace, sources)
        self.source: SourcePane | None = None
        self._hold = FrameHold(self.app)
        with Horizontal(id="top"):
            with Vertical(id="draft"):
                yield self.editor
                yield self.staged
            yield self.core_map
        yield self.plan_pane

    def on_mount(self) -> None:
        self.workspace.draft_changed.subscribe(self, self._draft_changed, immediate=True)
        self.workspace.advice_changed.subscribe(self, self._advice_changed)
        self._offered: tuple[bool, ...] = ()
        self._draft_changed()

    def _draft_changed(self, _: None = None) -> None:
        self.editor.show_draft()
        self._show_staged()
        if self.source and self.workspace.run and self.workspace.run.source:
            self.source.show_draft()
        elif self.source:
            self.close_source()
        if self.workspace.planning and self.workspace.plan:
            if self.is_active:  # an edit and its plan are painted together
                self._hold.begin(HOLD_FRAME_S)
            self.set_timer(BLANK_AFTER_S, partial(self._blank, self.workspace.plan))
        else:
            self.plan_changed()

    def _blank(self, outdated: Plan) -> None:
        if self.workspace.planning and self.workspace.plan is outdated:
            self.plan_changed()

    def _advice_changed(self, _: None) -> None:
        if self.editor.advice is not self.workspace.advice:
            self.editor.show_draft()
        if not self.workspace.planning:
            self.plan_pane.show_plan()
        self._show_keys()

    def _show_staged(self) -> None:
        changes = self.workspace.draft.changes
        self.staged.display = any(each is not self.workspace.run for each in changes)
        if self.staged.display:
            words = [describe(change, self.workspace.state) for change in changes]
            roles = ["accent" if isinstance(each, WhatIf) else "foreground" for each in changes]
            self.staged.show(list(map(Span, words, roles)))
            set_titles(self.staged, f"Staged: {len(changes)}")
        elif self.staged.has_focus:
            self.set_focus(self.editor.form)

    def state_changed(self) -> None:
        self._show_staged()

    def plan_changed(self) -> None:
        self.plan_pane.show_plan()
        self._show_map()
        self._show_keys()
        self._hold.end()

    def _show_keys(self) -> None:
        varying = "wave", "write", "open_job", "nearest_fit"
        offered = tuple(self.check_action(action, ()) for action in varying)
        if offered != self._offered:
            self._offered = offered
            self.refresh_bindings()

    def _show_map(self) -> None:
        pane = self.plan_pane
        self.core_map.follow(pane.plan, pane.rows.current, pane.wave)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        workspace = self.workspace
        if action == "wave":
            return bool(workspace.plan and workspace.plan.waves > 1)
        if action == "nearest_fit":
            return bool(self.console_app.advisor.suggestions)
        if action in ("node", "open_job", "filter", "promote"):
            return workspace.loaded
        return workspace.run is not None or action not in NEED_A_JOB

    def on_plan_rows_pointed(self) -> None:
        self.core_map.pinned = ""
        self._show_map()

    def on_plan_rows_opened(self) -> None:
        if action := self.plan_pane.rows.current:
            title = f"{action.kind.capitalize()} {action.allocation.name}"
            self.console_app.notice(title, list(action_details(action)))

    def on_staged_list_removed(self, message: StagedList.Removed) -> None:
        for change in self.workspace.draft.changes[message.index : message.index + 1]:
            sources = self.console_app.sources
            if sources.broken and sources.run_of(sources.broken.source.path) is change:
                sources.forget_broken()
            self.workspace.unstage(change)

    def on_staged_list_opened(self, message: StagedList.Opened) -> None:
        for change in self.workspace.draft.changes[message.index : message.index + 1]:
            if isinstance(change, RunJob):
                self.workspace.open_job(change.job)
                self.set_focus(self.editor.form)

    def action_nearest_fit(self) -> None:
        self.console_app.advisor.stage_nearest()

    def action_wave(self, by: int) -> None:
        self.plan_pane.step_wave(by)
        self.on_plan_rows_pointed()

    def action_diff(self) -> None:
        pane = self.plan_pane
        pane.toggle_class("-diff")
        pane.show_diff()
        self.set_focus(pane.diff if pane.has_class("-diff") else self.editor.form)

    def action_unmask(self) -> None:
        self.plan_pane.masked = not self.plan_pane.masked
        self.plan_pane.show_diff()
        self.console_app.tell(
            f"Env, config and the like are {'masked' if self.plan_pane.masked else 'shown'}"
        )

    def action_filter(self) -> None:
        """With no actions to filter, it finds a core on the map."""
        plan = self.workspace.plan
        if self.plan_pane.wanted or (plan and plan.actions):
            self.console_app.filter(self.plan_pane.wanted, self._filter_by)
        else:
            self.set_focus(self.core_map)
            self.core_map.action_find()

    def _filter_by(self, wanted: str) -> None:
        self.plan_pane.wanted = wanted
        self.plan_changed()

    def action_promote(self) -> None:
        promote = self.workspace.toggle_promotion()
        self.console_app.tell(f"The preview {'goes past' if promote else 'stops at'} canaries")

    def action_node(self) -> None:
        def chosen(node_id: str) -> None:
            self.core_map.pinned = node_id
            self._show_map()

        pick_node(self.console_app, chosen)

    def action_open_job(self) -> None:
        pick_job(self.console_app)

    def action_write(self) -> None:
        if run := self.workspace.run:
            self.console_app.write_back(run)

    def action_external_editor(self) -> None:
        if run := self.workspace.run:
            edit_outside(self.console_app, run)

    async def action_source(self) -> None:
        from console.screens.plan.source_pane import SourcePane

        if self.source:
            self.close_source()
        elif not (self.workspace.run and self.workspace.run.source):
            self.console_app.tell("This job came from the cluster, so it has no file here.")
        else:
            self.source = SourcePane(self.workspace, self.console_app.sources)
            self.add_class("-source")
            await self.query_one("#top").mount(self.source, before=self.core_map)
            if self.source:
                self.source.show_draft()
                self.set_focus(self.source.area)

    def close_source(self) -> None:
        source, self.source = self.source, None
        if source:
            source.flush()
            if source.has_focus_within:
                self.set_focus(self.editor.form)
            source.remove()
            self.remove_class("-source")

    def action_back(self) -> None:
        """Undoes one thing that was opened or narrowed. With none left, it leaves the plan."""
        pane = self.plan_pane
        if self.source and self.source.has_focus_within:
            self.source.flush(asking=True)
        elif pane.has_class("-diff"):
            pane.remove_class("-diff")
        elif pane.wanted or pane.wave:
            pane.wave = 0
            self._filter_by("")
            return
        elif self.source:
            self.close_source()
        else:
            super().action_back()
        self.set_focus(self.editor.form)
