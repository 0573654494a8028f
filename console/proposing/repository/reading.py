"""Reading all of a repository's jobs for one cluster, with every mistake found in one go."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from console.clusters.jobs import read_as_written, with_preserved
from console.clusters.protocol import Cluster, Progress
from console.proposing.repository.gathering import Repository
from console.reports.changes import job_name
from embedded_agent.hcl.source import shown_path
from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural


class Unread(NamedTuple):
    source: JobSource
    error: InputError


class Reading(NamedTuple):
    runs: dict[JobKey, RunJob]  # the cluster's copy of each has been read too
    unread: list[Unread]


class BrokenFiles(NomadtuiError):
    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__("\n".join([*map(str, errors), f"{plural(len(errors), 'mistake')} in all"]))
        self.errors = errors


def distinct(errors: Iterable[InputError]) -> list[InputError]:
    """A mistake in a shared variable file is met by every job that gets the file."""
    return sorted({str(each): each for each in errors}.values(), key=lambda each: each.path)


def raise_any(errors: Iterable[InputError]) -> None:
    if found := distinct(errors):
        raise BrokenFiles(found) if found[1:] else found[0]


def path_of(run: RunJob) -> str:
    return run.source.path if run.source else ""


@contextmanager
def noting(unread: list[Unread], source: JobSource) -> Iterator[None]:
    """Turns a failure into an entry, so that the other jobs go on."""
    try:
        yield
    except InputError as error:
        unread.append(Unread(source, error))
    except NomadtuiError as error:
        unread.append(Unread(source, InputError(str(error), shown_path(source.path))))


def read_all(repository: Repository, cluster: Cluster, progress: Progress | None = None) -> Reading:
    """This blocks. Of two files for one job, neither is taken."""
    found: defaultdict[JobKey, list[tuple[JobSource, RunJob]]] = defaultdict(list)
    unread: list[Unread] = []
    for done, source in enumerate(repository.sources):
        if progress and repository.sources[1:]:
            progress("reading job files", done, len(repository.sources))
        with noting(unread, source):
            run = read_as_written(source, cluster)
            found[run.job.key].append((source, run))
    touched = (key for key, files in found.items() if files[0][0].path not in repository.untouched)
    cluster.read_specs(list(touched), progress)
    runs = {}
    for key, ((source, run), *others) in found.items():
        for other, _ in others:
            message = f'the job "{job_name(key)}" is also in {shown_path(source.path)}; keep one'
            error = InputError(message, shown_path(other.path))
            unread += (Unread(source, error), Unread(other, error))
        if not others:
            with noting(unread, source):
                runs[key] = (
                    run if source.path in repository.untouched else with_preserved(run, cluster)
                )
    return Reading(runs, unread)
