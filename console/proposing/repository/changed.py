"""`--changed-since`: which jobs a change to the files has touched, and which files it took away."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from msgspec import structs

from console.proposing.repository.gathering import Repository
from console.proposing.repository.git import History
from console.proposing.repository.manifest import FILE_NAME
from console.proposing.repository.recognising import is_job, may_hold_a_job
from console.proposing.repository.tree import Tree
from embedded_agent.hcl.source import shown_path
from embedded_agent.jobspec.document import read_document
from embedded_agent.jobspec.sources import (
    declared_variables,
    environment_variables,
    from_variable_files,
    with_text,
)
from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import NomadtuiError

_READS_FILES = re.compile(r"\bfile(?:base64|exists|set)?\s*\(")


def changed_since(repository: Repository, ref: str) -> Repository:
    """The repository, with its `untouched` jobs marked, and the earlier text of the others."""
    if not repository.paths:
        raise NomadtuiError("--changed-since needs a folder, or job files")
    first = repository.paths[0]
    history = History(first if os.path.isdir(first) else os.path.dirname(first) or os.curdir, ref)
    for path in (*repository.paths, *(each.path for each in repository.sources if each.within)):
        if not (path in repository.trees and Path(path).resolve().is_relative_to(history.top)):
            where = f"the git checkout {history.top}"
            raise NomadtuiError(f"--changed-since: {shown_path(path)} is no job file in {where}")
    comparison = _Comparison(repository, history)
    untouched = (each.path for each in repository.sources if not comparison.is_touched(each))
    removed = tuple(comparison.earlier_jobs())
    return replace(repository, untouched=frozenset(untouched), removed=removed)


def inputs_of(source: JobSource) -> Collection[str] | None:
    """The paths that file() and its kin ask for. None if it cannot be read, as when one is gone."""
    if not _READS_FILES.search(source.text):
        return ()
    try:
        return read_document(source, lenient=True).inputs
    except NomadtuiError:
        return None


class _Comparison:
    def __init__(self, repository: Repository, history: History) -> None:
        self._repository, self._history = repository, history
        self._has_changed: Callable[[str], bool] = cache(history.has_changed)
        self._text_before: Callable[[str], str | None] = cache(history.text_before)

    def is_touched(self, source: JobSource) -> bool:
        """git cannot vouch for a job file that it ignores, such as a generated one."""
        return (
            self._has_changed(source.path)
            or self._history.is_ignored(source.path)
            or self._has_changed_manifest(source.path)
            or self._has_changed_variables(source)
            or self._has_changed_inputs(source)
        )

    def _has_changed_manifest(self, path: str) -> bool:
        """Whether the file's manifest has changed, or a nearer one has been deleted."""
        manifest = self._repository.trees[path].manifest_of(path)
        for folder in Path(os.path.abspath(path)).parents:
            if self._has_changed(str(folder / FILE_NAME)):
                return True
            if manifest and folder == Path(os.path.abspath(manifest.folder)):
                break
        return False

    def _has_changed_variables(self, source: JobSource) -> bool:
        """A shared file touches only the jobs that declare what has changed in it."""
        tree = self._repository.trees[source.path]
        paths = self._variable_files(source.path, tree)
        if not any(map(self._has_changed, paths)):
            return False
        earlier = structs.replace(source, variable_files=self._files_before(paths, source))
        try:
            before, now = from_variable_files(earlier), from_variable_files(source)
        except NomadtuiError:
            return True
        has_own_change = any(
            each.own and self._has_changed(each.path) for each in tree.variable_files(source.path)
        )
        declared = declared_variables(source.text)
        return has_own_change or any(before.get(name) != now.get(name) for name in declared)

    def _has_changed_inputs(self, source: JobSource) -> bool:
        inputs = inputs_of(source)
        return inputs is None or any(map(self._has_changed, inputs))

    def _variable_files(self, path: str, tree: Tree) -> list[str]:
        own_and_shared = (each.path for each in tree.variable_files(path))
        return [*own_and_shared, *self._repository.variables.var_files]

    def _files_before(self, paths: list[str], source: JobSource) -> dict[str, str]:
        """`source` has the texts as they are now, which serve for those that have not changed."""
        found = {}
        for path in paths:
            if path in source.variable_files and not self._has_changed(path):
                found[path] = source.variable_files[path]
            elif (text := self._text_before(path)) is not None:
                found[path] = text
        return found

    def earlier_jobs(self) -> Iterator[JobSource]:
        """The job files that were deleted or edited, as they were. An edit may rename a job."""
        for folder in self._repository.folders:
            tree, real = self._repository.trees[folder], Path(os.path.realpath(folder))
            below = (each for each in self._history.changed if each.is_relative_to(real))
            for inner in sorted(each.relative_to(real) for each in below):
                is_hidden = any(part.startswith(".") for part in inner.parts)
                if may_hold_a_job(inner.name) and not is_hidden:
                    yield from self._earlier_job(os.path.normpath(folder / inner), tree)

    def _earlier_job(self, path: str, tree: Tree) -> Iterator[JobSource]:
        manifest = tree.manifest_of(path)
        if manifest and not manifest.includes(path):
            return
        text = self._text_before(path)
        if text is None or not is_job(os.path.basename(path), text):
            return
        source = with_text(JobSource(path, "", environment=environment_variables()), text)
        if source.format == "hcl2":
            present = structs.replace(source, variable_files=dict(self._repository.given_files))
            files = self._files_before(self._variable_files(path, tree), present)
            declared, given = declared_variables(text), self._repository.variables.values()
            values = {name: value for name, value in given.items() if name in declared}
            source = structs.replace(
                source, variables=values, variable_files=files, shared_files=tuple(files)
            )
        yield source
