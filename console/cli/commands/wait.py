"""`nomadtui wait`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice


@click.command()
@options.one_job
@options.timeout
@options.output_format
@options.cluster
def command(
    job: str,
    if_version: int | None,
    timeout_s: float | None,
    output_format: str,
    choice: ClusterChoice,
) -> int:
    """Follow the rollout of a job's current version. The cluster is not changed.

    \b
    Exit codes:
        0  it succeeded, or its canaries await promotion
        2  it is blocked
      255  an error, a failed rollout, or the timeout
    """
    from console.cli import output
    from console.cli.applying import last_report
    from console.cli.commands.plan import DOES_NOT_FIT
    from console.cli.loading import loaded
    from console.clusters.job_changes import job_at_version
    from console.committing.waiting import follow_job
    from console.reports.commit import status_line, waited_fields
    from embedded_agent.model.errors import NomadtuiError

    with loaded(choice, warn_of_fallback=True) as cluster:
        found = job_at_version(cluster, job, if_version)
        rollout = last_report(follow_job(cluster, found, timeout_s or 0), timeout_s or 0)
        output.report(
            cluster,
            output_format,
            lambda: [status_line(rollout)],
            lambda: waited_fields(found, rollout, cluster.state),
        )
    if rollout.status == "failed":
        raise NomadtuiError(f"the rollout failed: {rollout.summary}")
    if rollout.status == "running":
        raise NomadtuiError(f"the rollout goes on: {rollout.summary}")
    return DOES_NOT_FIT if rollout.status == "blocked" else 0
