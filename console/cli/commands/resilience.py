"""`nomadtui resilience`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options
from console.cli.commands.plan import DOES_NOT_FIT

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from console.proposing.request import DraftRequest
    from console.proposing.variables import Variables


@click.command()
@click.argument(
    "names", metavar="[JOBFILE|DIR]...", nargs=-1, shell_complete=completion.jobs_or_files
)
@click.option(
    "--by",
    metavar="WHAT",
    default="node",
    help="Lose together the nodes that share a datacenter, class, pool, meta.KEY or attr.KEY.",
)
@options.draft
@options.output_format
@options.cluster
def command(
    names: tuple[str, ...],
    by: str,
    request: DraftRequest,
    variables: Variables,
    output_format: str,
    choice: ClusterChoice,
) -> int:
    """Find what the loss of each node would leave unplaced, and who would lose every instance.

    With job files or other changes it asks about the cluster after them, and shows what they make
    worse. Ctrl+C cancels it.

    \b
    Exit codes:
        0  every loss is safe
        2  some loss leaves work unplaced, or may; or the changes do not fit
      255  an error
    """
    from console.cli import output
    from console.cli.loading import for_analysis, loaded
    from console.cli.working import working
    from console.proposing.subjects import Subjects
    from console.reports.resilience import resilience_blocks, resilience_fields
    from embedded_agent.analysis.resilience import losses
    from embedded_agent.analysis.what_if import supposing

    subjects = Subjects(names, request, variables)
    with loaded(choice) as cluster:
        draft = subjects.draft(cluster)
        supposed = supposing(for_analysis(cluster), draft)
        with working() as progress:
            found = list(losses(supposed.state, by, supposed.before, progress))
        output.report(
            cluster,
            output_format,
            lambda: resilience_blocks(supposed, by, found),
            lambda: resilience_fields(supposed, by, found),
        )
    return 0 if all(each.safe for each in found) and not supposed.problem else DOES_NOT_FIT
