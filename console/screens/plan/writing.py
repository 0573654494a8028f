"""Writing edits back into the job's file, after a choice for each indirect value and a diff."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from console.clusters.jobs import read_run
from console.proposing.repository.sharing import also_moved
from console.screens.plan.diff import signed
from console.screens.protocol import Console
from console.session.drafting.rebase import carried_over
from console.shell.dialogs.base import Confirm
from console.shell.dialogs.choose import Choose, Option
from embedded_agent.jobspec import writeback
from embedded_agent.jobspec.edits import with_edits
from embedded_agent.jobspec.writeback import Choice, FileChange, Origin
from embedded_agent.model.draft import JobField, RunJob
from widgets.lines import Line, Span, muted
from widgets.plan.lines import warning_line


def write_back(app: Console, run: RunJob, then: Callable[[], None]) -> None:
    if not app.sources.on_disk(run):
        app.tell("This job has no file to write to.", "warning")
    elif app.sources.broken:
        app.tell("The job's source has a mistake. Mend it or undo it first.", "warning")
    elif not (run.edits or app.sources.typed(run)):
        app.tell("The file already says all this.")
    else:
        app.background(lambda: writeback.origins(run), _Writing(app, run, then).ask)


class _Writing:
    def __init__(self, app: Console, run: RunJob, then: Callable[[], None]) -> None:
        assert run.source
        self._app, self._run, self._then = app, run, then
        self._saved = app.sources.saved[run.source.path]
        self._choices: dict[JobField, Choice] = {}
        self._left_out: set[JobField] = set()

    def ask(self, origins: Sequence[Origin]) -> None:
        if not origins:
            self._app.background(self._rewrite, self._confirm)
            return
        origin = origins[0]
        offered = {
            "variable": Option("change the variable", f"whatever uses {origin.variable} follows"),
            "expression": Option("replace the expression", "with the plain value, here alone"),
        }
        options = [offered[choice] for choice in origin.choices]
        options.append(Option("leave it out", "the edit stays in the draft"))

        def chosen(index: int) -> None:
            if index < len(origin.choices):
                self._choices[origin.field] = origin.choices[index]
            else:
                self._left_out.add(origin.field)
            self.ask(origins[1:])

        question = Choose(f"Where to write {origin.field}?", options, about=origin.description)
        self._app.answer(question, chosen)

    def _rewrite(self) -> tuple[RunJob, list[FileChange], Sequence[str]]:
        """The run as it will be, what changes on disk, and what else to know."""
        run, cluster = self._run, self._app.workspace.cluster
        written = tuple(edit for edit in run.edits if edit.field not in self._left_out)
        bare = RunJob(run.base or run.job, source=run.source)
        rewrite = writeback.rewrite(with_edits(bare, written, cluster.state.rules), self._choices)
        source, saved = rewrite.source, self._saved
        # Against the disk, which lacks what was typed in the source pane too.
        old = {saved.path: saved.text, **saved.variable_files}
        new = {source.path: source.text, **source.variable_files}
        files = [FileChange(path, old[path], new[path]) for path in old if old[path] != new[path]]
        rest = [edit for edit in run.edits if edit not in written]
        after, dropped = carried_over(read_run(source, cluster), rest, cluster.state.rules)
        others = also_moved(self._app.workspace.repository, source.path, files)
        return after, files, [*rewrite.notes, *others, *dropped]

    def _confirm(self, result: tuple[RunJob, list[FileChange], Sequence[str]]) -> None:
        after, files, notes = result
        if not files:
            self._app.tell("There is nothing to write.")
            return
        lines = [*map(warning_line, notes), *(line for file in files for line in _diff(file))]
        names = " and ".join(file.path for file in files)

        def save(agreed: bool) -> None:
            if agreed:
                self._app.background(lambda: writeback.save(files), lambda _: written())

        def written() -> None:
            assert after.source
            self._app.sources.watch([after.source])
            if current := self._app.sources.run_of(after.source.path):
                self._app.workspace.written(current, after)
            self._app.tell(f"Wrote {names}")
            self._then()

        self._app.answer(Confirm(f"Write {names}?", lines, "Write", large=True), save)


def _diff(file: FileChange) -> list[Line]:
    lines: list[Line] = [Span(file.path, bold=True)]
    for line in file.diff().splitlines()[2:]:
        text = line.expandtabs(4)
        lines.append(muted(text) if line.startswith("@@") else signed(line[:1], text))
    return lines
