"""What all rows that belong to a job share."""

from collections.abc import Sequence
from typing import Protocol

from console.screens.links import JobLink
from console.screens.listing.view import Action
from console.screens.protocol import Console
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import require_spec
from embedded_agent.model.state import ClusterState


class OfJob(Protocol):
    @property
    def job(self) -> JobKey: ...


def job_in(state: ClusterState, key: JobKey) -> Job:
    if key not in state.jobs:
        raise NomadtuiError(f"the job {key.id} is no longer in the cluster")
    return require_spec(state.jobs[key])


def _show_job(app: Console, rows: Sequence[OfJob]) -> None:
    job = job_in(app.workspace.state, rows[0].job)
    app.open_page(JobLink(job.key, template=job.is_template))


SHOW_JOB = Action("job.show", "J", "job", "go to its job", _show_job)
