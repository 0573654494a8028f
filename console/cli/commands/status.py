"""`nomadtui status`."""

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
    """List the nodes with what is booked on them, the jobs, and the unfinished allocations."""
    from console.cli import output
    from console.cli.loading import loaded
    from console.reports.status import status_blocks, status_fields

    with loaded(choice) as cluster:
        state = cluster.state
        output.report(
            cluster, output_format, lambda: status_blocks(state), lambda: status_fields(state)
        )
    return 0
