"""`nomadtui maintenance`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from console.cli import completion, options
from console.cli.commands.plan import DOES_NOT_FIT

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from console.proposing.request import DraftRequest
    from console.proposing.variables import Variables
    from embedded_agent.analysis.maintenance.drain_search import Batch


@click.command()
@click.argument(
    "names", metavar="[NODE]... [JOBFILE|DIR]...", nargs=-1, shell_complete=completion.nodes
)
@click.option(
    "--where",
    "conditions",
    metavar="WHAT=VALUE",
    multiple=True,
    help="Only nodes with this datacenter, class, pool, meta.KEY or attr.KEY.",
)
@click.option(
    "--at-most", metavar="N", type=click.IntRange(1), help="Put no more than N nodes in a batch."
)
@options.draft
@options.output_format
@options.cluster
def command(
    names: tuple[str, ...],
    conditions: tuple[str, ...],
    at_most: int | None,
    request: DraftRequest,
    variables: Variables,
    output_format: str,
    choice: ClusterChoice,
) -> int:
    """Split nodes into batches that can each be drained at once with nothing left unplaced.

    It covers the nodes that are named, or else all that take work, and also finds those that the
    cluster could do without. Each batch is judged with the earlier ones back at work, and is
    announced on standard error as it is found. Nothing is drained. Ctrl+C cancels it.

    \b
    Exit codes:
        0  the batches cover every node
        2  some node cannot be drained; or the changes do not fit
      255  an error
    """
    from console.cli import output
    from console.cli.loading import for_analysis, loaded
    from console.cli.working import working
    from console.proposing.subjects import Subjects, paths_among
    from console.reports.maintenance import maintenance_blocks, maintenance_fields, newest_line
    from embedded_agent.analysis.maintenance.batches import maintenance
    from embedded_agent.analysis.node_sets import chosen
    from embedded_agent.analysis.what_if import supposing

    def announce(batches: Sequence[Batch]) -> None:
        output.progress("", 0, 0)
        output.remark(newest_line(batches))

    with loaded(choice) as cluster:
        paths = paths_among(names, cluster)
        draft = Subjects(paths, request, variables).draft(cluster)
        supposed = supposing(for_analysis(cluster), draft)
        nodes = chosen(supposed.state, [each for each in names if each not in paths], conditions)
        with working() as progress:
            on_batch = None if output_format == "json" else announce
            found = maintenance(supposed.state, nodes, at_most or 0, progress, on_batch=on_batch)
        output.report(
            cluster,
            output_format,
            lambda: maintenance_blocks(supposed, found),
            lambda: maintenance_fields(supposed, found),
        )
    return DOES_NOT_FIT if found.stuck or supposed.problem else 0
