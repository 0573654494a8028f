"""`nomadtui completion`."""

import click
from click.shell_completion import shell_complete


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> int:
    """Print the script that completes commands, jobs and nodes in SHELL.

    \b
    For bash, put this in ~/.bashrc:
        eval "$(nomadtui completion bash)"
    """
    return shell_complete(command, {}, "nomadtui", "_NOMADTUI_COMPLETE", f"{shell}_source")
