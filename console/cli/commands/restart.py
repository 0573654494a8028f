"""`nomadtui restart`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.cli.applying import Terms
    from console.clusters.choice import ClusterChoice


@click.command()
@options.one_job
@options.terms
@options.cluster
def command(job: str, if_version: int | None, terms: Terms, choice: ClusterChoice) -> int:
    """Restart a job's allocations in place, one at a time.

    Each has to run again, for the job's min_healthy_time, before the next is restarted. --detach
    skips only the wait for the last. It previews, asks and exits as `apply` does.
    """
    from console.cli.deploying import change_job
    from console.clusters.job_changes import restarting

    return change_job(
        job, if_version, lambda found, cluster: restarting(found, cluster.state), terms, choice
    )
