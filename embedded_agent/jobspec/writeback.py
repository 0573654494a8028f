"""Edits, written into the text of the files that the job came from."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import structs

from embedded_agent.hcl.quoting import masked_line
from embedded_agent.jobspec.concealing import shown_strings
from embedded_agent.jobspec.differences import next_difference
from embedded_agent.jobspec.document import read_document
from embedded_agent.jobspec.merging import merged
from embedded_agent.jobspec.saving import ChangedOnDisk, FileChange, save
from embedded_agent.jobspec.splicing import replacement, splice_for
from embedded_agent.jobspec.tracing import Choice, Origin, trace
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import JobField, JobSource, RunJob
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.text import clean

__all__ = [
    "ChangedOnDisk",
    "Choice",
    "FileChange",
    "Origin",
    "Rewrite",
    "changed_fields",
    "origins",
    "rewrite",
    "save",
]

_MAX_STEPS = 500  # for one edit: a long list of ports takes a few for each
_PLAIN_AMOUNT = re.compile(r'\s*[a-z_]+\s*=\s*[0-9]{1,6}\s*(?:(?:#|//)[^"=]*)?')  # with its comment
_ADVICE = {"variable": "change the variable", "expression": "replace the expression"}


class Rewrite(NamedTuple):
    source: JobSource  # with the new text
    files: tuple[FileChange, ...]
    notes: tuple[str, ...] = ()  # what else a changed variable moves
    shown: frozenset[str] = frozenset()  # the job's texts that are no secret, before and after

    def diff(self, *, masked: bool = False) -> str:
        def quote(line: str) -> str:
            return (
                masked_line(line, self.shown)
                if masked and not _PLAIN_AMOUNT.fullmatch(line)
                else line
            )

        return "".join(each.diff(quote) for each in self.files)


class NeedsChoice(NomadtuiError):
    def __init__(self, origin: Origin) -> None:
        ways = " or ".join(_ADVICE[each] for each in origin.choices)
        advice = f"choose to {ways}" if ways else "change it in the file itself"
        super().__init__(f"{origin.description}; {advice}")
        self.origin = origin


def origins(run: RunJob) -> list[Origin]:
    """The edits that cannot be written without a choice, or not at all."""
    if not run.source:
        return []
    found = []
    for edit in run.edits:
        try:
            _Writer(run).write(edit.field, None)
        except NeedsChoice as need:
            found.append(need.origin)
    return found


def rewrite(run: RunJob, choices: Mapping[JobField, Choice] | None = None) -> Rewrite:
    """The files with the edits written in, read again as a check. Nothing is saved."""
    writer = _Writer(run)
    for edit in run.edits:
        writer.write(edit.field, (choices or {}).get(edit.field))
    shown = frozenset(shown_strings(run.job) | shown_strings(run.base or run.job))
    return writer.finish([edit.field for edit in run.edits])._replace(shown=shown)


class _Writer:
    def __init__(self, run: RunJob) -> None:
        if run.source is None:
            raise NomadtuiError(f'"{run.job.id}" is the cluster\'s copy, and has no file to write')
        self._original = self._source = run.source
        self._document = read_document(run.source, lenient=True)
        self._first_reading = self._document.spec
        self._target = merged(self._document.spec, run.edits)
        self._variables: dict[str, None] = {}

    def write(self, field: JobField, choice: Choice | None) -> None:
        for _ in range(_MAX_STEPS):
            difference = next_difference(self._document.spec, self._target, field)
            if difference is None:
                return
            traced = trace(self._document, difference, field)
            if traced and choice not in traced.origin.choices:
                raise NeedsChoice(traced.origin)
            file = self._document.file
            if traced and traced.definition and choice == "variable":
                self._variables[traced.origin.variable] = None
                file, node = traced.definition
                is_template = traced.origin.variable.startswith("local.")
                splice = replacement(file.text, node, difference.value, is_template)
            else:
                splice = splice_for(self._document, difference)
            if not self._take(file.path, splice.applied_to(file.text), field):
                break
        raise NeedsChoice(Origin(field, f"{self._source.path}: {field} cannot be written here"))

    def _take(self, path: str, text: str, field: JobField) -> bool:
        """Reads the job again with a file's new text, and says whether the job has changed."""
        before, files = self._document.spec, self._source.variable_files
        if path in files:
            self._source = structs.replace(self._source, variable_files=files | {path: text})
        else:
            self._source = structs.replace(self._source, text=text)
        try:
            self._document = read_document(self._source, lenient=True)
        except InputError as error:
            raise NomadtuiError(f"with {field} written, the job would not read: {error}") from None
        return self._document.spec != before

    def finish(self, fields: list[JobField]) -> Rewrite:
        spec, variables = self._document.spec, " and ".join(self._variables)
        for field in fields:
            if next_difference(spec, self._target, field):
                message = f"{field} shares {variables} with another edit, which wants another value"
                raise NomadtuiError(f"{message}; replace the expression of one of them")
        others = list(changed_fields(self._target, spec))
        if others:  # such as uuidv4(), which differs on every reading
            again = read_document(self._original, lenient=True).spec
            unsteady = set(changed_fields(self._first_reading, again))
            others = [each for each in others if each not in unsteady]
        if others and not variables:
            raise NomadtuiError(f"writing the edits would also change {others[0]}; edit the file")
        old, new = self._original, self._source
        files = [FileChange(old.path, old.text, new.text)]
        files += [
            FileChange(p, text, new.variable_files[p]) for p, text in old.variable_files.items()
        ]
        notes = tuple(f"Changing {variables} also changes {each}." for each in others)
        return Rewrite(new, tuple(each for each in files if each.new != each.old), notes)


def changed_fields(old: Spec, new: Spec) -> Iterator[str]:
    """Names the fields that differ, without their values, which may be secrets."""
    for change in diff_jobs(Job("", stored=old), Job("", stored=new)):
        owner = "/".join(filter(None, (change.group, change.task))) or "the job"
        yield clean(f"{'.'.join(change.path)} of {owner}" if change.path else owner)
