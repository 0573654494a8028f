"""From paths, variables and manifests to job sources. It needs no cluster."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec import structs

from console.proposing.repository import bundles
from console.proposing.repository.manifest import FILE_NAME, Manifest
from console.proposing.repository.recognising import (
    VARIABLES_ENDING,
    is_job_file,
    is_named_as_a_job,
    may_hold_a_job,
    stem,
)
from console.proposing.repository.tree import Tree, Walk, outside
from console.proposing.repository.undeclared import job_texts_below, require_declared
from console.proposing.variables import Variables
from embedded_agent.hcl.source import (
    MAX_FILE_BYTES,
    TOO_LARGE,
    is_pipe,
    read_text,
    shown_path,
)
from embedded_agent.jobspec.sources import (
    declared_variables,
    environment_variables,
    last_mentions,
    with_text,
)
from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.notice import Notice


@dataclass(frozen=True, repr=False)
class Repository:
    """The jobs that a command was given: in folders, in files of their own, or in bundles."""

    paths: tuple[str, ...] = ()
    variables: Variables = field(default_factory=Variables)
    sources: tuple[JobSource, ...] = ()
    named: frozenset[str] = frozenset()  # the paths of the sources that were named one by one
    problems: tuple[InputError, ...] = ()  # of files that could not even be loaded
    notices: tuple[Notice, ...] = ()
    trees: Mapping[str, Tree] = field(default_factory=dict)  # of each folder and job file
    given_files: Mapping[str, str] = field(default_factory=dict)  # the text of each --var-file
    removed: tuple[JobSource, ...] = ()  # earlier texts, whose jobs may have no file now
    untouched: frozenset[str] = frozenset()  # the paths that --changed-since leaves out
    piped: Mapping[str, str] = field(default_factory=dict)  # text that can be read only once

    @property
    def folders(self) -> list[str]:
        return [path for path in self.paths if os.path.isdir(path)]

    @property
    def is_one_by_one(self) -> bool:
        """Whether every path is a job file, so that there is no folder and no bundle."""
        others = self.folders or self.removed or self.problems
        return not others and len(self.named) == len(self.sources)

    @property
    def manifests(self) -> list[Manifest]:
        found = [self.trees[each].manifest_in(each) for each in self.folders]
        found += [self.manifest_of(each.path) for each in self.sources]
        return list({each.path: each for each in found if each}.values())

    def manifest_of(self, path: str) -> Manifest | None:
        return self.trees[path].manifest_of(path) if path in self.trees else None

    def again(self) -> "Repository":
        """Gather the same paths again, as the files are now."""
        return _Gatherer(self.variables, self.piped).gather(self.paths)


def gather(paths: Sequence[str], variables: Variables | None = None) -> Repository:
    """Each path is a folder, a job file, `-`, or the output of Terraform or Nomad Pack.

    A path that cannot be read raises. A broken file in a folder is one of the `problems`.
    """
    variables = variables or Variables()
    if not paths and (variables.assignments or variables.var_files or variables.environment):
        flags = "--var, --var-file and --env"
        raise NomadtuiError(f"{flags} need a job file; to edit a --job, use --set")
    return _Gatherer(variables, {}).gather(paths)


class _Gatherer:
    def __init__(self, variables: Variables, piped: Mapping[str, str]) -> None:
        self._variables, self._values = variables, variables.values()
        self._texts = dict(piped)  # by path, so that a pipe is read once for all jobs
        self._environment = environment_variables()
        self._sources: dict[str, JobSource] = {}  # by absolute path
        self._trees: dict[str, Tree] = {}
        self._named: set[str] = set()
        self._removed: list[JobSource] = []
        self._problems: list[InputError] = []
        self._notices: list[Notice] = []

    def gather(self, paths: Sequence[str]) -> Repository:
        given_files = {each: self._text(each) for each in last_mentions(self._variables.var_files)}
        for path in paths:
            if os.path.isdir(path):
                self._add_folder(path)
            elif not self._is_own_variables_of_one(path, paths):
                self._add_named(path)
        sources = _without_aliases(self._sources.values(), self._named)
        shared = len(sources) != 1
        repository = Repository(
            tuple(paths),
            self._variables,
            tuple(self._with_given(each, given_files, shared) for each in sources),
            frozenset(self._named & {each.path for each in sources}),
            tuple(self._problems),
            tuple(self._notices),
            self._trees,
            given_files,
            tuple(self._removed),
            piped={path: text for path, text in self._texts.items() if is_pipe(path)},
        )
        if shared and sources and not self._problems:
            require_declared((each.text for each in sources), given_files, self._values)
        self._check_manifests(repository)
        return repository

    def _text(self, path: str, limit: int = MAX_FILE_BYTES) -> str:
        if path not in self._texts:
            self._texts[path] = read_text(path, limit)
        return self._texts[path]

    def _tree(self, folder: str) -> Tree:
        return Tree(folder, self._variables.environment, self._variables.readable)

    def _is_own_variables_of_one(self, path: str, paths: Sequence[str]) -> bool:
        """A shell's `*.hcl` brings those along."""
        return path.endswith(VARIABLES_ENDING) and any(
            path.startswith(f"{stem(each)}.") for each in paths if may_hold_a_job(each)
        )

    def _add_named(self, path: str) -> None:
        text = self._text(path, bundles.MAX_BYTES)
        if bundle := bundles.unbundle(path, text):
            if not (bundle.jobs or bundle.removed or bundle.problems):
                raise InputError("there is no job in it", shown_path(path))
            self._sources |= {os.path.abspath(each.path): each for each in bundle.jobs}
            self._removed += bundle.removed
            self._problems += bundle.problems
            return
        if len(text) > MAX_FILE_BYTES:
            raise InputError(TOO_LARGE, shown_path(path))
        source = with_text(JobSource(path, "", environment=self._environment), text)
        if not is_pipe(path):
            source = self._with_own_files(source, self._tree(os.path.dirname(path)))
        self._sources[os.path.abspath(path)] = source
        self._named.add(path)

    def _add_folder(self, folder: str) -> None:
        tree = self._trees[folder] = self._tree(folder)
        walk, jobs = Walk(tree, folder), 0
        for path in sorted(walk):
            manifest = tree.manifest_of(path)
            if (not manifest or manifest.includes(path)) and is_job_file(path, MAX_FILE_BYTES):
                jobs += 1
                self._add_found(path, tree)
        self._problems += walk.problems
        for link in walk.links_out:
            if is_named_as_a_job(link):
                self._problems.append(outside(link))
            else:
                self._notices.append(Notice("link-passed-over", f"Passed over {outside(link)}"))
        if not (jobs or self._problems):
            self._notices.append(Notice("no-job-files", f"There is no job file in {folder}."))

    def _add_found(self, path: str, tree: Tree) -> None:
        found = JobSource(path, "", environment=self._environment, preserved=("pack-meta",))
        try:
            source = self._with_own_files(with_text(found, read_text(path)), tree)
        except InputError as error:
            self._problems.append(error)
        else:
            self._sources.setdefault(os.path.abspath(path), source)

    def _with_own_files(self, source: JobSource, tree: Tree) -> JobSource:
        """The source with the variable files beside it, and those that its manifest gives it."""
        self._trees[source.path] = tree
        if source.format == "json":
            return source
        files = tree.variable_files(source.path)
        present = [each.path for each in files if not each.own or os.path.lexists(each.path)]
        for path in present:
            if path not in self._texts and not tree.is_within(path):
                raise outside(path)
            if is_pipe(path):
                raise InputError("it is not a regular file", path)
        texts = {path: self._text(path) for path in last_mentions(present)}
        shared = tuple(dict.fromkeys(e.path for e in files if not e.own and e.path in texts))
        return structs.replace(source, variable_files=texts, shared_files=shared)

    def _with_given(self, source: JobSource, files: Mapping[str, str], shared: bool) -> JobSource:
        """The source with --var and --var-file.

        Jobs that share them take only what they declare.
        """
        source = structs.replace(source, readable=self._variables.readable)
        values = self._values
        if not (values or files) or (shared and source.format == "json"):
            return source
        if shared and values:
            declared = declared_variables(source.text)
            values = {name: value for name, value in values.items() if name in declared}
        texts = {**source.variable_files, **files}
        kept = last_mentions([*source.variable_files, *files])
        lenient = {*source.shared_files, *files} if shared else set(source.shared_files)
        return structs.replace(
            source,
            variables=source.variables | values,
            variable_files={path: texts[path] for path in kept},
            shared_files=tuple(path for path in kept if path in lenient),
        )

    def _check_manifests(self, repository: Repository) -> None:
        manifests = repository.manifests
        if self._variables.environment and not any(each.environment for each in manifests):
            raise NomadtuiError(f"--env needs a {FILE_NAME} that has environments")
        for manifest in manifests:
            of_jobs = (path for each in manifest.job_sets for path in each.var_files)
            paths = {*of_jobs, *manifest.environment_files} & self._texts.keys()
            # Its variable files also serve the jobs that this command was not given.
            others = job_texts_below(manifest.folder, self._tree(manifest.folder))
            texts = chain((each.text for each in repository.sources), others)
            if not self._problems:
                require_declared(texts, {path: self._texts[path] for path in sorted(paths)})


def _without_aliases(sources: Iterable[JobSource], named: set[str]) -> list[JobSource]:
    """A link to a job file is that job again, unless it has other variables."""
    found: dict[tuple[str, ...], JobSource] = {}
    for source in sources:
        identity = tuple(map(os.path.realpath, (source.path, *source.variable_files)))
        kept = found.setdefault(identity, source)
        if kept.path not in named and (source.path in named or os.path.islink(kept.path)):
            found[identity] = source
    return list(found.values())
