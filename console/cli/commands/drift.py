"""`nomadtui drift`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from console.proposing.variables import Variables

DRIFTED = 1


@click.command()
@click.argument("paths", metavar="DIR|JOBFILE...", nargs=-1, required=True, type=click.Path())
@click.option(
    "--ignore",
    "ignored",
    metavar="[JOB:]FIELD",
    multiple=True,
    help="Pass over a field, such as count, image or Meta.build.",
)
@options.variables
@options.output_format
@options.show_values
@options.cluster
def command(
    paths: tuple[str, ...],
    ignored: tuple[str, ...],
    variables: Variables,
    output_format: str,
    show_values: bool,
    choice: ClusterChoice,
) -> int:
    """Compare job files with the cluster, both ways and in every field. Nothing is changed.

    \b
    Exit codes:
        0  they agree
        1  a job differs, or is only in the files or only in the cluster
      255  an error; the jobs that could be read are still listed
    """
    from console.cli import output
    from console.cli.loading import loaded
    from console.cli.working import working
    from console.proposing.repository.comparing import drift
    from console.proposing.repository.gathering import gather
    from console.proposing.repository.reading import raise_any
    from console.reports.drift import drift_blocks, drift_fields

    repository = gather(paths, variables)
    values = output.values_for(show_values)
    with loaded(choice, warn_of_fallback=True) as cluster:
        with working() as progress:
            found = drift(repository, cluster, ignored, progress)
        output.report(
            cluster,
            output_format,
            lambda: drift_blocks(found, values),
            lambda: drift_fields(found, values),
        )
    raise_any(found.errors)
    return DRIFTED if found.drifted else 0
