"""Ways from one page to another. Pages lead to each other in circles, so each is imported late."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from console.screens.views.listing import screen_for
from console.screens.views.view import Action, Page
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState

if TYPE_CHECKING:
    from console.app import ConsoleApp


class OfJob(Protocol):
    @property
    def job(self) -> JobKey: ...


def job_in(state: ClusterState, key: JobKey) -> Job:
    if key not in state.jobs:
        raise NomadtuiError(f"the job {key.id} is no longer in the cluster")
    return state.jobs[key]


def to_job(key: JobKey, tab: str = "", *, template: bool = False) -> Page[Any]:
    from console.screens.views.job_page import job_page

    return job_page(key, tab, template)


def to_allocation(job: JobKey, alloc_id: str, tab: str = "") -> Page[Any]:
    from console.screens.views.allocation_page import allocation_page

    return allocation_page(job, alloc_id, tab)


def to_node(node_id: str, name: str, tab: str = "") -> Page[Any]:
    from console.screens.views.node_page import node_page

    return node_page(node_id, name, tab)


def _show_job(app: ConsoleApp, rows: Sequence[OfJob]) -> None:
    job = job_in(app.workspace.state, rows[0].job)
    app.push_screen(screen_for(to_job(job.key, template=job.is_template)))


SHOW_JOB = Action("job.show", "J", "job", "go to its job", _show_job)
