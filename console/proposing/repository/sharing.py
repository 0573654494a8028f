"""What a change to a shared variable file does to the other jobs that get the file."""

import os
from collections.abc import Iterator, Sequence

from msgspec import structs

from console.proposing.repository.gathering import Repository, gather
from embedded_agent.jobspec.document import read_document
from embedded_agent.jobspec.writeback import FileChange, changed_fields
from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Spec


def also_moved(repository: Repository, job_path: str, files: Sequence[FileChange]) -> Iterator[str]:
    """A sentence for each job, other than the one in `job_path`. This blocks."""
    written = {os.path.realpath(each.path): each for each in files if each.path != job_path}
    if not written:
        return
    for source in _neighbours(repository):
        shared = {p: written.get(os.path.realpath(p)) for p in source.variable_files}
        changes = {path: change for path, change in shared.items() if change}
        if not changes or os.path.abspath(source.path) == os.path.abspath(job_path):
            continue
        cause = f"Changing {' and '.join(changes)}"
        try:
            before = _read_with(source, {path: each.old for path, each in changes.items()})
            after = _read_with(source, {path: each.new for path, each in changes.items()})
        except NomadtuiError as error:
            yield f"{cause} may also change {source.path}, which then cannot be read: {error}"
            continue
        if fields := list(changed_fields(before, after)):
            yield f"{cause} also changes, in {source.path}: {', '.join(fields)}."


def _read_with(source: JobSource, texts: dict[str, str]) -> Spec:
    changed = structs.replace(source, variable_files=source.variable_files | texts)
    return read_document(changed, lenient=True).spec


def _neighbours(repository: Repository) -> list[JobSource]:
    """A manifest also gives its files to jobs that the command was not given."""
    found = {os.path.abspath(each.path): each for each in repository.sources}
    variables = structs.replace(repository.variables, assignments=(), var_files=())
    for manifest in repository.manifests:
        chosen = structs.replace(variables, environment=manifest.environment)
        for source in gather([manifest.folder], chosen).sources:
            found.setdefault(os.path.abspath(source.path), source)
    return list(found.values())
