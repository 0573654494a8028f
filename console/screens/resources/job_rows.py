"""What all rows that belong to a job share."""

from collections.abc import Sequence
from typing import Protocol

from console.clusters.jobs import job_in
from console.screens.links import JobLink
from console.screens.listing.view import Action
from console.screens.protocol import Console
from embedded_agent.model.job import JobKey


class OfJob(Protocol):
    @property
    def job(self) -> JobKey: ...


def _show_job(app: Console, rows: Sequence[OfJob]) -> None:
    job = job_in(app.workspace.state, rows[0].job)
    app.open_page(JobLink(job.key, template=job.is_template))


SHOW_JOB = Action("job.show", "J", "job", "go to its job", _show_job)
