"""From a repository to the draft that brings a cluster in line with it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from console.clusters.protocol import Cluster, Progress
from console.proposing.repository.changed import changed_since
from console.proposing.repository.deleted import deleted_jobs, still_running
from console.proposing.repository.gathering import Repository
from console.proposing.repository.reading import (
    Reading,
    Unread,
    distinct,
    noting,
    path_of,
    raise_any,
    read_all,
)
from console.proposing.request import DraftRequest
from embedded_agent.analysis.drift import file_state
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import Draft, FileState, JobFile, Preserved, RunJob, StopJob
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.refusals import require_admissible

_IDLE = "is unchanged, and starts nothing by itself. `why` shows what a launch would do."


class Drafted(NamedTuple):
    draft: Draft
    runs: Sequence[RunJob]  # every job that was read, with its edits, in the draft or not
    errors: Sequence[InputError] = ()  # of the files that `despite_errors` left out


def as_requested(repository: Repository, request: DraftRequest) -> Repository:
    """The repository with --changed-since and the --preserve flags applied. It needs no cluster."""
    if request.changed_since is not None:
        repository = changed_since(repository, request.changed_since)
    elif request.stop_deleted and (repository.folders or repository.is_one_by_one):
        raise NomadtuiError("--stop-deleted needs --changed-since, or a plan of Terraform's")
    flags: dict[Preserved, bool] = {
        "counts": request.preserve_counts,
        "resources": request.preserve_resources,
    }
    parts = tuple(part for part, is_set in flags.items() if is_set)
    if parts and not repository.paths:
        raise NomadtuiError(f"--preserve-{parts[0]} needs a job file")
    sources = (
        structs.replace(each, preserved=each.preserved + parts) for each in repository.sources
    )
    return replace(repository, sources=tuple(sources))


def draft_of(
    repository: Repository,
    request: DraftRequest,
    cluster: Cluster,
    *,
    with_unchanged: bool = False,
    despite_errors: bool = False,
    progress: Progress | None = None,
) -> Drafted:
    """This blocks. A file that was named is always run, as `nomad job run` would run it."""
    reading = read_all(repository, cluster, progress)
    notices = [*repository.notices, *_passed_over(reading.unread, repository)]
    sound, unread = _touched(repository, reading, cluster.state)
    errors = distinct([*repository.problems, *(each.error for each in unread)])
    of_named = [each.error for each in unread if each.source.path in repository.named]
    raise_any(of_named if despite_errors else errors)

    runs = request.runs(cluster, sound)
    state, stops = cluster.state, request.keys_to_stop(cluster)
    left_out: set[FileState] = set() if request.start_stopped else {"stopped"}
    if not with_unchanged:
        left_out.add("unchanged")
    files = {key: JobFile(key, path_of(run), "untouched") for key, run in reading.runs.items()}
    staged = []
    for run in runs:
        key, path = run.job.key, path_of(run)
        if path:
            files[key] = JobFile(key, path, file_state(run, state))
        is_asked_for = not path or path in repository.named
        if is_asked_for and not with_unchanged and _is_idle_launcher(run, state):
            notices.append(Notice("unchanged", f"{key.id} {_IDLE}", key))
        elif is_asked_for or not (files[key].state in left_out or key in stops):
            staged.append(run)

    deleted, unknown = deleted_jobs(repository, cluster, reading)
    draft = request.draft_of(cluster, staged)
    if request.stop_deleted:
        draft = _stopping(draft, [each.job for each in deleted], state)
    stopped = {each.job for each in draft.changes if isinstance(each, StopJob)}
    notices += (*still_running(deleted, stopped, cluster), *unknown)
    is_plain = repository.is_one_by_one and request.changed_since is None
    listed = None if is_plain else (*files.values(), *deleted)
    return Drafted(structs.replace(draft, notices=tuple(notices), job_files=listed), runs, errors)


def _is_idle_launcher(run: RunJob, state: ClusterState) -> bool:
    """An unchanged periodic or parameterized job, whose preview would be that of a launch."""
    held = state.jobs.get(run.job.key)
    return held is not None and run.job.is_template and not diff_jobs(held, run.job, state.salt)


def _touched(
    repository: Repository, reading: Reading, state: ClusterState
) -> tuple[list[RunJob], list[Unread]]:
    """The touched jobs that can be planned, and those that are unreadable or would be refused."""
    sound = []
    unread = [each for each in reading.unread if each.source.path not in repository.untouched]
    for run in reading.runs.values():
        if run.source is None or run.source.path in repository.untouched:
            continue
        with noting(unread, run.source):
            # The preview refuses a named file, and --set may yet mend that.
            is_named = run.source.path in repository.named
            if not is_named and file_state(run, state) in ("new", "changed"):
                require_admissible(run.job, state)
            sound.append(run)
    return sound, unread


def _passed_over(unread: Sequence[Unread], repository: Repository) -> Iterator[Notice]:
    """A job that the change has not touched must not hold up those that it has."""
    for source, error in unread:
        if source.path in repository.untouched:
            text = f"{source.path} is untouched, and cannot be read: {error.message}"
            yield Notice("untouched-job-unread", text)


def _stopping(draft: Draft, keys: Collection[JobKey], state: ClusterState) -> Draft:
    for key in keys:
        if key in state.jobs and not state.jobs[key].stopped:
            draft = draft.stage(StopJob(key))
    return draft
