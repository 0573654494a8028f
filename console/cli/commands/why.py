"""`nomadtui why`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options
from console.cli.commands.plan import DOES_NOT_FIT

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from console.proposing.request import DraftRequest
    from console.proposing.variables import Variables
    from embedded_agent.analysis.suggestions.nearest_fit import Suggestion
    from embedded_agent.analysis.why.explanation import Explanation
    from embedded_agent.model.plan import Plan
    from embedded_agent.model.state import ClusterState


@click.command()
@click.argument(
    "names", metavar="JOB|JOBFILE|DIR", nargs=-1, shell_complete=completion.jobs_or_files
)
@click.option(
    "--node", metavar="NODE", help="Ask about this node alone.", shell_complete=completion.nodes
)
@options.draft
@options.output_format
@options.show_values
@options.cluster
def command(
    names: tuple[str, ...],
    node: str | None,
    request: DraftRequest,
    variables: Variables,
    output_format: str,
    show_values: bool,  # `output` heeds it
    choice: ClusterChoice,
) -> int:
    """Explain why a job does not fit, node by node, and what would make it fit.

    For what does fit, it shows the scores of each chosen node and of the runners-up.

    \b
    Exit codes:
        0  it fits
        2  it does not fit, or may not
      255  an error
    """
    from console.cli import output
    from console.cli.loading import loaded
    from console.cli.working import working
    from console.clusters.specs import answer_on
    from console.proposing.subjects import Subjects
    from console.reports.why import why_blocks, why_fields
    from embedded_agent.analysis.suggestions.nearest_fit import smallest_first, suggestions
    from embedded_agent.analysis.why.explanation import explain
    from embedded_agent.scheduler.planner import preview

    if not (names or request.job_ids or request.drains or request.losses):
        raise click.UsageError("name a job, or a job file")
    subjects = Subjects(names, request, variables)
    with loaded(choice) as cluster:
        draft = subjects.draft(cluster)

        def ask(state: ClusterState) -> tuple[Plan, list[Explanation], list[Suggestion]]:
            plan = preview(state, draft)
            groups = explain(plan, draft)
            if node is not None:
                node_id = (plan.after if request.additions else plan.state).find_node(node).id
                groups = [each.about(node_id) for each in groups]
            with working() as progress:
                progress("looking for what would fit", 0, 0)
                return plan, groups, smallest_first(suggestions(plan, draft))

        plan, groups, found = answer_on(cluster, ask, draft)
        output.report(
            cluster,
            output_format,
            lambda: why_blocks(plan, groups, found),
            lambda: why_fields(plan, groups, found),
        )
    return 0 if plan.verdict == "fits" else DOES_NOT_FIT
