"""`nomadtui history`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice


@click.command()
@options.output_format
@options.cluster
def command(output_format: str, choice: ClusterChoice) -> int:
    """List the commits and runs that were made on the cluster from here, the latest first.

    It first looks on the cluster for any write whose fate is unknown. If the cluster cannot be
    reached, it lists the journal as it stands.
    """
    from contextlib import closing

    from console.cli import output
    from console.cli.loading import load
    from console.committing.history import commits_to
    from console.committing.history_report import history_blocks, history_fields
    from console.committing.runs import unfinished
    from embedded_agent.model.errors import NomadtuiError
    from embedded_agent.model.notice import Notice

    notices = []
    with closing(choice.open(thorough=True)) as cluster:
        try:
            load(cluster)
            output.mention(unfinished.mentions(cluster))
        except NomadtuiError as error:
            notices.append(Notice("cluster-unreachable", f"Nothing could be settled: {error}"))
        entries, problems = commits_to(cluster.identity)
        runs, more_problems = unfinished.runs_on(cluster.identity)
        notices += [Notice("unreadable-record", str(each)) for each in problems + more_problems]
        output.report(
            cluster,
            output_format,
            lambda: history_blocks(entries, runs, notices),
            lambda: history_fields(entries, runs, notices),
        )
    return 0
