"""`nomadtui scale`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.cli.applying import Terms
    from console.clusters.choice import ClusterChoice


@click.command()
@options.one_job
@click.argument("words", metavar="[GROUP] COUNT", nargs=-1, required=True)
@options.terms
@options.cluster
def command(
    job: str, words: tuple[str, ...], if_version: int | None, terms: Terms, choice: ClusterChoice
) -> int:
    """Change the count of one group of a job. A job of one group needs no GROUP.

    Nomad keeps the job's source. It previews, asks and exits as `apply` does.
    """
    from console.cli.deploying import change_job
    from console.clusters.job_changes import scaling

    if len(words) > 2:
        raise click.UsageError("expected JOB [GROUP] COUNT")
    group = words[0] if len(words) == 2 else None
    if not re.fullmatch("[0-9]{1,9}", words[-1]):
        raise click.UsageError(f'COUNT is a whole number of 0 or more, and not "{words[-1]}"')
    count = int(words[-1])
    return change_job(
        job, if_version, lambda found, _: [scaling(found, group, count)], terms, choice
    )
