"""A job that has been listed, and whose specification has not been read."""

from collections.abc import Iterable
from typing import NoReturn

from embedded_agent.model.job import Job, JobKey


class SpecsNeeded(Exception):
    """The answer depends on these jobs' specifications. Read them, and ask again.

    It is no `NomadtuiError`, so that nothing takes it for a refusal and carries on.
    """

    def __init__(self, keys: Iterable[JobKey]) -> None:
        self.keys = tuple(keys)
        names = ", ".join(key.id for key in self.keys[:3])
        super().__init__(f"the specification of {names} has not been read from the cluster")


def _unread(job: Job) -> NoReturn:
    raise SpecsNeeded([job.key])


class JobOutline(Job, frozen=True):
    """It has what a cluster's lists say of a job. Asking for anything else raises `SpecsNeeded`."""

    # A whole job works these out from its specification.
    status: str = ""
    submitted_at: float = 0
    changed_index: int = 0
    total_count: int = 0
    is_periodic: bool = False
    is_template: bool = False

    groups = spec = stored = too_new = property(_unread)
    constraints = affinities = spreads = property(_unread)
    all_at_once = stable = property(_unread)


def require_spec(job: Job) -> Job:
    if isinstance(job, JobOutline):
        _unread(job)
    return job
