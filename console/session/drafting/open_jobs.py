"""Jobs that are open in the editor without being staged."""

from msgspec import structs

from console.session.drafting.rebase import carried_over
from embedded_agent.jobspec.edits import has_field, value_of
from embedded_agent.model.draft import Change, Draft, Edit, RunJob
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState


class OpenJobs:
    """Each job as it was when it was opened, or when it was last committed.

    A job is staged only while it differs from that, so no commit takes along a job that was just
    looked at, or an edit that was committed before.
    """

    def __init__(self) -> None:
        self.runs: dict[JobKey, RunJob] = {}

    def add(self, run: RunJob) -> None:
        self.runs[run.job.key] = run

    def close(self, key: JobKey) -> None:
        self.runs.pop(key, None)

    def without_unchanged(self, draft: Draft, state: ClusterState) -> Draft:
        """The draft without the jobs that have no change. Those stay open."""
        for run in draft.jobs:
            if not run.source and run.job == state.jobs.get(run.job.key):
                self.add(run)
            opened = self.runs.get(run.job.key)
            if opened and opened.source == run.source and opened.job == run.job:
                draft = draft.unstage(run)
        return draft

    def catch_up(self, before: ClusterState, now: ClusterState) -> dict[JobKey, list[Edit]]:
        """Follow the cluster's new versions. Returns the committed edits that they take back."""
        taken_back = {}
        for key, run in list(self.runs.items()):
            old, newest = before.jobs.get(key), now.jobs.get(key)
            if newest is None:
                if not run.source:
                    self.close(key)
            elif old and old.modify_index == newest.modify_index:
                continue
            elif not run.source:
                self.add(RunJob(newest))
            elif edits := [edit for edit in run.edits if not _is_in_force(edit, newest)]:
                self.add(without_edits(run, edits, now))
                taken_back[key] = edits
        return taken_back


def _is_in_force(edit: Edit, job: Job) -> bool:
    return has_field(job, edit.field) and value_of(job, edit.field) == edit.value


def without_edits(run: RunJob, edits: list[Edit], state: ClusterState) -> RunJob:
    bare = structs.replace(run, job=run.base or run.job, base=None, edits=())
    kept = [edit for edit in run.edits if edit not in edits]
    return carried_over(bare, kept, state.rules)[0]


def is_covered_by(staged: Change, done: Change) -> bool:
    """Whether a committed change has carried out all of a staged one."""
    if isinstance(staged, RunJob) and isinstance(done, RunJob):
        is_same_job = (staged.job.key, staged.source) == (done.job.key, done.source)
        return is_same_job and all(edit in done.edits for edit in staged.edits)
    return staged == done
