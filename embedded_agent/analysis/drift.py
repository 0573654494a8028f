"""Where job files and a cluster disagree, both ways."""

import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from embedded_agent.jobspec.errors import UnknownSyntax
from embedded_agent.jobspec.preserving import PACK_META
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.model.diff import FieldChange, diff_jobs
from embedded_agent.model.draft import FileState, RunJob
from embedded_agent.model.errors import InputError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState

DriftState = Literal["same", "differs", "only-in-files", "only-in-cluster"]

_RANDOM_CALL = re.compile(r"\b(?:uuidv4|bcrypt)\s*\(")
_RANDOM_VALUE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\$2.\$\d\d\$[./\w]{53}")
_IMPLIED_BLOCKS = ("Resources", "Config")  # so that `memory` and `image` name their fields


class JobDrift(Struct, frozen=True):
    job: JobKey
    state: DriftState
    run: RunJob | None = None  # as its file has it
    changes: tuple[FieldChange, ...] = ()  # from the cluster's copy to the file

    @property
    def file(self) -> str:
        return self.run.source.path if self.run and self.run.source else ""


class Drift(Struct, frozen=True, eq=False):
    state: ClusterState
    jobs: tuple[JobDrift, ...]
    errors: tuple[InputError, ...] = ()
    notices: tuple[Notice, ...] = ()
    not_compared: int = 0  # jobs with no file, in namespaces that are not the files' concern

    @property
    def drifted(self) -> list[JobDrift]:
        return [each for each in self.jobs if each.state != "same"]


def job_drift(run: RunJob, state: ClusterState, ignored: Sequence[str] = ()) -> JobDrift:
    """`ignored` are patterns of fields, as for `--ignore`."""
    key = run.job.key
    if key not in state.jobs:
        return JobDrift(key, "only-in-files", run)
    changes = tuple(
        change
        for change in _real_changes(run, state)
        if not (_is_pack_meta(change) or _is_scaled(change, run.job))
        if not _is_ignored(change, key, ignored)
    )
    return JobDrift(key, "differs" if changes else "same", run, changes)


def jobs_with_no_file(state: ClusterState, with_files: Collection[JobKey]) -> Iterator[Job]:
    """Children have their parent's file. A job that is stopped or finished needs none."""
    for key, job in state.jobs.items():
        is_finished = job.runs_to_completion and job.status == "dead" and not job.is_template
        if not (key in with_files or job.parent_id or job.stopped or is_finished):
            yield job


def file_state(run: RunJob, state: ClusterState) -> FileState:
    """How a job file compares with the cluster's copy.

    Unlike drift, this counts whatever registering the job would change.
    """
    held = state.jobs.get(run.job.key)
    if held is None:
        return "new"
    if held.stopped and not run.job.stopped:
        return "stopped"
    return "changed" if _real_changes(run, state) else "unchanged"


def _real_changes(run: RunJob, state: ClusterState) -> list[FieldChange]:
    """The changes from the cluster's copy to the job, less values that differ on every reading."""
    job, source = run.job, run.source
    changes = diff_jobs(state.jobs[job.key], job, state.salt)
    changes = [each for each in changes if not _is_scaling_target(each)]
    if not (changes and source and _RANDOM_CALL.search(source.text)):
        return changes
    try:
        again = read_job(source, namespace=job.namespace, rules=state.rules)
    except UnknownSyntax:  # only the cluster can read it
        return changes
    unsteady = set(map(_place, diff_jobs(job, again)))
    return [each for each in changes if not (_place(each) in unsteady and _is_by_chance(each))]


def _is_scaling_target(change: FieldChange) -> bool:
    """No file sets it, and Nomad 1.7 has "default" there for a job that got NOMAD_NAMESPACE."""
    is_scaling = change.path[:1] in (("Scaling",), ("ScalingPolicies",))
    return is_scaling and change.path[-2:] == ("Target", "Namespace") and not change.secret


def _place(change: FieldChange) -> tuple[str, ...]:
    return change.group, change.task, *change.path


def _is_by_chance(change: FieldChange) -> bool:
    old, new = (_RANDOM_VALUE.sub("", str(each)) for each in (change.old, change.new))
    return old == new


def _is_pack_meta(change: FieldChange) -> bool:
    is_job_meta = not change.group and change.path[0] == "Meta"
    return is_job_meta and change.path[-1].startswith(PACK_META)


def _is_scaled(change: FieldChange, job: Job) -> bool:
    return change.path == ("Count",) and change.group in autoscaled_groups(job)


def autoscaled_groups(job: Job) -> set[str]:
    """The names of the groups whose `scaling` block is enabled."""
    groups = job.stored.get("TaskGroups") or ()
    return {each["Name"] for each in groups if (each.get("Scaling") or {}).get("Enabled")}


def _is_ignored(change: FieldChange, job: JobKey, patterns: Sequence[str]) -> bool:
    if not patterns:
        return False
    names = [name.lower() for name in _names(change)]
    names += [f"{job.id.lower()}:{name}" for name in names]
    return any(
        fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")
        for pattern in map(str.lower, patterns)
        for name in names
    )


def _names(change: FieldChange) -> Iterator[str]:
    """Every way to name a field, such as `app/main.Resources.MemoryMB` and `memory`."""
    owner = "/".join(filter(None, (change.group, change.task)))
    if not change.path:
        yield owner
        return
    paths = [change.path, _as_in_hcl(change)]
    if change.path[0] in _IMPLIED_BLOCKS:
        paths += [path[1:] for path in paths]
    for name in map(".".join, paths):
        yield name
        if owner:
            yield f"{owner}.{name}"


def _as_in_hcl(change: FieldChange) -> tuple[str, ...]:
    kind, names = KINDS["Job"], []
    for children, name in (("TaskGroups", change.group), ("Tasks", change.task)):
        if name:
            kind = KINDS[kind.fields[children].item]
    for key in change.path:
        field = kind.fields.get(key)  # none for a position, a label, or a key of a map
        names.append(field.hcl if field and field.hcl else key)
        if field and not field.holds_blocks:
            return (*names, *change.path[len(names) :])
        if field:
            kind = KINDS[field.item]
    return tuple(names)
