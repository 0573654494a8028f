"""`nomadtui inspect`: a job file as Nomad's JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.proposing.variables import Variables


@click.command()
@click.argument("file", metavar="JOBFILE", type=click.Path(readable=False, allow_dash=True))
@options.variables
def command(file: str, variables: Variables) -> int:
    """Print JOBFILE as `nomad job run -output` does. It needs no cluster.

    JOBFILE is HCL or JSON, or - for standard input. The output holds the job's secrets.
    """
    import json

    from console.proposing.repository.gathering import gather
    from embedded_agent.jobspec.document import read_document

    repository = gather([file], variables)
    if not repository.is_one_by_one:
        raise click.UsageError(f"inspect takes the file of one job, which {file} is not")
    document = read_document(repository.sources[0])
    for ignored in document.ignored[:10]:
        click.echo(f"nomadtui: {document.file.error(str(ignored), ignored.at)}", err=True)
    click.echo(json.dumps({"Job": document.spec}, indent=4))  # all ASCII, so safe on a terminal
    return 0
