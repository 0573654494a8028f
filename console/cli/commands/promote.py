"""`nomadtui promote`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.cli.applying import Terms
    from console.clusters.choice import ClusterChoice


@click.command()
@options.one_job
@click.argument("groups", metavar="[GROUP]...", nargs=-1)
@options.terms
@options.cluster
def command(
    job: str, groups: tuple[str, ...], if_version: int | None, terms: Terms, choice: ClusterChoice
) -> int:
    """Promote a job's canaries, or those of some groups, and follow the rest of the rollout.

    It previews, asks and exits as `apply` does.
    """
    from console.cli.deploying import change_job
    from console.clusters.job_changes import promoting

    return change_job(
        job,
        if_version,
        lambda found, cluster: [promoting(found, groups, cluster.state)],
        terms,
        choice,
    )
