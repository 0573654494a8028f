"""The job files behind the draft: what is on disk, what has been typed, and reading them again."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, TypeVar

from msgspec import structs

from console.clusters.jobs import read_run
from console.session.drafting.rebase import carried_over
from console.session.workspace import Workspace
from console.shell.dialogs.ask import ask_variable
from console.shell.services import Services
from embedded_agent.jobspec.edits import has_field, value_of
from embedded_agent.jobspec.errors import MissingVariable
from embedded_agent.jobspec.sources import reloaded
from embedded_agent.model.draft import Change, JobField, JobSource, RepairNode, RunJob, subject
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey

T = TypeVar("T")
Stamp = list[tuple[int, int, int] | None]
POLL_S = 0.5


class Broken(NamedTuple):
    """Typed text that cannot be read as a job. The draft keeps the last text that could."""

    source: JobSource
    error: NomadtuiError
    folded: Collection[JobField] = ()


class Sources:
    def __init__(self, app: Services, workspace: Workspace) -> None:
        self._app, self._workspace = app, workspace
        self.saved: dict[str, JobSource] = {}  # as last read from disk or written to it, by path
        self.broken: Broken | None = None
        self._stamps: dict[str, Stamp] = {}
        self._readings: dict[str, object] = {}  # the newest under way, by path
        self._polling = False

    def watch(self, sources: Iterable[JobSource]) -> None:
        """Record these as the files' saved texts, and reload each when it changes."""
        for source in sources:
            self.saved[source.path] = source
            self._stamps.pop(source.path, None)
        if self.saved and not self._polling:
            self._polling = True
            self._app.set_interval(POLL_S, self.look_at_disk)

    def open_file_of(self, key: JobKey, then: Callable[[], None], *, stage: bool) -> bool:
        """Show a job of the open repository in the editor. False if it has no file there."""
        workspace, cluster = self._workspace, self._workspace.cluster
        jobs = workspace.drift.jobs if workspace.drift else ()
        source = next((each.run.source for each in jobs if each.job == key and each.run), None)
        if source is None:
            return False

        def show(run: RunJob) -> None:
            is_staged = any(each.job.key == run.job.key for each in workspace.draft.jobs)
            if stage and not is_staged:
                workspace.opened.close(run.job.key)
            if run.job.key not in workspace.runs:
                self.watch([run.source or source])
                if stage:
                    workspace.stage(run)
            workspace.open_run(run)
            then()

        self._app.background(lambda: read_run(reloaded(source), cluster), show)
        return True

    def run_of(self, path: str) -> RunJob | None:
        runs = self._workspace.runs.values()
        return next((run for run in runs if run.source and run.source.path == path), None)

    def on_disk(self, run: RunJob) -> bool:
        return bool(
            run.source and run.source.path in self.saved and os.path.isfile(run.source.path)
        )

    def typed(self, run: RunJob) -> JobSource | None:
        """The job's source, if it has been changed in the source pane."""
        source = run.source
        if source and self.broken and self.broken.source.path == source.path:
            source = self.broken.source
        if source and source.text != self.saved.get(source.path, source).text:
            return source
        return None

    def unsaved(self) -> list[Change]:
        """What quitting would lose: staged changes, and edits that are not in their files."""
        workspace = self._workspace
        if workspace.saved_plan and workspace.saved_plan[1] == workspace.draft:
            return []
        others = [c for c in workspace.draft.changes if not isinstance(c, RunJob | RepairNode)]
        runs = [run for run in workspace.runs.values() if run.source or workspace.is_staged(run)]
        return [*others, *(run for run in runs if run.edits or self.typed(run))]

    def uncommitted(self) -> list[Change]:
        """The unsaved changes that the cluster does not have either."""
        broken = self.run_of(self.broken.source.path) if self.broken else None
        staged = self._workspace.draft.changes
        return [each for each in self.unsaved() if each in staged or each is broken]

    def is_reading(self, path: str) -> bool:
        return path in self._readings

    def forget_broken(self) -> bool:
        was, self.broken = self.broken, None
        self._readings.clear()
        if was:
            self._workspace.draft_changed.publish(None)
        return bool(was)

    def read(
        self,
        sources: Sequence[JobSource],
        work: Callable[[Sequence[JobSource]], T],
        then: Callable[[T], object],
        failed: Callable[[NomadtuiError], object],
    ) -> None:
        """Do `work` in the background, asking for each variable that turns out to have no value."""

        def stuck(error: NomadtuiError) -> None:
            if not isinstance(error, MissingVariable):
                failed(error)
                return
            missing = error

            def answered(value: str | None) -> None:
                if value is None:
                    failed(error)
                    return
                completed = [
                    structs.replace(each, variables=each.variables | {missing.name: value})
                    if each.path == missing.path
                    else each
                    for each in sources
                ]
                self.read(completed, work, then, failed)

            self._app.push_screen(ask_variable(missing), answered)

        self._app.background(lambda: work(sources), then, stuck)

    def adopt(
        self,
        source: JobSource,
        folded: Collection[JobField] = (),
        *,
        gesture: object = None,
        asking: bool = True,
    ) -> None:
        """Make this the text of its job. Edits stay, but for those `folded` into the text."""
        reading = self._readings[source.path] = object()
        cluster = self._workspace.cluster

        def finished(result: RunJob | NomadtuiError) -> None:
            old = self.run_of(source.path)
            if self._readings.get(source.path) is not reading:
                return
            del self._readings[source.path]
            if not old:
                return
            if isinstance(result, RunJob):
                result = self._carry_over(old, result, folded)
            if isinstance(result, RunJob):
                if self.broken and self.broken.source.path == source.path:
                    self.broken = None
                self._workspace.replace(old, result, gesture)
            else:
                self.broken = Broken(source, result, folded)
            self._workspace.draft_changed.publish(None)

        if asking:
            self.read([source], lambda given: read_run(given[0], cluster), finished, finished)
        else:
            self._app.background(lambda: read_run(source, cluster), finished, finished)

    def _carry_over(
        self, old: RunJob, new: RunJob, folded: Collection[JobField]
    ) -> RunJob | NomadtuiError:
        """The new text's job with the old one's edits, except of fields that the text changes."""
        if any(
            run is not old and subject(run) == subject(new) for run in self._workspace.draft.jobs
        ):
            return NomadtuiError(f'the job "{new.job.id}" is already staged from elsewhere')
        base = old.base or old.job
        kept = [
            edit
            for edit in old.edits
            if edit.field not in folded
            and has_field(new.job, edit.field)
            and value_of(base, edit.field) == value_of(new.job, edit.field)
        ]
        run, problems = carried_over(new, kept, self._workspace.state.rules)
        for problem in problems:
            self._app.tell(problem, "warning")
        return run

    def look_at_disk(self) -> None:
        in_use = {run.source.path for run in self._workspace.runs.values() if run.source}
        for path in in_use & self.saved.keys():
            source = self.saved[path]
            stamp = stamp_of([path, *source.variable_files])
            if stamp != self._stamps.get(path) and os.path.isfile(path):
                self._stamps[path] = stamp
                self._reload(source)

    def _reload(self, saved: JobSource) -> None:
        def read() -> JobSource:
            return reloaded(saved)

        def arrived(found: JobSource) -> None:
            run = self.run_of(saved.path)
            if self.saved[saved.path] is not saved:
                self._stamps.pop(saved.path, None)  # it was written meanwhile, so look again
            elif found != saved and run and run.source:
                undo = "; undo brings back what you typed" if self.typed(run) else ""
                self.saved[saved.path] = found
                self._app.tell(f"Reloaded {saved.path}{undo}")
                self.adopt(structs.replace(found, variables=run.source.variables))

        self._app.background(read, arrived)


def stamp_of(paths: Iterable[str]) -> Stamp:
    """A value that changes whenever one of the files is saved."""
    return list(map(_stamp, paths))


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
