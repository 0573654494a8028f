"""Keeps unsaved changes on disk, and offers back those of a console that ended without asking."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from console.clusters.jobs import read_run
from console.clusters.specs import job_on
from console.committing.change_records import from_records, to_records
from console.paths import state_dir
from console.reports.changes import describe
from console.session.drafting import draft_file
from console.session.drafting.draft_file import FORMAT, DraftFile, EditedJob, path_for
from console.session.drafting.rebase import carried_over
from console.session.drafting.sources import Sources
from console.session.workspace import Workspace
from console.shell.dialogs.base import Confirm
from console.shell.services import Services
from embedded_agent.jobspec.concealing import shown_edit
from embedded_agent.jobspec.edits import parse_value, show_value
from embedded_agent.jobspec.sources import load_source, with_text
from embedded_agent.model.draft import Change, Edit, JobSource, LaunchJob, PutVariable, RunJob
from embedded_agent.model.errors import NomadtuiError
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted

DELAY_S = 0.3


class Recovery:
    def __init__(self, app: Services, workspace: Workspace, sources: Sources) -> None:
        self._app, self._workspace, self._sources = app, workspace, sources
        self._active = self._due = self._warned = False
        self._lock = threading.Lock()
        self._wanted: tuple[Path, DraftFile] | None = None
        self._kept: tuple[Path, DraftFile] | None = None

    def start(self) -> None:
        self._active = True
        self._workspace.draft_changed.subscribe(self._app, self._changed)
        if not self._workspace.saved_plan:
            self._app.background(self._find, self._offer)

    def close(self) -> None:
        """Write the unsaved changes one last time."""
        if self._active:
            self._wanted, self._active = self._snapshot(), False
            with suppress(NomadtuiError):  # nobody is left to tell
                self._write()

    def discard(self) -> None:
        self._wanted, self._active = None, False
        self._write()

    def _changed(self, _: None) -> None:
        if not self._due:
            self._due = True
            self._app.set_timer(DELAY_S, self._keep)

    def _keep(self) -> None:
        self._due = False
        if self._active:
            self._wanted = self._snapshot()
            self._app.background(self._write, failed=self._warn)

    def _warn(self, error: NomadtuiError) -> None:
        if not self._warned:
            self._warned = True
            self._app.tell(f"This draft would not survive a crash: {error}", "warning")

    def _write(self) -> None:
        with self._lock:
            wanted, kept = self._wanted, self._kept
            if wanted and wanted != kept:
                draft_file.save(*wanted)
            if kept and not (wanted and wanted[0] == kept[0]):
                _remove(kept[0])
            self._kept = wanted

    def _snapshot(self) -> tuple[Path, DraftFile] | None:
        if not (unsaved := self._sources.uncommitted()):
            return None

        runs = (each for each in unsaved if isinstance(each, RunJob))
        jobs = tuple(self._edited_job(run) for run in runs if not _piped(run))
        # A launch's payload and meta may be secrets, and a variable's values are.
        secret = LaunchJob | PutVariable
        others = to_records(each for each in unsaved if not isinstance(each, RunJob | secret))
        path = path_for(self._workspace.cluster.identity, os.getpid())
        content = DraftFile(FORMAT.name, FORMAT.version, jobs, others)
        return (path, content) if jobs or others else None

    def _edited_job(self, run: RunJob) -> EditedJob:
        edits = tuple((edit.field, show_value(edit.field, edit.value)) for edit in run.edits)
        if not run.source:
            return EditedJob(run.job.key, edits)
        typed = self._sources.typed(run)
        path, *files = map(os.path.abspath, (run.source.path, *run.source.variable_files))
        return EditedJob(run.job.key, edits, path, typed.text if typed else None, tuple(files))

    def _find(self) -> tuple[Path, DraftFile] | None:
        """The newest abandoned draft, passing over those about other files than the open ones."""
        if not os.path.isdir(state_dir() / "drafts"):
            return None

        opened = set(map(os.path.abspath, self._sources.saved))
        with suppress(OSError):  # another console has just taken one
            for path in draft_file.abandoned(self._workspace.cluster.identity):
                found = draft_file.load(path)
                files = {job.path for job in found.jobs if job.path}
                if files & opened or not (files and opened):
                    return path, found
        return None

    def _offer(self, found: tuple[Path, DraftFile] | None) -> None:
        if not found:
            return

        (path, left), state = found, self._workspace.state
        try:
            with FORMAT.reading(str(path)):
                others = from_records(left.changes, state.rules)
                when = time.strftime("%a %d %b, %H:%M", time.localtime(path.stat().st_mtime))
        except NomadtuiError as error:
            self._app.tell_error(error)
            return
        items = [*(describe(each, state) for each in others), *map(_in_words, left.jobs)]
        lines: list[Line] = [muted(f"A console ended with these changes unsaved ({when}):")]
        lines += [[Span(f"{UNICODE.marked} ", "edited"), item] for item in items]

        def answered(restore: bool) -> None:
            if restore:
                self._restore(path, left.jobs, others)
            else:
                _remove(path)

        self._app.answer(Confirm("Restore the draft?", lines, "Restore", no="Discard"), answered)

    def _restore(self, path: Path, jobs: Sequence[EditedJob], others: Sequence[Change]) -> None:
        workspace, sources = self._workspace, self._sources
        cluster, state = workspace.cluster, workspace.state
        opened = {os.path.abspath(each): source for each, source in sources.saved.items()}
        from_files = [job for job in jobs if job.path]

        def load() -> list[JobSource]:
            return [opened.get(job.path) or _loaded(job) for job in from_files]

        def rebuild(given: Sequence[JobSource]) -> tuple[list[RunJob], list[str]]:
            files, runs, problems = dict(zip(from_files, given, strict=True)), [], []
            for job in jobs:
                if job.path:
                    run = read_run(files[job], cluster)
                else:
                    run = RunJob(job_on(cluster, job.job.id, job.job.namespace))
                edits = [Edit(field, parse_value(field, text)) for field, text in job.edits]
                run, dropped = carried_over(run, edits, state.rules)
                runs.append(run)
                problems += dropped
            return runs, problems

        def rebuilt(result: tuple[list[RunJob], list[str]]) -> None:
            runs, problems = result
            sources.watch(run.source for run in runs if run.source)
            workspace.stage(*others, *runs)
            for job, run in zip(jobs, runs, strict=True):
                if run.source and job.text is not None:
                    sources.adopt(with_text(run.source, job.text))
            for problem in problems:
                self._app.tell(problem, "warning")
            _remove(path)

        self._app.background(
            load, lambda given: sources.read(given, rebuild, rebuilt, self._app.tell_error)
        )


def _loaded(job: EditedJob) -> JobSource:
    """Read the job's files. Its variable files count as shared, as the draft does not say."""
    source = load_source(job.path, {}, job.variable_files)
    return structs.replace(source, shared_files=tuple(source.variable_files))


def _piped(run: RunJob) -> bool:
    """Whether the job came from standard input or a bundle, and so has no file to reopen."""
    return run.source is not None and (run.source.path == "-" or bool(run.source.within))


def _in_words(job: EditedJob) -> str:
    parts = [shown_edit(field, value) for field, value in job.edits]
    if job.text is not None:
        parts.append("changes to its source")
    return f"{os.path.basename(job.path) or job.job.id}: {', '.join(parts)}"


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
