"""A job with one rule on its nodes changed. A file's job gets the change in its text."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from embedded_agent.jobspec.admission import admit, is_implicit
from embedded_agent.jobspec.differences import Assignment, Difference, Insertion, Removal
from embedded_agent.jobspec.document import read_document
from embedded_agent.jobspec.edits import with_edits
from embedded_agent.jobspec.merging import part_at
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.schema import KINDS, SpecPath
from embedded_agent.jobspec.sources import with_text
from embedded_agent.jobspec.splicing import splice_for
from embedded_agent.jobspec.typed import typed
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Spec
from embedded_agent.model.resources import Constraint
from embedded_agent.model.rules import Rules


class Written(NamedTuple):
    """A constraint, and where the job has it."""

    constraint: Constraint
    owner: SpecPath
    kind: str  # of the owner
    position: int


def written_constraints(run: RunJob, group_name: str) -> Iterator[Written]:
    """Those that bear on a group, but for the ones that a server would only add again."""
    spec = (run.base or run.job).spec
    owners: list[tuple[SpecPath, str]] = [((), "Job")]
    for at, group in enumerate(spec.get("TaskGroups") or ()):
        if group["Name"] == group_name:
            owners.append((("TaskGroups", at), "Group"))
            tasks = range(len(group.get("Tasks") or ()))
            owners += [(("TaskGroups", at, "Tasks", each), "Task") for each in tasks]
    for path, kind in owners:
        for position, block in enumerate(part_at(spec, (*path, "Constraints")) or ()):
            if not is_implicit(constraint := typed(block, Constraint)):
                yield Written(constraint, path, kind, position)


def without_constraint(run: RunJob, written: Written, rules: Rules) -> RunJob:
    def removal(spec: Spec) -> Difference:
        owner, at = part_at(spec, written.owner), written.position
        blocks, field = owner["Constraints"], KINDS[written.kind].fields["Constraints"]
        return Removal(owner, field, blocks[:at] + blocks[at + 1 :] or None, blocks[at])

    return _changed(run, written.owner, removal, rules)


def with_constraints(
    run: RunJob, group_name: str, constraints: Iterable[Constraint], rules: Rules
) -> RunJob:
    names = [group["Name"] for group in (run.base or run.job).spec["TaskGroups"]]
    if group_name not in names:
        raise NomadtuiError(f'the job "{run.job.id}" has no group "{group_name}"')
    path, field = ("TaskGroups", names.index(group_name)), KINDS["Group"].fields["Constraints"]

    def insertion(constraint: Constraint, spec: Spec) -> Difference:
        new = {
            "LTarget": constraint.left,
            "RTarget": constraint.right,
            "Operand": constraint.operator,
        }
        group = part_at(spec, path)
        blocks = group.get("Constraints") or []
        return Insertion(group, field, [*blocks, new], new, len(blocks))

    for each in constraints:
        run = _changed(run, path, partial(insertion, each), rules)
    return run


def in_datacenters(run: RunJob, names: list[str], rules: Rules) -> RunJob:
    field = KINDS["Job"].fields["Datacenters"]
    return _changed(run, (), lambda spec: Assignment(spec, field, names), rules)


def _changed(
    run: RunJob, owner: SpecPath, difference_in: Callable[[Spec], Difference], rules: Rules
) -> RunJob:
    base = run.base or run.job
    wanted = difference_in(base.spec)
    path = (*owner, wanted.field.name)
    if run.source is None:
        job = admit(_with(base.spec, path, wanted.value), namespace=base.namespace, rules=rules)
        return with_edits(RunJob(job), run.edits, rules)
    document = read_document(run.source, lenient=run.source.format == "json")
    splice = splice_for(document, difference_in(document.spec))
    source = with_text(run.source, splice.applied_to(document.file.text))
    job = read_job(source, namespace=base.namespace, rules=rules)
    if (part_at(job.spec, path) or None) != wanted.value:  # as when a dynamic block made several
        raise NomadtuiError(f"{source.path}: the change cannot be made by itself")
    return with_edits(RunJob(job, source=source), run.edits, rules)


def _with(part: Any, path: SpecPath, value: object) -> Any:
    if not path:
        return value
    copy = part.copy()
    copy[path[0]] = _with(part[path[0]] if path[1:] else None, path[1:], value)
    return copy
