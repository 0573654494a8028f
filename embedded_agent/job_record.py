"""A job as the ledger and snapshots keep it: in Nomad's own form, which outlasts our model's."""

from typing import Any

from msgspec import Struct, structs

from embedded_agent.jobspec.schema import INTEGERS, KINDS
from embedded_agent.jobspec.typed import typed_job
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.secrets import DIGEST_PREFIX

_SCALARS = {"string": str, "bool": bool}


class JobRecord(Struct, frozen=True, omit_defaults=True):
    stored: Spec
    submitted: Spec | None = None  # where it differs
    version: int = 0
    modify_index: int = 0
    stopped: bool = False
    stable: bool = False

    @classmethod
    def of(cls, job: Job) -> "JobRecord":
        submitted = None if job.spec == job.stored else job.spec
        return cls(job.stored, submitted, job.version, job.modify_index, job.stopped, job.stable)

    def job(self) -> Job:
        """Raises ValueError if this is no job."""
        stored = well_formed(self.stored)
        try:
            job = typed_job(well_formed(self.submitted) if self.submitted else stored, stored)
        except NomadtuiError as error:
            raise ValueError(error) from error
        return structs.replace(
            job,
            version=self.version,
            modify_index=self.modify_index,
            stopped=self.stopped,
            stable=self.stable,
        )


def well_formed(spec: Spec) -> Spec:
    """Raises ValueError unless each field that we know has its type, as the engine assumes."""
    _check(spec, "Job", "")
    return spec


def _check(value: Any, type_: str, name: str) -> None:
    if type_ in KINDS and isinstance(value, dict):
        fields = KINDS[type_].fields
        for key, each in value.items():
            if each is not None and key in fields:
                _check(each, fields[key].type, key)
    elif type_[0] == "[" and isinstance(value, list):
        for each in value:
            _check(each, type_[1:-1], name)
    elif type_[0] == "{" and isinstance(value, dict):
        for each in value.values():
            _check(each, type_[1:-1], name)
    elif type_ in KINDS or not _is_scalar(value, type_.rstrip("?")):
        raise ValueError(f"a job's {name} is of the wrong type")


def _is_scalar(value: Any, type_: str) -> bool:
    if type_ in INTEGERS:
        return type(value) is int and value in INTEGERS[type_]
    return type_ == "any" or type(value) is _SCALARS.get(type_) or _is_digest(value)


def _is_digest(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(DIGEST_PREFIX)
