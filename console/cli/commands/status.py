"""`nomadtui status`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice


@click.command()
@click.option("--problems", is_flag=True, help="List only what is wrong, and exit with 1 if any.")
@options.output_format
@options.cluster
def command(problems: bool, output_format: str, choice: ClusterChoice) -> int:
    """List the nodes with what is booked on them, the jobs, and the unfinished allocations."""
    from console.cli import output
    from console.cli.loading import loaded
    from console.health.problems import problems as problems_of
    from console.health.signs import read_signs
    from console.reports.problems import problem_blocks, problem_fields
    from console.reports.status import status_blocks, status_fields

    with loaded(choice) as cluster:
        state, signs = cluster.state, read_signs(cluster)
        if not problems:
            output.report(
                cluster,
                output_format,
                lambda: status_blocks(state, signs),
                lambda: status_fields(state, signs),
            )
            return 0
        found, notices = problems_of(state, signs), (*state.notices, *signs.notices)
        output.report(
            cluster,
            output_format,
            lambda: problem_blocks(found, notices),
            lambda: problem_fields(found, notices),
        )
    return 1 if found else 0
