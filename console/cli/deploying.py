"""The course of `promote`, `fail`, `revert`, `restart` and `scale`, which change one job."""

from collections.abc import Callable, Sequence

from console.cli.applying import Applying, Terms
from console.cli.loading import loaded
from console.clusters.choice import ClusterChoice
from console.clusters.job_changes import job_at_version
from console.clusters.protocol import Cluster
from console.clusters.specs import preview_on
from embedded_agent.model.draft import Change, Draft
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Plan


def change_job(
    name: str,
    if_version: int | None,
    changes: Callable[[Job, Cluster], Sequence[Change]],
    terms: Terms,
    choice: ClusterChoice,
) -> int:
    """`changes` is called again whenever the cluster has changed the plan."""

    def preview(cluster: Cluster) -> tuple[Draft, Plan]:
        draft = Draft(tuple(changes(job_at_version(cluster, name, if_version), cluster)))
        return draft, preview_on(cluster, draft)

    with loaded(choice, warn_of_fallback=True) as cluster:
        return Applying(cluster, terms).run(preview)
