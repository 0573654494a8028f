"""`nomadtui revert`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.cli.applying import Terms
    from console.clusters.choice import ClusterChoice


@click.command()
@options.one_job
@click.argument("version", required=False, type=click.IntRange(0))
@options.terms
@options.cluster
def command(
    job: str, version: int | None, if_version: int | None, terms: Terms, choice: ClusterChoice
) -> int:
    """Revert a job to VERSION, or else to the last stable version before the current one.

    It previews, asks and exits as `apply` does.
    """
    from console.cli.deploying import change_job
    from console.clusters.job_changes import reverting

    return change_job(
        job, if_version, lambda found, cluster: [reverting(found, version, cluster)], terms, choice
    )
