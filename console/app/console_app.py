"""The console: its app-wide keys, and the wiring of its parts."""

from __future__ import annotations

import os
from collections.abc import Callable

from msgspec import structs
from textual.binding import Binding
from textual.driver import Driver
from textual.screen import Screen
from textual.worker import WorkerFailed

from console import paths
from console.app import leaving, menus, opening, theme_choice
from console.app.keymap import checked_commands, checked_keymap
from console.app.options import Launch
from console.app.places import TAB_NAMES, TABS
from console.app.trail import Trail
from console.app.views import COMMIT_DIALOG, WRITE_BACK, named, page_for
from console.clusters.choice import ClusterChoice
from console.clusters.jobs import job_in
from console.clusters.protocol import Cluster
from console.screens.frame import Frame
from console.screens.help import help_lines
from console.screens.links import Link
from console.screens.plan.screen import PlanScreen
from console.screens.protocol import Console
from console.session.advisor import Advisor
from console.session.drafting.recovery import Recovery
from console.session.drafting.sources import Sources
from console.session.run_session import RunSession
from console.session.usage import UsageWatch
from console.session.workspace import Workspace
from console.settings import load_settings
from embedded_agent.model.draft import Change, Draft, RunJob
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import JobOutline

NEED_A_CLUSTER = {"commit", "undo", "redo", "palette"}
NEED_LISTS = {"tab", "go", "go_to"}


class ConsoleApp(Console, inherit_bindings=False):
    TITLE = "nomadtui"
    ENABLE_COMMAND_PALETTE = False  # ours lists the live bindings
    ALLOW_SELECT = False  # Y copies; Textual's own selection crashes on a widget that has just gone
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]
    BINDINGS = [
        Binding("colon", "go_to", "go to", id="app.go_to",
                tooltip="go to a view, a namespace or a context"),
        Binding("ctrl+k", "go('search')", "search", id="app.search", show=False,
                tooltip="find any job, node or allocation"),
        Binding("question_mark,f1", "help", "help", id="app.help", tooltip="the keys of this view"),
        Binding("q,ctrl+c", "quit", "quit", id="app.quit"),
        Binding("ctrl+q", "quit", "quit", id="app.quit_typing", show=False),
        Binding("ctrl+z", "suspend_process", "suspend", id="app.suspend", show=False),
        Binding("ctrl+p", "palette", "find an action by name", id="app.palette", show=False),
        Binding("c", "commit", "commit the draft", id="app.commit", show=False),
        Binding("u", "undo", "undo", id="app.undo", show=False),
        Binding("U,ctrl+r", "redo", "redo", id="app.redo", show=False),
        Binding("ctrl+t", "choose_theme", "choose a theme", id="app.theme", show=False),
        *(
            Binding(str(number), f"tab({number})", f"go to {name}", id=f"go.{name}", show=False)
            for number, name in enumerate(TAB_NAMES, 1)
        ),
    ]  # fmt: skip

    tabs = TABS

    def __init__(self, cluster: Cluster, launch: Launch) -> None:
        self.launch, self.settings = launch, load_settings()
        theme = launch.theme or self.settings.theme
        super().__init__(theme, ascii=launch.ascii, folder=paths.config_dir() / "themes")
        if not launch.theme:
            theme_choice.wear_remembered_theme(self, self.settings)
        self.animation_level = "none"
        self._trail = Trail(self)
        self.failure: BaseException | None = None
        self.workspace = Workspace(self, cluster)
        self.sources = Sources(self, self.workspace)
        self.recovery = Recovery(self, self.workspace, self.sources)
        usage = UsageWatch(self, self.workspace, launch.prometheus, self.settings.rightsize)
        self.advisor = Advisor(self, self.workspace, self.sources, usage)
        self.runs = RunSession(self, self.workspace)
        self.keymap = checked_keymap(self.settings)
        self.own_commands = checked_commands(self.settings)
        self._choice = launch.choice  # of the cluster that is open

    def get_driver_class(self) -> type[Driver]:
        if os.name != "posix":
            return super().get_driver_class()
        from console.app.driver import TerminalDriver  # it imports termios

        return TerminalDriver

    def get_default_screen(self) -> Screen[None]:
        return PlanScreen()

    def on_load(self) -> None:
        self.advisor.start()  # before any screen, which then draws a draft and its advice together

    def on_mount(self) -> None:
        self.set_keymap(self.keymap)
        for problem in self.theme_problems:
            self.tell(problem, "warning")
        leaving.watch_for_hang_up(self)
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        opening.open_launch(self, self.launch, self.recovery, self.fail)

    def on_unmount(self) -> None:
        self.advisor.stop()
        self.runs.leave()
        self.recovery.close()
        self.workspace.close()

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self.exit()

    def _handle_exception(self, error: Exception) -> None:
        self.failure = self.failure or (error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which hold tokens and jobs' secrets."""
        self._close_messages_no_wait()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in NEED_LISTS:
            return self.workspace.has_lists
        return self.workspace.loaded or action not in NEED_A_CLUSTER

    def go(self, name: str) -> None:
        self._trail.go(name)

    def go_back(self) -> None:
        self._trail.back()

    def start_on(self, name: str) -> None:
        self._trail.start_on(name)

    def open_page(self, link: Link) -> None:
        self.push_screen(page_for(link))

    def edit_job(self, job: Job) -> None:
        def edit() -> None:
            is_outline = isinstance(job, JobOutline)
            self.workspace.open_job(job_in(self.workspace.state, job.key) if is_outline else job)
            self.go("plan")

        if not self.edit_file_of(job.key):
            self.workspace.with_specs(edit)

    def edit_file_of(self, job: JobKey, *, stage: bool = False) -> bool:
        return self.sources.open_file_of(job, lambda: self.go("plan"), stage=stage)

    def propose(self, *changes: Change) -> None:
        self.push_screen(named(COMMIT_DIALOG)(self.workspace.rebase(Draft(changes)), staged=False))

    def write_back(self, run: RunJob, then: Callable[[], None] = lambda: None) -> None:
        named(WRITE_BACK)(self, run, then)

    def action_commit(self) -> None:
        """A job that is only open is committed from the editor alone, where it can be seen."""
        in_editor = isinstance(self.screen, PlanScreen)
        draft = self.workspace.previewed if in_editor else self.workspace.draft
        if self.sources.broken:
            self.tell("The job's source has a mistake. Mend it or undo it first.", "warning")
        elif draft.changes:
            self.push_screen(named(COMMIT_DIALOG)(draft, staged=True))
        else:
            self.tell("Nothing is staged.")

    def action_undo(self) -> None:
        if not self.sources.forget_broken():
            self.workspace.undo()

    def action_redo(self) -> None:
        self.workspace.redo()

    def action_go(self, name: str) -> None:
        self.go(name)

    def action_tab(self, number: int) -> None:
        self.go(TAB_NAMES[number - 1])

    def action_back_to(self, depth: int) -> None:
        self._trail.back_to(depth)

    def action_namespace(self, namespace: str) -> None:
        self.workspace.show_namespace(namespace)

    def action_context(self, name: str) -> None:
        self._switch(ClusterChoice(context=name, read_only=self.launch.choice.read_only))

    def action_first_cluster(self) -> None:
        self._switch(self.launch.choice)

    def action_region(self, region: str) -> None:
        self._switch(structs.replace(self._choice, region=region))

    def _switch(self, choice: ClusterChoice) -> None:
        def switched() -> None:
            self._choice = choice

        opening.switch_context(self, choice, switched)

    def action_go_to(self) -> None:
        menus.go_to(self, self.settings)

    def action_palette(self) -> None:
        menus.palette(self, self.settings)

    def action_choose_theme(self) -> None:
        theme_choice.choose_theme(self, self.settings)

    def action_help(self) -> None:
        if isinstance(self.screen, Frame):
            self.notice(f"Keys: {self.screen.crumb}", help_lines(self.screen, self.keymap))

    async def action_quit(self) -> None:
        leaving.quit_or_ask(self, self.recovery)
