"""`nomadtui rebalance`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options
from console.cli.commands.plan import DOES_NOT_FIT

if TYPE_CHECKING:
    from console.cli.running import RunTerms
    from console.clusters.choice import ClusterChoice
    from console.clusters.protocol import Cluster
    from console.proposing.variables import Variables
    from embedded_agent.analysis.rebalance.proposal import RebalanceProposal
    from embedded_agent.analysis.rebalance.terms import Goal, Include

PROPOSED = 1


@click.command()
@click.option(
    "--goal",
    type=click.Choice(["even", "pack"]),
    help="Level the load and restore spreads, or empty nodes. [default: even]",
)
@click.option(
    "--for",
    "names",
    metavar="JOB|JOBFILE",
    multiple=True,
    shell_complete=completion.jobs_or_files,
    help="Make room for a job that does not fit.",
)
@click.option(
    "--steer", is_flag=True, help="Close the other nodes briefly, to give each move its node."
)
@click.option(
    "--survive",
    metavar="N",
    type=click.IntRange(0),
    default=1,
    help="Keep room for the loss of any N nodes. [default: 1]",
)
@click.option(
    "--by",
    metavar="WHAT",
    default="node",
    help="Survive the loss of a datacenter, class, pool, meta.KEY or attr.KEY instead.",
)
@click.option("--max-moves", metavar="N", type=click.IntRange(0), help="Make no more than N moves.")
@click.option(
    "--include",
    type=click.Choice(["lone", "stateful", "batch", "deploying"]),
    multiple=True,
    help="Move these too.",
)
@click.option(
    "--exclude",
    metavar="PATTERN",
    multiple=True,
    help="Leave alone the jobs, groups, allocations and nodes that match, as in 'db-*'.",
)
@click.option("--run", is_flag=True, help="Carry it out, after a preview and a question.")
@options.run_terms
@options.variables
@options.cluster
def command(
    goal: Goal | None,
    names: tuple[str, ...],
    steer: bool,
    survive: int,
    by: str,
    max_moves: int | None,
    include: tuple[Include, ...],
    exclude: tuple[str, ...],
    run: bool,
    terms: RunTerms,
    variables: Variables,
    choice: ClusterChoice,
) -> int:
    """Propose the fewest moves that level the load, empty nodes, or make room for a job.

    Each move stops an allocation, and fits when it is made. Those whose nodes no longer suit them
    go first. Lone instances, local state, batch work and deployments are left alone.

    Nothing moves without --run. Nomad takes no target for a move, so without --steer the run makes
    only the moves that are likely to help, and plans again after each. `nomadtui resume` goes on
    with a run that has stopped or was cut short.

    \b
    Exit codes:
        0  there is nothing to move, or the run is done
        1  moves are proposed
        2  the job still does not fit, or the run has stopped short
      255  an error
    """
    from console.cli import output
    from console.cli.loading import for_analysis, loaded
    from console.cli.working import working
    from console.committing.runs.run import require_startable
    from console.proposing.request import DraftRequest
    from console.proposing.subjects import Subjects
    from console.reports.rebalance import rebalance_blocks, rebalance_fields
    from embedded_agent.analysis.rebalance.proposal import propose
    from embedded_agent.analysis.rebalance.terms import Terms

    if goal and names:
        raise click.UsageError("--for is a goal of its own, and does not go with --goal")
    if not run and (terms.yes or terms.timeout_s is not None or terms.local_lock):
        raise click.UsageError("--yes, --timeout and --local-lock go with --run")
    goal = "room" if names else goal or "even"
    asked = Terms(goal, steer, survive, by, max_moves, include, exclude)
    subjects = Subjects(names, DraftRequest(), variables)
    with loaded(choice, warn_of_fallback=run, mention_runs=not run) as cluster:
        if run:
            require_startable(cluster)
        wanted = subjects.draft(cluster)
        state = for_analysis(cluster)
        with working() as progress:
            proposal = propose(state, asked, wanted, progress)
        if run:
            return _run(cluster, proposal, terms) or (DOES_NOT_FIT if proposal.falls_short else 0)
        output.report(
            cluster,
            terms.output_format,
            lambda: rebalance_blocks(proposal),
            lambda: rebalance_fields(proposal),
        )
    if proposal.falls_short:
        return DOES_NOT_FIT
    return PROPOSED if proposal.moves else 0


def _run(cluster: Cluster, proposal: RebalanceProposal, terms: RunTerms) -> int:
    from console.cli import output, running
    from console.committing.runs.rebalancing import NEEDS_STEERING, Rebalancing, course
    from console.reports.document import Paragraph
    from console.reports.rebalance import rebalance_blocks, rebalance_fields

    blocks, fields = list(rebalance_blocks(proposal)), rebalance_fields(proposal)
    work = Rebalancing.of(proposal)
    if work.has_moves_to_try:
        blocks.append(Paragraph(course(proposal)))
        return running.start_run(cluster, work, terms, lambda: blocks, lambda: fields)
    output.report(cluster, terms.output_format, lambda: blocks, lambda: fields | {"run": None})
    if proposal.moves:
        output.warn(f"nothing was moved: {NEEDS_STEERING}")
    return DOES_NOT_FIT if proposal.moves else 0
