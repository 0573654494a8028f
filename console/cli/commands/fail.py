"""`nomadtui fail`."""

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
    """Fail a job's deployment, and follow the auto_revert if the job has one.

    It previews, asks and exits as `apply` does.
    """
    from console.cli.deploying import change_job
    from console.clusters.job_changes import failing, latest_deployment

    return change_job(
        job,
        if_version,
        lambda found, cluster: [failing(latest_deployment(found, cluster.state), cluster)],
        terms,
        choice,
    )
