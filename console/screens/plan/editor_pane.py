"""The resource editor, bound to the draft."""

import os
from collections.abc import Callable

from console.screens.plan.form import form_rows
from console.screens.protocol import console_of
from console.session.drafting.sources import Sources
from console.session.workspace import Workspace
from embedded_agent.jobspec.admission import InvalidJob
from embedded_agent.jobspec.edits import fields_of, parse_value, with_edits
from embedded_agent.jobspec.stepping import step
from embedded_agent.model.draft import Draft, Edit, FieldValue, JobField, RunJob
from embedded_agent.model.errors import NomadtuiError
from widgets.lines import Line, Span, muted
from widgets.resource_editor import TAKE, ResourceEditor, Stepped, SuggestionTaken, Typed
from widgets.titles import set_titles

NO_JOB: list[Line] = [
    "",
    Span(" No job is open.", bold=True),
    "",
    [Span(" o  ", "primary", True), muted("edits one of the cluster's jobs")],
    [Span(" 2  ", "primary", True), muted("lists the nodes, to drain one")],
    "",
    [" ", muted("To open a file, start with")],
    [" ", Span("nomadtui JOBFILE", "secondary")],
]


class EditorPane(ResourceEditor):
    def __init__(self, workspace: Workspace, sources: Sources) -> None:
        super().__init__()
        self._workspace, self._sources = workspace, sources
        self._before_typing = Draft()
        self._gesture = object()
        self.advice = workspace.advice  # that is shown

    def show_draft(self) -> None:
        workspace = self._workspace
        self.advice = workspace.advice
        if not (run := workspace.run):
            set_titles(self, "Job")
            self.show(NO_JOB if workspace.loaded else [])
            return

        name = os.path.basename(run.source.path) if run.source else run.job.id
        edited = run.edits or self._sources.typed(run)
        origin = "" if run.source else "the cluster's copy"
        if workspace.draft.changes and not workspace.is_staged(run):
            origin = "not staged until edited"
        set_titles(self, [name, Span(" (edited)" if edited else "", "edited")], origin)
        self.show(list(form_rows(run, workspace.advice)))

    def on_mount(self) -> None:
        self.take_key = console_of(self).keymap.get(TAKE.id or "", TAKE.key).partition(",")[0]

    def on_suggestion_taken(self, message: SuggestionTaken) -> None:
        """With the task's `memory_max` too, if that has to keep up."""
        workspace, field = self._workspace, message.field
        if sizing := workspace.advice.usage.by_field.get(field):
            edits = [each for each in sizing.edits() if each.field.name.startswith(field.name)]
            self._change(field, lambda _: edits)

    def on_stepped(self, message: Stepped) -> None:
        self._edit(message.field, lambda run: step(run.job, message.field, message.by))

    def on_typing_began(self) -> None:
        self._before_typing, self._gesture = self._workspace.draft, object()

    def on_typed(self, message: Typed) -> None:
        field, text = message.field, message.text
        if self._edit(field, lambda _: parse_value(field, text), self._gesture) and message.final:
            self.end_typing()

    def on_typing_abandoned(self) -> None:
        if self._workspace.history.gesture is self._gesture:
            self._workspace.set_draft(self._before_typing, self._gesture)

    def _edit(
        self, field: JobField, value: Callable[[RunJob], FieldValue], gesture: object = None
    ) -> bool:
        return self._change(field, lambda run: [Edit(field, value(run))], gesture)

    def _change(
        self, field: JobField, edits: Callable[[RunJob], list[Edit]], gesture: object = None
    ) -> bool:
        """A bad value is explained, and leaves the draft and its plan as they were."""
        workspace, run = self._workspace, self._workspace.run
        if not run or field not in fields_of(run.job):
            return False
        try:
            if not workspace.loaded:
                raise NomadtuiError("wait until the cluster has loaded")
            if self._sources.broken:
                raise NomadtuiError("the source has a mistake; mend it or undo it first")
            changed = with_edits(run, edits(run), workspace.state.rules)
        except NomadtuiError as error:
            self.explain(error.problem.message if isinstance(error, InvalidJob) else str(error))
            return False
        self.explain("")
        workspace.stage(changed, gesture=gesture)
        return True
