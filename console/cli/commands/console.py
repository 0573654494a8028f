"""`nomadtui` with no command: open the console."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from console.cli import completion, options

if TYPE_CHECKING:
    from console.cli.prometheus_flags import PrometheusFlags
    from console.clusters.choice import ClusterChoice
    from console.proposing.variables import Variables


@click.command()
@click.argument(
    "files", metavar="[JOBFILE|DIR]...", nargs=-1, shell_complete=completion.commands_or_files
)
@options.jobs
@options.variables
@click.option("--theme", metavar="NAME", default="", help="The theme to start with.")
@click.option("--ascii", "ascii_only", is_flag=True, help="Draw with ASCII characters only.")
@options.cluster
@options.prometheus
@click.version_option(package_name="nomadtui", message="nomadtui %(version)s")
def command(
    files: tuple[str, ...],
    job_ids: tuple[str, ...],
    settings: tuple[str, ...],
    variables: Variables,
    theme: str,
    ascii_only: bool,
    choice: ClusterChoice,
    prometheus: PrometheusFlags,
) -> int:
    """See what a change will do to a Nomad cluster before it is made.

    With no command, open the console on job files, on a folder of them, or on a plan saved by
    `plan --out`. Try `nomadtui --demo`.
    """
    from console.proposing.proposal import saved_plan_among
    from console.proposing.repository.gathering import Repository, gather
    from console.proposing.request import DraftRequest

    if files and not os.path.exists(files[0]):
        _refuse_misplaced_command(files[0])
    plan_file = saved_plan_among(files, DraftRequest(job_ids, settings), variables)
    repository = Repository() if plan_file else gather(files, variables)

    from console.app.launch import run_console
    from console.app.options import Launch

    return run_console(
        Launch(
            choice=choice,
            sources=repository.sources,
            job_ids=job_ids,
            settings=settings,
            plan_file=plan_file,
            ascii=ascii_only,
            theme=theme,
            repository=repository,
            prometheus=prometheus.contact(),
        )
    )


def _refuse_misplaced_command(word: str) -> None:
    from embedded_agent.model.errors import near_miss

    commands = click.get_current_context().obj
    if word in commands:
        raise click.UsageError(f"the command comes first, as in `nomadtui {word} --demo`")
    if word.isalpha():
        raise click.UsageError(f'"{word}" is not a command or a file{near_miss(word, commands)}')
