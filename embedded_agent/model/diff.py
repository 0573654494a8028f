"""Two versions of a job, compared field by field."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from embedded_agent.model.identities import with_identities_of
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.secrets import NAMED_BLOCKS, SECRET_MAPS, SECRET_VALUES, is_secret, redact

# What the server notes on a job, as opposed to what its author wrote.
BOOKKEEPING = frozenset({
    "CreateIndex", "ModifyIndex", "JobModifyIndex", "Version", "Stable", "Status",
    "StatusDescription", "SubmitTime", "NomadTokenID", "VersionTag", "Region",
    "VaultToken", "ConsulToken",
})  # fmt: skip
# Lists whose order means nothing, and the field that tells their blocks apart.
_NAMED_BY = {
    "ReservedPorts": "Label",
    "DynamicPorts": "Label",
    "Devices": "Name",
    "Services": "Name",
}


class FieldChange(Struct, frozen=True):
    group: str  # empty for a field of the job
    task: str
    path: tuple[str, ...]  # in the API's names; empty if the whole group or task came or went
    old: Any  # None where there was none
    new: Any
    secret: bool = False  # whether the values may be


def diff_jobs(old: Job, new: Job, salt: str = "") -> list[FieldChange]:
    """With a state's `salt`, secrets are compared as the digests that the state holds."""
    stored = old.stored, with_identities_of(old.stored, new.stored)
    specs = [redact(spec, salt) if salt else spec for spec in stored]
    before, after = ({k: v for k, v in spec.items() if k not in BOOKKEEPING} for spec in specs)
    return list(_owner(before, after, "", ""))


def _owner(old: Spec, new: Spec, group: str, task: str) -> Iterator[FieldChange]:
    """A job, a group or a task: its own fields, then its children by name."""
    children = "Tasks" if group else "TaskGroups"  # a task has neither
    for key in old | new:
        if key != children:
            for path, before, after, secret in _fields(old.get(key), new.get(key), (key,)):
                yield FieldChange(group, task, path, before, after, secret)
    was, now = ({each["Name"]: each for each in spec.get(children) or ()} for spec in (old, new))
    for name in was | now:
        in_group, in_task = (group, name) if group else (name, "")
        if name in was and name in now:
            yield from _owner(was[name], now[name], in_group, in_task)
        else:
            before, after = (name if name in side else None for side in (was, now))
            yield FieldChange(in_group, in_task, (), before, after)


def _fields(
    old: Any, new: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, Any, bool]]:
    if old == new or not (old or new):  # Go does not tell an unset field from a zero one
        return
    sample = old or new
    field = "" if path[-2:-1] == (NAMED_BLOCKS,) else path[-1]
    if field in SECRET_VALUES:
        yield path, old, new, True
    elif isinstance(sample, dict):
        old, new = old or {}, new or {}
        for key in old | new:
            if field not in SECRET_MAPS:
                yield from _fields(old.get(key), new.get(key), (*path, key))
            elif old.get(key) != new.get(key):
                yield (*path, key), old.get(key), new.get(key), True
    elif isinstance(sample, list) and isinstance(sample[0], dict):
        old, new = (_keyed(each or [], _NAMED_BY.get(path[-1], "")) for each in (old, new))
        for key in old | new:
            yield from _fields(old.get(key), new.get(key), (*path, key))
    else:
        yield path, old, new, is_secret(field, sample)


def _keyed(blocks: list[Spec], naming_field: str) -> dict[str, Spec]:
    named = {block[naming_field]: block for block in blocks if block.get(naming_field)}
    return named if len(named) == len(blocks) else {str(at): b for at, b in enumerate(blocks)}
