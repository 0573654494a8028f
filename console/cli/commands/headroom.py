"""`nomadtui headroom`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from console.proposing.request import DraftRequest
    from console.proposing.variables import Variables


@click.command()
@click.argument(
    "names", metavar="[JOB|JOBFILE|DIR]", nargs=-1, shell_complete=completion.jobs_or_files
)
@options.draft
@options.output_format
@options.cluster
def command(
    names: tuple[str, ...],
    request: DraftRequest,
    variables: Variables,
    output_format: str,
    choice: ClusterChoice,
) -> int:
    """Count how many more allocations of each group fit, where, and what runs out first.

    Nothing is evicted for them, and a file's own count is ignored. It also shows what is free in
    each pool and datacenter, against the largest allocation that can still be placed.
    """
    from console.cli import output
    from console.cli.loading import loaded
    from console.clusters.specs import answer_on
    from console.proposing.subjects import Subjects
    from console.reports.headroom import headroom_blocks, headroom_fields
    from embedded_agent.analysis.headroom.groups import survey

    subjects = Subjects(names, request, variables)
    with loaded(choice) as cluster:
        draft = subjects.draft(cluster)
        found = answer_on(cluster, lambda state: survey(state, draft, draft.jobs), draft)
        output.report(
            cluster, output_format, lambda: headroom_blocks(found), lambda: headroom_fields(found)
        )
    return 0
