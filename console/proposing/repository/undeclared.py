"""A shared variable that no job declares is misspelt, and would leave each with its default."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from console.proposing.repository.recognising import is_job_file
from console.proposing.repository.tree import Tree, Walk
from embedded_agent.hcl.source import MAX_FILE_BYTES, Source, read_text
from embedded_agent.jobspec.decoding.variables import assignments
from embedded_agent.jobspec.sources import declared_variables
from embedded_agent.model.errors import InputError, NomadtuiError, near_miss


def require_declared(
    job_texts: Iterable[str], variable_files: Mapping[str, str], flags: Collection[str] = ()
) -> None:
    """`flags` are the names that --var sets. Jobs are parsed only until every name is found."""
    files = [Source(path, text, secret=True) for path, text in variable_files.items()]
    wanted = {*flags, *(name for file in files for name in assignments(file))}
    declared: set[str] = set()
    texts = iter(job_texts)
    while not wanted <= declared and (text := next(texts, None)) is not None:
        declared |= declared_variables(text)
    for name in flags:
        if name not in declared:
            hint = near_miss(name, declared)
            raise NomadtuiError(f'--var sets "{name}", which no job declares{hint}')
    for file in files:
        for name, each in assignments(file).items():
            if name not in declared:
                hint = near_miss(name, declared)
                raise file.error(f'no job declares a variable "{name}"{hint}', each.start)


def job_texts_below(folder: str, tree: Tree) -> Iterator[str]:
    for path in Walk(tree, folder):
        if is_job_file(path, MAX_FILE_BYTES):
            with suppress(InputError):
                yield read_text(path)
