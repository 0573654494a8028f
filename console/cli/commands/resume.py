"""`nomadtui resume`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.cli.running import RunTerms
    from console.clusters.choice import ClusterChoice


@click.command()
@click.argument("name", metavar="[RUN]", default="")
@click.option(
    "--abort", is_flag=True, help="Put back every count, and every node that is safe to use."
)
@options.run_terms
@options.cluster
def command(name: str, abort: bool, terms: RunTerms, choice: ClusterChoice) -> int:
    """Go on with a run that has stopped or was cut short, or undo what it still holds.

    With no RUN, it takes this cluster's one unfinished run. Another workstation's run can only be
    aborted, and must be named.

    \b
    Exit codes:
        0  the run is finished or aborted, or there was none
        2  it has stopped again, for want of room or health
      255  an error
    """
    from console.cli import output, running
    from console.cli.loading import loaded
    from console.committing.runs import unfinished
    from console.committing.runs.kinds import work_of
    from console.committing.runs.report import run_blocks, undoing_blocks
    from console.committing.runs.run import Run, abort_preview, require_resumable
    from console.reports.document import Bullets, Paragraph
    from console.reports.notices import notice_fields

    with loaded(choice, mention_runs=False) as cluster:
        fields = notice_fields(cluster.state.notices)
        try:
            record = unfinished.find(cluster, name)
        except unfinished.NothingToResume as nothing:
            said = Paragraph(f"Nothing to do: {nothing}.")
            output.report(
                cluster, terms.output_format, lambda: [said], lambda: fields | {"run": None}
            )
            return 0
        require_resumable(cluster, record, abort=abort)
        blocks = list(run_blocks(record))
        if abort:
            blocks += undoing_blocks(abort_preview(cluster, record), cluster.state)
        elif to_do := list(work_of(record).still_to_do()):
            blocks.append(Bullets(to_do))
        owner = f"the run of {record.by}" if record.is_from_elsewhere else "it"
        running.ask(cluster, terms, blocks, f"{'Abort' if abort else 'Resume'} {owner}?")
        run = Run.resume(cluster, record, timeout_s=terms.timeout_s, local_lock=terms.local_lock)
        return running.attend(cluster, run.abort if abort else run.proceed, terms, fields)
