"""What every screen looks at: the cluster's state, the draft, and the plan of one on the other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

from msgspec import structs
from textual.signal import Signal

from console.clusters.conflicts import repairs
from console.clusters.protocol import Cluster
from console.committing.saved_plan import SavedPlan
from console.committing.service import Commit
from console.proposing.repository.gathering import Repository
from console.session.advice import Advice
from console.session.drafting.open_jobs import OpenJobs, is_covered_by, without_edits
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
        self.opened = OpenJobs()
        self.question: JobKey | None = None  # the job that the current screen asks about
        self.plan: Plan | None = None  # of `previewed`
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
        """The changes that the operator has staged."""
        return self.history.current

    @property
    def previewed(self) -> Draft:
        """What `plan` is made of.

        That is the job that the screen asks about, if any, and otherwise the draft. With nothing
        staged, it is the job in the editor.
        """
        draft = self.draft
        is_staged = any(run.job.key == self.question for run in draft.jobs)
        if self.question and self.question in self.state.jobs and not is_staged:
            return Draft((RunJob(self.state.jobs[self.question]),))
        if not draft.changes and (run := self.run):
            return draft.stage(run)
        return draft

    @property
    def loaded(self) -> bool:
        return self.progress is None

    @property
    def runs(self) -> dict[JobKey, RunJob]:
        """The jobs that the editor can show: the staged ones, then those that are only open."""
        staged = {run.job.key: run for run in self.draft.jobs}
        return staged | {key: run for key, run in self.opened.runs.items() if key not in staged}

    @property
    def run(self) -> RunJob | None:
        """The job that the editor shows."""
        runs = self.runs
        if self.edited_job in runs:
            return runs[self.edited_job]
        return next(iter(runs.values()), None)

    def is_staged(self, run: RunJob) -> bool:
        return any(each is run for each in self.draft.jobs)

    def report_progress(self, what: str, done: int, total: int) -> None:
        """Show how far loading has come. Any thread may call this."""
        if self.progress is not None:
            self.progress = what, done, total
            self._app.on_ui(self.progress_changed.publish, None)

    def set_progress(self, progress: tuple[str, int, int] | None) -> None:
        self.progress = progress
        self.progress_changed.publish(None)

    def show_early(self, state: ClusterState) -> None:
        """Show the lists of a cluster that is still being loaded. Any thread may call this."""

        def show() -> None:
            if not self.loaded:
                self.state, self.has_lists = state, True
                self.state_changed.publish(None)

        self._app.on_ui(show)

    def with_specs(self, work: Callable[[], object]) -> None:
        """Call `work` now, and again after reading any job that it turns out to need.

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

    def connect(self, cluster: Cluster, draft: Draft, opened: Iterable[RunJob] = ()) -> None:
        """Start over on a cluster that has been loaded. `opened` jobs are not staged."""
        self.cluster, self.state, self.progress, self.plan = cluster, cluster.state, None, None
        self.namespace, self._rebaser, self.drift = "*", Rebaser(), None
        self.has_lists, self._replanner.cluster = True, cluster
        self._repairs, self.opened, self.question = (), OpenJobs(), None
        for run in opened:
            self.opened.add(run)
        self.history = DraftHistory(self._meant(self._with_repairs(self.rebase(draft))))
        self.planning, self.advice = True, Advice()
        self._replanner.stop()
        self.draft_changed.publish(None)
        # Planning would hold up the first frame, so it waits for it, unless a dialog is in the way.
        plan_once = cache(lambda: self._replanner.plan(self.state, self.previewed))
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
        draft = self._meant(draft)
        if draft != self.draft:
            self.history.record(draft, gesture)
            self._draft_moved()

    def stage(self, *changes: Change, gesture: object = None) -> None:
        draft = self.draft
        for change in changes:
            draft = draft.stage(change)
            if isinstance(change, RunJob) and change.job.key == self.question:
                self.edited_job = self.question
        self.set_draft(draft, gesture)

    def replace(self, old: RunJob, new: RunJob, gesture: object = None) -> None:
        """Stage a job's new text in the place of its old one. The job may have a new name."""
        if self.run is old:
            self.edited_job = new.job.key
        if new.job.key != old.job.key:
            self.opened.close(old.job.key)
        if self.is_staged(old):
            changes = tuple(new if each is old else each for each in self.draft.changes)
            self.set_draft(structs.replace(self.draft, changes=changes), gesture)
        else:
            self.stage(new, gesture=gesture)

    def written(self, old: RunJob, new: RunJob) -> None:
        """A job's edits have gone into its file, which does not stage it."""
        if self.is_staged(old):
            self.replace(old, new)
        else:
            self.opened.add(new)
        self.draft_changed.publish(None)

    def toggle_promotion(self) -> bool:
        self.set_draft(structs.replace(self.draft, promote=not self.draft.promote))
        return self.draft.promote

    def advise(self, advice: Advice) -> None:
        """Show advice on the current draft. A change of the draft drops all but its usage."""
        self.advice = advice
        self.advice_changed.publish(None)

    def unstage(self, change: Change) -> None:
        if isinstance(change, RunJob):
            self.opened.close(change.job.key)
        self.set_draft(self.draft.unstage(change))

    def open_job(self, job: Job) -> None:
        """Show the cluster's copy of a job in the editor, unless the job is open already."""
        self.open_run(RunJob(require_spec(job)))

    def open_run(self, run: RunJob) -> None:
        """Show a job in the editor. Only an edit stages it."""
        self.edited_job = run.job.key
        if run.job.key not in self.runs:
            self.opened.add(run)
        self._draft_moved()

    def ask_about(self, job: JobKey | None) -> None:
        """Preview a job of the cluster alone, and leave the draft as it is. None ends that."""
        if job != self.question:
            self.question = job
            self._draft_moved()

    def committed(self, done: Sequence[Change]) -> None:
        """Take committed changes out of the draft and of undo. Their jobs stay open."""
        self.take_state()
        self.saved_plan, self.commit = None, None
        draft = self.draft
        for change in self.draft.changes:
            if any(is_covered_by(change, each) for each in done):
                draft = draft.unstage(change)
                if isinstance(change, RunJob):
                    self.opened.add(change)
        has_edits = any(isinstance(each, RunJob) and each.edits for each in done)
        if draft != self.draft or has_edits:
            self.history = DraftHistory(draft)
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
        """The draft, with the edits of the cluster's jobs moved to their newest versions."""
        draft, problems = self._rebaser.rebase(draft, self.state, self.cluster.state)
        for problem in problems:
            self._app.tell(problem, "warning")
        return draft

    def _with_repairs(self, draft: Draft) -> Draft:
        """Stage the repairs that the cluster needs. One that the operator took out stays out."""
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
            opened = dict(self.opened.runs)
            self._update_open_jobs(before)
            rebased = self._with_repairs(self.rebase(self.draft))
            if rebased is self.draft and opened == self.opened.runs:
                self._replanner.refresh(self.state, self.previewed)
            else:
                self.history.current = rebased
                self._draft_moved()
        self.state_changed.publish(None)

    def _update_open_jobs(self, before: ClusterState) -> None:
        """Drop the committed edits that the cluster has lost, so that none is sent again."""
        runs = self.runs
        for key, edits in self.opened.catch_up(before, self.state).items():
            run, draft = runs[key], self.draft
            if self.is_staged(run):
                draft = draft.stage(without_edits(run, edits, self.state))
            self.history = DraftHistory(draft)
            if fields := ", ".join(str(edit.field) for edit in edits if edit in run.edits):
                self._app.tell(f"{key.id} has changed in the cluster, so the editor drops {fields}")

    def _meant(self, draft: Draft) -> Draft:
        if self.saved_plan:  # it is reviewed just as it was saved
            return draft
        return self.opened.without_unchanged(draft, self.state)

    def _cluster_changed(self) -> None:
        if not self._state_is_due:
            self._state_is_due = True
            self._app.on_ui(self._app.set_timer, STATE_INTERVAL_S, self.take_state)

    def _draft_moved(self) -> None:
        self._replanner.stop()  # first, as it competes with what follows
        self.history.current = self._meant(self.rebase(self.draft))
        self.planning, self.advice = True, Advice(usage=self.advice.usage)
        self.draft_changed.publish(None)
        self._replanner.plan(self.state, self.previewed)

    def _planned(self, result: Plan | NomadtuiError) -> None:
        self.plan = result if isinstance(result, Plan) else None
        self.plan_error = "" if self.plan else str(result)
        self.planning = False
        self.plan_changed.publish(None)
