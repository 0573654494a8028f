"""`nomadtui capacity`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options
from console.cli.commands.plan import DOES_NOT_FIT

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from console.proposing.request import DraftRequest
    from console.proposing.variables import Variables

NODES_PROPOSED = 1


@click.command()
@click.argument(
    "names", metavar="[JOBFILE|DIR]...", nargs=-1, shell_complete=completion.jobs_or_files
)
@click.option(
    "--scale",
    "scale_texts",
    metavar="PATTERN=AMOUNT",
    multiple=True,
    help="Grow the jobs or JOB.GROUPs that match: 'web-*=3x', api=+10, api.app=40 or '*=max'.",
)
@click.option(
    "--shape",
    "shape_texts",
    metavar="NAME:KEY=VALUE,...",
    multiple=True,
    help="A machine on offer: big:cores=32,memory=128GiB. It also takes mhz, disk, gpus, price,"
    " like=NODE, pool and datacenter. With none, new nodes are like the present ones.",
)
@click.option(
    "--survive",
    metavar="N",
    type=click.IntRange(0, 100),
    default=1,
    show_default=True,
    help="So many nodes can then be lost at once.",
)
@click.option(
    "--by",
    metavar="WHAT",
    default="node",
    help="Lose together the nodes that share a datacenter, class, pool, meta.KEY or attr.KEY.",
)
@click.option("--no-canaries", is_flag=True, help="Leave no room for jobs' next rollouts.")
@options.draft
@options.output_format
@options.cluster
def command(
    names: tuple[str, ...],
    scale_texts: tuple[str, ...],
    shape_texts: tuple[str, ...],
    survive: int,
    by: str,
    no_canaries: bool,
    request: DraftRequest,
    variables: Variables,
    output_format: str,
    choice: ClusterChoice,
) -> int:
    """Find the fewest nodes to add, or the cheapest, for some growth to fit and survive a loss.

    With no job file, --scale or other change, every autoscaled group is at its maximum.
    Ctrl+C cancels it.

    \b
    Exit codes:
        0  there is nothing to add
        1  nodes are proposed
        2  no number of nodes would help, or none can be shown to be enough
      255  an error
    """
    from console.cli import output
    from console.cli.loading import for_analysis, loaded
    from console.cli.working import working
    from console.proposing.subjects import Subjects
    from console.reports.capacity import capacity_blocks, capacity_fields
    from embedded_agent.analysis.capacity.judge import Margins
    from embedded_agent.analysis.capacity.scales import parse_scales
    from embedded_agent.analysis.capacity.shapes import parse_shapes
    from embedded_agent.analysis.capacity.sizing import capacity

    scales, shapes = parse_scales(scale_texts), parse_shapes(shape_texts)
    margins = Margins(survive, by, canaries=not no_canaries)
    subjects = Subjects(names, request, variables)
    with loaded(choice) as cluster:
        draft = subjects.draft(cluster)
        state = for_analysis(cluster)
        with working() as progress:
            found = capacity(state, draft, scales, shapes, margins, progress)
        output.report(
            cluster, output_format, lambda: capacity_blocks(found), lambda: capacity_fields(found)
        )
    if found.verdict != "fits":
        return DOES_NOT_FIT
    return NODES_PROPOSED if found.additions else 0
