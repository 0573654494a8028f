"""A job as the ledger and snapshots keep it: in Nomad's own form, which outlasts our model's."""

from msgspec import Struct, structs

from embedded_agent.jobspec.typed import typed_job
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spec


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
        try:
            job = typed_job(self.submitted or self.stored, self.stored)
        except (NomadtuiError, TypeError) as error:
            raise ValueError("a job in it is malformed") from error
        return structs.replace(
            job,
            version=self.version,
            modify_index=self.modify_index,
            stopped=self.stopped,
            stable=self.stable,
        )
