"""`nomadtui maintenance`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from console.cli import completion, options
from console.cli.commands.plan import DOES_NOT_FIT

if TYPE_CHECKING:
    from console.cli.running import RunTerms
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
@click.option("--run", is_flag=True, help="Carry it out, after a preview and a question.")
@click.option(
    "--exec",
    "shell_command",
    metavar="COMMAND",
    help="With --run, a shell command for each drained node, which is in $NOMADTUI_NODE, "
    "$NOMADTUI_NODE_ID and $NOMADTUI_NODE_ADDRESS. Without it, the run waits for you.",
)
@click.option("--surge", is_flag=True, help="With --run, scale lone instances up while they move.")
@options.run_terms
@options.draft
@options.cluster
def command(
    names: tuple[str, ...],
    conditions: tuple[str, ...],
    at_most: int | None,
    run: bool,
    shell_command: str | None,
    surge: bool,
    terms: RunTerms,
    request: DraftRequest,
    variables: Variables,
    choice: ClusterChoice,
) -> int:
    """Split nodes into batches that can each be drained at once with nothing left unplaced.

    It covers the nodes that are named, or else all that take work, and also finds those that the
    cluster could do without. Each batch is judged with the earlier ones back at work, and is
    announced on standard error as it is found. Ctrl+C cancels it.

    Nothing is drained without --run. That empties each batch, has its nodes patched, and puts them
    back in service. It also covers ineligible nodes, which stay so. `nomadtui resume` goes on
    with a run that has stopped or was cut short.

    \b
    Exit codes:
        0  the batches cover every node
        2  some node cannot be drained; the changes do not fit; or the run has stopped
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

    if run:
        return _run(choice, names, conditions, at_most or 0, shell_command, surge, terms, request)
    if shell_command is not None or surge or terms.yes or terms.timeout_s or terms.local_lock:
        raise click.UsageError("--exec, --surge, --yes, --timeout and --local-lock go with --run")
    output_format = terms.output_format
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


def _run(
    choice: ClusterChoice,
    names: Sequence[str],
    conditions: Sequence[str],
    at_most: int,
    shell_command: str | None,
    surge: bool,
    terms: RunTerms,
    request: DraftRequest,
) -> int:
    from functools import partial

    from console.cli import output, running
    from console.cli.loading import for_analysis, loaded
    from console.cli.working import working
    from console.committing.runs.maintenance.proposal import Options, propose
    from console.committing.runs.maintenance.report import proposal_blocks, proposal_fields
    from console.committing.runs.run import require_startable
    from console.proposing.request import DraftRequest
    from embedded_agent.analysis.node_sets import chosen

    if request != DraftRequest(deadline=request.deadline, ignore_system=request.ignore_system):
        raise click.UsageError("--run goes with no other change; apply that first")
    if shell_command is not None and not shell_command.strip():  # as from `--exec "$UNSET"`
        raise click.UsageError("--exec is empty")
    has_deadline = click.get_current_context().params["deadline"] is not None
    deadline_s = request.deadline if has_deadline else None
    wanted = Options(shell_command or "", surge, at_most, deadline_s, request.ignore_system)
    with loaded(choice, warn_of_fallback=True, mention_runs=False) as cluster:
        require_startable(cluster)
        state = for_analysis(cluster)
        with working() as progress:
            nodes = chosen(state, names, conditions, with_ineligible=True)
            proposal = propose(state, nodes, wanted, progress)
        blocks, fields = partial(proposal_blocks, proposal), partial(proposal_fields, proposal)
        code = 0
        if proposal.work.visits:
            code = running.start_run(cluster, proposal.work, terms, blocks, fields)
        else:
            output.report(cluster, terms.output_format, blocks, lambda: fields() | {"run": None})
    return code or (DOES_NOT_FIT if proposal.forecast.stuck else 0)
