"""`nomadtui rightsize`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options

if TYPE_CHECKING:
    from console.cli.prometheus_flags import PrometheusFlags
    from console.clusters.choice import ClusterChoice
    from console.proposing.variables import Variables
    from embedded_agent.analysis.rightsizing.rule import Rule
    from embedded_agent.analysis.rightsizing.survey import Survey
    from embedded_agent.jobspec.writeback import Choice

SUGGESTS_A_CHANGE = 1
DOES_NOT_FIT = 2


@click.command()
@click.argument(
    "names", metavar="[JOB|JOBFILE|DIR]...", nargs=-1, shell_complete=completion.jobs_or_files
)
@options.prometheus
@click.option("--window", metavar="PERIOD", help="How far to look back. [default: 14d]")
@click.option("--cpu-percentile", metavar="N", help="That cpu has to cover. [default: 95]")
@click.option("--memory-margin", metavar="PERCENT", help="Above the peak. [default: 15]")
@click.option("--oom-margin", metavar="PERCENT", help="Added after an OOM kill. [default: 25]")
@click.option("--min-change", metavar="PERCENT", help="Worth a restart. [default: 10]")
@click.option("--min-history", metavar="PERIOD", help="For a suggestion. [default: 1d]")
@click.option("--look-ahead", metavar="PERIOD", help="Allow for this much steady growth.")
@click.option("--write", is_flag=True, help="Write the suggestions into the job files.")
@options.write_to
@click.option("--out", metavar="PLANFILE", type=click.Path(), help="Save the plan, for `apply`.")
@click.option("--preserve-counts", is_flag=True, help="Keep the counts that the running jobs have.")
@options.variables
@options.output_format
@options.show_values
@options.cluster
def command(
    names: tuple[str, ...],
    prometheus: PrometheusFlags,
    write: bool,
    write_to: Choice | None,
    out: str | None,
    preserve_counts: bool,
    variables: Variables,
    output_format: str,
    show_values: bool,
    choice: ClusterChoice,
    **rule_flags: str | None,
) -> int:
    """Suggest what each task should ask for, from its usage in Prometheus, and preview it all.

    With no argument it covers every job. The cluster is not changed.

    \b
    Exit codes:
        0  nothing is suggested
        1  the suggestions fit
        2  they do not fit, or may not
      255  an error
    """
    from console.cli import output, write_back
    from console.cli.loading import loaded
    from console.cli.overwriting import refuse_to_replace_a_job
    from console.cli.working import working
    from console.committing.saved_plan import save_plan
    from console.proposing.request import DraftRequest
    from console.proposing.rightsizing import rightsize
    from console.proposing.subjects import Subjects
    from console.proposing.usage_history import usage_source
    from console.reports.rightsizing import rightsizing_blocks, rightsizing_fields

    if write and not names:
        raise click.UsageError("--write needs job files, or a folder of them")
    if write_to and not write:
        raise click.UsageError("--write-to needs --write")
    if out is not None:
        refuse_to_replace_a_job(out, (*names, *variables.var_files, choice.snapshot or ""))
    rule, contact = _rule(rule_flags), prometheus.contact()
    subjects = Subjects(names, DraftRequest(preserve_counts=preserve_counts), variables)
    values = output.values_for(show_values)
    with loaded(choice) as cluster:
        source = usage_source(cluster, contact)
        with working() as progress:
            runs = subjects.draft(cluster).jobs if names else None
            found = rightsize(cluster, source, rule, runs, progress)
        draft, plan = found.draft, found.plan
        if write or out is not None:
            _require_sound_history(found.survey)
        to_write = draft.jobs if write and plan.may_go_ahead else ()
        rewrites = write_back.rewrites(to_write, subjects.repository(cluster), write_to)
        if out is not None:
            save_plan(out, cluster.identity, draft, plan)
        write_back.save(rewrites)
        output.report(
            cluster,
            output_format,
            lambda: rightsizing_blocks(found, values),
            lambda: rightsizing_fields(found, values),
        )
    write_back.show(rewrites, output_format, show_values)
    if out is not None:
        output.remark(f"Saved the plan to {out}. It holds the whole of each job: keep it private.")
    if not plan.may_go_ahead:
        if write:
            output.remark("No job file was changed, as the suggestions are not sure to fit.")
        return DOES_NOT_FIT
    return SUGGESTS_A_CHANGE if draft.changes else 0


def _rule(flags: dict[str, str | None]) -> Rule:
    from console.settings import load_settings
    from embedded_agent.analysis.rightsizing.rule import BadSetting

    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return load_settings().rightsize.with_settings(given)
    except BadSetting as error:
        raise click.UsageError(f"--{error.name.replace('_', '-')}: {error.problem}") from None


def _require_sound_history(survey: Survey) -> None:
    """Raise if a task's history has a fault.

    Otherwise the files would look sized, with some of their tasks passed over.
    """
    from embedded_agent.model.errors import NomadtuiError

    if unsound := [each for each in survey.tasks if each.history.fault]:
        first, others = unsound[0], f" (and {len(unsound) - 1:,} more)" if unsound[1:] else ""
        raise NomadtuiError(
            f"{first.key}{others} cannot be sized: {first.history.fault}. No file was changed; "
            "name the other jobs, or pass a --window that leaves the fault out"
        )
