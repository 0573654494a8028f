"""Staged changes in a form that can be stored as JSON. They hold whole jobs, secrets included."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct, structs

from embedded_agent.job_record import well_formed
from embedded_agent.jobspec.admission import admit
from embedded_agent.jobspec.sources import with_own_variables_only
from embedded_agent.model import draft
from embedded_agent.model.draft import (
    Change,
    Edit,
    FailDeployment,
    FieldValue,
    JobField,
    JobSource,
    RevertJob,
    RunJob,
)
from embedded_agent.model.job import Job, JobKey, Spec
from embedded_agent.model.resources import Network, RequestedDevice
from embedded_agent.model.rules import Rules

ChangeRecord = dict[str, Any]  # `kind`, and the fields of that kind

_KINDS: dict[str, type[Change]] = {
    "run": RunJob,
    "stop": draft.StopJob,
    "scale": draft.ScaleGroup,
    "revert": RevertJob,
    "launch": draft.LaunchJob,
    "promote": draft.PromoteJob,
    "fail": FailDeployment,
    "evaluate": draft.EvaluateJob,
    "reschedule": draft.RescheduleAllocation,
    "restart": draft.RestartAllocation,
    "signal": draft.SignalAllocation,
    "drain": draft.DrainNode,
    "cancel-drain": draft.CancelDrain,
    "eligibility": draft.SetEligibility,
    "repair": draft.RepairNode,
    "publish-hardware": draft.PublishHardware,
    "put-variable": draft.PutVariable,
    "delete-variable": draft.DeleteVariable,
    "configure-scheduler": draft.ConfigureScheduler,
    "lose": draft.LoseNode,
    "add-node": draft.AddNode,
    "reserve-cores": draft.ReserveCores,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_VALUE_TYPES: dict[str, Any] = {
    **dict.fromkeys(("numa", "pool", "datacenters", "image", "env"), str),
    "networks": tuple[Network, ...],
    "devices": tuple[RequestedDevice, ...],
}


class _Run(Struct, omit_defaults=True):
    """Only what is sent is kept, so that what is previewed cannot be anything else."""

    job: Spec
    base: Spec | None = None
    edits: tuple[tuple[JobField, Any], ...] = ()
    source: JobSource | None = None


class _Fail(Struct, omit_defaults=True):
    job: JobKey
    deployment_id: str
    back_to: Spec | None = None


class _Revert(Struct):
    job: JobKey
    version: int
    back_to: Spec


def to_records(changes: Iterable[Change]) -> list[ChangeRecord]:
    return [{"kind": _NAMES[type(each)], **msgspec.to_builtins(_plain(each))} for each in changes]


def from_records(records: Iterable[ChangeRecord], rules: Rules) -> tuple[Change, ...]:
    """Raises ValueError or msgspec.DecodeError on a bad record, NomadtuiError on a refused job."""
    return tuple(_change(record, rules) for record in records)


def _plain(change: Change) -> Struct:
    match change:
        case RunJob(job, base, edits, source):
            pairs = tuple((edit.field, edit.value) for edit in edits)
            own = with_own_variables_only(source) if source else None
            return _Run(job.spec, base.spec if base else None, pairs, own)
        case RevertJob(key, old):
            return _Revert(key, old.version, old.spec)
        case FailDeployment(key, deployment_id, back_to):
            return _Fail(key, deployment_id, back_to.spec if back_to else None)
    return change


def _change(record: ChangeRecord, rules: Rules) -> Change:
    kind = _KINDS.get(str(record.get("kind")))
    if kind is None:
        raise ValueError("a change is of an unknown kind")
    if kind is RunJob:
        run = msgspec.convert(record, _Run)
        edits = tuple(Edit(field, _value(field, value)) for field, value in run.edits)
        base = _job(run.base, rules) if run.base else None
        return RunJob(_job(run.job, rules), base, edits, run.source)
    if kind is RevertJob:
        revert = msgspec.convert(record, _Revert)
        old = structs.replace(_job(revert.back_to, rules), version=revert.version)
        return RevertJob(revert.job, old)
    if kind is FailDeployment:
        fail = msgspec.convert(record, _Fail)
        back_to = _job(fail.back_to, rules) if fail.back_to else None
        return FailDeployment(fail.job, fail.deployment_id, back_to)
    change: Change = msgspec.convert(record, kind)
    if isinstance(change, draft.ReserveCores) and change.cores < 0:
        raise ValueError("a set of cores is negative")
    return change


def _value(field: JobField, value: Any) -> FieldValue:
    typed: FieldValue = msgspec.convert(value, _VALUE_TYPES.get(field.name, int))
    return typed


def _job(spec: Spec, rules: Rules) -> Job:
    return admit(well_formed(spec), rules=rules)
