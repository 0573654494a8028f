"""`nomadtui cores`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice

PROBLEMS_FOUND = 1


@click.command()
@click.argument("node", required=False, shell_complete=completion.nodes)
@click.argument("core", required=False, type=click.IntRange(0))
@click.option("--problems", is_flag=True, help="List badly pinned tasks, with their remedies.")
@options.output_format
@options.cluster
def command(
    node: str | None, core: int | None, problems: bool, output_format: str, choice: ClusterChoice
) -> int:
    """Show who holds the cores of every node, of NODE, or its one CORE.

    \b
    Exit codes:
        0  it is shown, and --problems found none
        1  --problems found some
      255  an error
    """
    from console.cli.core_reports import CoreReport
    from console.cli.loading import loaded

    with loaded(choice.without_host() if choice.is_nomad else choice) as cluster:
        report = CoreReport(cluster, node, core, choice.sysroot, output_format)
        if not problems:
            report.show_cores()
            return 0
        return PROBLEMS_FOUND if report.show_problems() else 0
