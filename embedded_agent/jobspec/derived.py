"""Jobs that a script derives from others, as in `msgspec.structs.replace(job, priority=70)`.

A `Job` says things twice: in the typed fields that the scheduler reads, and in the `spec` that a
commit sends. Here an edit to a typed field is written into the spec, so that both see it. What
cannot be written is never committed.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import structs

from embedded_agent.jobspec.admission import DEFAULT_RULES, admit, is_as_admitted, stored_job
from embedded_agent.jobspec.merging import as_written, part_at, with_part
from embedded_agent.jobspec.schema import KINDS, Field, SpecPath
from embedded_agent.jobspec.typed import typed_job
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import Change, Draft, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.resources import ApiStruct
from embedded_agent.model.rules import Rules

_NOT_SETTINGS = ("version", "stable", "modify_index", "spec", "stored", "too_new")
_NAMED_LISTS = ("TaskGroups", "Tasks")
_CURE = "change a copy of its spec instead, and make a job of that with admit()"


class _TypedEdit(NamedTuple):
    keys: tuple[str, ...]  # in the API's names, with a group's or a task's name after its list
    name: str  # as a script spells it: groups["web"].count
    value: Any


def to_preview(job: Job, current: Job | None, rules: Rules) -> Job:
    """The job with its typed edits in its spec. `current` is the version that it would replace.

    A new job needs no spec to be placed. An update is judged by how the two specs differ, so one
    whose edits are not in its spec is refused.
    """
    if job is current or is_as_admitted(job):
        return job
    if not job.stored:
        if current and not current.stored and any(_edits(current, job)):
            raise NomadtuiError(
                f'job "{job.id}" was built by hand, so it cannot be compared with the one that'
                " runs; make both with admit()"
            )
        return job
    try:
        return with_typed_edits(job, rules)
    except NomadtuiError:
        if current:
            raise
        return job


def to_commit(draft: Draft, rules: Rules) -> Draft:
    """The draft as it was previewed, with a spec for each job that says the same. Or it raises."""
    return structs.replace(draft, changes=tuple(_sendable(each, rules) for each in draft.changes))


def _sendable(change: Change, rules: Rules) -> Change:
    if not isinstance(change, RunJob):
        return change
    job = change.job
    if not (job.spec and job.stored):
        raise NomadtuiError(
            f'job "{job.id}" was built by hand and has no spec, so it can be previewed but not'
            " committed; read it from a file, or make it with admit()"
        )
    edited = with_typed_edits(job, rules)
    if edited is not job:
        return RunJob(edited)  # its file no longer describes it
    if rules.quirks and not _spec_matches_stored(job, rules):
        raise NomadtuiError(
            f'job "{job.id}": its spec is no longer what was previewed, as one of `spec` and'
            f" `stored` was changed without the other; {_CURE}"
        )
    return change


def _spec_matches_stored(job: Job, rules: Rules) -> bool:
    if job.spec == job.stored or stored_job(job.spec).stored == job.stored:
        return True  # the server's own copy
    # A script may have read it with no cluster in mind.
    return any(not diff_jobs(job, admit(job.spec, rules=each)) for each in (rules, DEFAULT_RULES))


def with_typed_edits(job: Job, rules: Rules) -> Job:
    """The job itself if it has none. Raises if one has no place in a spec, or Nomad refuses it."""
    edits = list(_edits(typed_job(job.spec, job.stored), job))
    if not edits:
        return job
    spec = job.spec
    for edit in edits:
        try:
            spec = _written(spec, edit)
        except LookupError:
            raise _unwritable(job, edit) from None
    admitted = admit(spec, namespace=job.namespace, rules=rules)
    overruled = {each.keys for each in _edits(job, admitted)}
    for edit in edits:
        # A server adds to the constraints, and keeps those that it is given.
        if edit.keys[-1] != "Constraints" and any(_overlap(edit.keys, k) for k in overruled):
            raise _unwritable(job, edit)
    return admitted


def _unwritable(job: Job, edit: _TypedEdit) -> NomadtuiError:
    return NomadtuiError(
        f'job "{job.id}": the edit to {edit.name} cannot be carried into the spec that a commit'
        f" sends; {_CURE}"
    )


def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether they are the same part of a job, or one holds the other."""
    return all(a == b for a, b in zip(one, other, strict=False))


def _edits(
    old: ApiStruct, new: ApiStruct, keys: tuple[str, ...] = (), name: str = ""
) -> Iterator[_TypedEdit]:
    """The smallest parts in which the typed fields differ."""
    for field in structs.fields(old):
        if not keys and field.name in _NOT_SETTINGS:
            continue
        before, after = getattr(old, field.name), getattr(new, field.name)
        if isinstance(after, list):
            after = tuple(after)
        if before == after:
            continue
        at, spelled = (*keys, field.encode_name), name + field.name
        if isinstance(before, ApiStruct) and isinstance(after, ApiStruct):
            yield from _edits(before, after, at, f"{spelled}.")
        elif field.encode_name in _NAMED_LISTS and _names(before) == _names(after):
            for was, now in zip(before, after, strict=True):
                yield from _edits(was, now, (*at, now.name), f'{spelled}["{now.name}"].')
        else:
            yield _TypedEdit(at, spelled, after)


def _names(groups_or_tasks: tuple[Any, ...]) -> list[str]:
    return [each.name for each in groups_or_tasks]


def _written(spec: Spec, edit: _TypedEdit) -> Spec:
    """Raises LookupError for what only a spec can say, such as a new task with its `config`."""
    path, field = _locate(spec, edit.keys)
    if field.name in _NAMED_LISTS or field.type[0] == "{":
        raise LookupError(field.name)
    return with_part(spec, path, as_written(edit.value, part_at(spec, path), field))


def _locate(spec: Spec, keys: tuple[str, ...]) -> tuple[SpecPath, Field]:
    path: SpecPath = ()
    kind, rest = "Job", iter(keys)
    for key in rest:
        field = KINDS[kind].fields[key]
        path, kind = (*path, key), field.item
        if key in _NAMED_LISTS and (name := next(rest, None)) is not None:
            positions = {each["Name"]: at for at, each in enumerate(part_at(spec, path))}
            path = (*path, positions[name])  # a task that the server adds is not there
    return path, field
