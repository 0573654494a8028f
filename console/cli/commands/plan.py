"""`nomadtui plan`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from console.proposing.request import DraftRequest
    from console.proposing.variables import Variables
    from embedded_agent.jobspec.writeback import Choice

CHANGES_ALLOCATIONS = 1
DOES_NOT_FIT = 2


@click.command()
@click.argument("files", metavar="[JOBFILE|DIR]...", nargs=-1, type=click.Path())
@options.draft
@click.option("--out", metavar="FILE", type=click.Path(), help="Save the plan, for `apply FILE`.")
@click.option("--write", is_flag=True, help="Write the edits of --set into the job files.")
@options.write_to
@click.option("--allow-changes", is_flag=True, help="Exit with 0 for any plan that fits.")
@options.output_format
@options.show_values
@options.cluster
def command(
    files: tuple[str, ...],
    request: DraftRequest,
    variables: Variables,
    out: str | None,
    write: bool,
    write_to: Choice | None,
    allow_changes: bool,
    output_format: str,
    show_values: bool,
    choice: ClusterChoice,
) -> int:
    """Preview what a change would do, to the end of its rollout. The cluster is not changed.

    \b
    Exit codes:
        0  no allocation is created or destroyed; for a folder, nothing changes at all
        1  otherwise, if all fits
        2  it does not fit, or may not
      255  an error
    """
    from console.cli import output, write_back
    from console.cli.loading import loaded
    from console.cli.overwriting import refuse_to_replace_a_job
    from console.cli.working import working
    from console.committing.saved_plan import save_plan
    from console.proposing.proposal import Proposal
    from console.reports.plan import closing_blocks, plan_blocks
    from console.reports.plan_json import plan_fields

    if write and not (request.settings and files):
        raise click.UsageError("--write needs a job file, and an edit to it with --set")
    if write and (request.preserve_counts or request.preserve_resources):
        raise click.UsageError("--write edits the files as they are, so it goes with no --preserve")
    if write_to and not write:
        raise click.UsageError("--write-to needs --write")
    if out is not None:
        refuse_to_replace_a_job(out, (*files, *variables.var_files, choice.snapshot or ""))
    proposal = Proposal(files, request, variables)
    values = output.values_for(show_values)
    with loaded(choice, warn_of_fallback=True) as cluster:
        with working() as progress:
            draft, plan = proposal.preview(cluster, progress)
        rewrites = write_back.rewrites(
            proposal.runs if write else (), proposal.repository, write_to
        )
        if out is not None:
            save_plan(out, cluster.identity, draft, plan)
        write_back.save(rewrites)
        output.report(
            cluster,
            output_format,
            lambda: (*plan_blocks(draft, plan, values), *closing_blocks(plan)),
            lambda: plan_fields(draft, plan, values),
        )
    write_back.show(rewrites, output_format, show_values)
    if out is not None:
        output.remark(f"Saved the plan to {out}. It holds the whole of each job: keep it private.")
    if not plan.may_go_ahead:
        return DOES_NOT_FIT
    is_a_change = plan.creates_or_destroys or (draft.job_files is not None and draft.changes)
    return CHANGES_ALLOCATIONS if is_a_change and not allow_changes else 0
