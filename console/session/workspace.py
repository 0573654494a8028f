"""What every screen looks at: the cluster's state, the draft, and the plan of one on the other."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial

from msgspec import structs
from textual.signal import Signal

from console.clusters.conflicts import repairs
from console.clusters.protocol import Cluster
from console.committing.saved_plan import SavedPlan
from console.committing.service import Commit
from console.proposing.repository.gathering import Repository
from console.session.advice import Advice
from console.session.drafting.rebase import Rebaser
from console.session.drafting.replanner import Replanner
from console.session.drafting.undo import DraftHistory
from console.shell.services import Services
from embedded_agent.analysis.drift import Drift
from embedded_agent.model.draft import Change, Draft, RepairNode, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import SpecsNeeded, require_spec
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

FIRST_PLAN_WITHIN_S = 0.5
STATE_INTERVAL_S = 0.25  # however fast the cluster changes, screens hear of it this often


class Workspace:
    """Used from the UI loop alone."""

    def __init__(self, app: Services, cluster: Cluster) -> None:
        self._app = app
        self.cluster = cluster
        self.state = cluster.state
        self.namespace = "*"  # the one that lists show
        self.progress: tuple[str, int, int] | None = ("loading", 0, 0)  # None once loaded
        self.has_lists = False  # they may come before the nodes, and so before it is loaded
        self.history = DraftHistory(Draft())
        self.plan: Plan | None = None
        self.plan_error = ""  # why there is no plan
        self.planning = False  # `plan` is still that of an earlier draft
        self.advice = Advice()
        self.saved_plan: tuple[SavedPlan, Draft] | None = None  # if one is open for review
        self.commit: Commit | None = None  # while it writes
        self.repository = Repository()  # the files that the console was opened on
        self.drift: Drift | None = None  # if they are a folder's, once it has been compared
        self.edited_job: JobKey | None = None
        self.state_changed: Signal[None] = Signal(app, "state")
        self.draft_changed: Signal[None] = Signal(app, "draft")
        self.plan_changed: Signal[None] = Signal(app, "plan")
        self.advice_changed: Signal[None] = Signal(app, "advice")
        self.progress_changed: Signal[None] = Signal(app, "progress")
        self._replanner = Replanner(app, cluster, self._planned)
        self._rebaser = Rebaser()
        self._repairs: tuple[RepairNode, ...] = ()
        self._state_is_due = False

    @property
    def draft(self) -> Draft:
        return self.history.current

    @property
    def loaded(self) -> bool:
        return self.progress is None

    @property
    def run(self) -> RunJob | None:
        """The staged job that the editor shows."""
        jobs = self.draft.jobs
        return next((run for run in jobs if run.job.key == self.edited_job), next(iter(jobs), None))

    def report_progress(self, what: str, done: int, total: int) -> None:
        """From any thread."""
        if self.progress is not None:
            self.progress = what, done, total
            self._app.on_ui(self.progress_changed.publish, None)

    def set_progress(self, progress: tuple[str, int, int] | None) -> None:
        self.progress = progress
        self.progress_changed.publish(None)

    def show_early(self, state: ClusterState) -> None:
        """From any thread: the lists of a cluster that is still being loaded."""

        def show() -> None:
            if not self.loaded:
                self.state, self.has_lists = state, True
                self.state_changed.publish(None)

        self._app.on_ui(show)

    def with_specs(self, work: Callable[[], object]) -> None:
        """Do it now or, if it needs jobs that have not been read, again once they have been.

        So `work` takes its jobs from `state`, and changes nothing before it has looked at them.
        """

        def again(_: ClusterState) -> None:
            self.take_state()
            self.with_specs(work)

        try:
            work()
        except NomadtuiError as error:
            self._app.tell_error(error)
        except SpecsNeeded as needed:
            if self.loaded and self.state.unread(needed.keys):
                read = partial(self.cluster.read_specs, needed.keys)
                self._app.before_next_key("Reading from the cluster", read, again)
            else:
                self._app.tell("That job is still being read. Try again.", "warning")

    def connect(self, cluster: Cluster, draft: Draft) -> None:
        """Start over on a cluster that has been loaded."""
        self.cluster, self.state, self.progress, self.plan = cluster, cluster.state, None, None
        self.namespace, self._rebaser, self.drift = "*", Rebaser(), None
        self.has_lists, self._replanner.cluster = True, cluster
        self._repairs = ()
        self.history = DraftHistory(self._with_repairs(self.rebase(draft)))
        self.planning, self.advice = True, Advice()
        self._replanner.stop()
        self.draft_changed.publish(None)
        # Planning would hold up the first frame, so it waits for it, unless a dialog is in the way.
        plan_once = cache(lambda: self._replanner.plan(self.state, self.draft))
        self._app.call_after_refresh(plan_once)
        self._app.set_timer(FIRST_PLAN_WITHIN_S, plan_once)
        self.state_changed.publish(None)
        cluster.watch(self._cluster_changed)

    def interrupt_commit(self) -> None:
        if self.commit:
            self.commit.interrupt()

    def close(self) -> None:
        self.interrupt_commit()
        self._replanner.stop()
        self.cluster.close()

    def set_draft(self, draft: Draft, gesture: object = None) -> None:
        if draft != self.draft:
            self.history.record(draft, gesture)
            self._draft_moved()

    def stage(self, *changes: Change, gesture: object = None) -> None:
        draft = self.draft
        for change in changes:
            draft = draft.stage(change)
        self.set_draft(draft, gesture)

    def replace(self, old: RunJob, new: RunJob, gesture: object = None) -> None:
        """In the same place, though the job may have another name now."""
        if self.run is old:
            self.edited_job = new.job.key
        changes = tuple(new if each is old else each for each in self.draft.changes)
        self.set_draft(structs.replace(self.draft, changes=changes), gesture)

    def toggle_promotion(self) -> bool:
        self.set_draft(structs.replace(self.draft, promote=not self.draft.promote))
        return self.draft.promote

    def advise(self, advice: Advice) -> None:
        """About the draft as it is now. All but its usage goes when the draft changes."""
        self.advice = advice
        self.advice_changed.publish(None)

    def unstage(self, change: Change) -> None:
        self.set_draft(self.draft.unstage(change))

    def open_job(self, job: Job) -> None:
        """Show the cluster's copy of a job in the editor, unless the job is staged already."""
        self.edited_job = require_spec(job).key
        if any(run.job.key == job.key for run in self.draft.jobs):
            self.draft_changed.publish(None)
        else:
            self.stage(RunJob(job))

    def committed(self, done: Iterable[Change]) -> None:
        """Jobs stay open in the editor. Whatever else was done leaves the draft."""
        self.take_state()
        draft, self.saved_plan, self.commit = self.draft, None, None
        for change in done:
            if not isinstance(change, RunJob) and change in draft.changes:
                draft = draft.unstage(change)
        self.history.record(draft)
        self._draft_moved()  # even for the same draft, as its plan has been carried out

    def undo(self) -> None:
        self.history.undo()
        self._draft_moved()

    def redo(self) -> None:
        self.history.redo()
        self._draft_moved()

    def show_namespace(self, namespace: str) -> None:
        self.namespace = namespace
        self.state_changed.publish(None)

    def rebase(self, draft: Draft) -> Draft:
        """With the jobs that came from the cluster on their newest versions."""
        draft, problems = self._rebaser.rebase(draft, self.state, self.cluster.state)
        for problem in problems:
            self._app.tell(problem, "warning")
        return draft

    def _with_repairs(self, draft: Draft) -> Draft:
        """Those that the cluster needs now. One that the operator took out stays out."""
        needed = () if self.saved_plan else repairs(self.state)
        if needed == self._repairs:
            return draft
        self._repairs = needed
        rest = (each for each in draft.changes if not isinstance(each, RepairNode))
        return structs.replace(draft, changes=(*rest, *needed))

    def take_state(self) -> None:
        """Catch up with the cluster now."""
        self._state_is_due = False
        before, self.state = self.state, self.cluster.state
        if self.state is not before:
            rebased = self._with_repairs(self.rebase(self.draft))
            if rebased is self.draft:
                self._replanner.refresh(self.state, self.draft)
            else:
                self.history.current = rebased
                self._draft_moved()
        self.state_changed.publish(None)

    def _cluster_changed(self) -> None:
        if not self._state_is_due:
            self._state_is_due = True
            self._app.on_ui(self._app.set_timer, STATE_INTERVAL_S, self.take_state)

    def _draft_moved(self) -> None:
        self._replanner.stop()  # first, as it competes with what follows
        self.history.current = self.rebase(self.draft)
        self.planning, self.advice = True, Advice(usage=self.advice.usage)
        self.draft_changed.publish(None)
        self._replanner.plan(self.state, self.draft)

    def _planned(self, result: Plan | NomadtuiError) -> None:
        self.plan = result if isinstance(result, Plan) else None
        self.plan_error = "" if self.plan else str(result)
        self.planning = False
        self.plan_changed.publish(None)
