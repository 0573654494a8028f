"""The `nomadtui` program: finds the command, runs it, and turns any failure into one message.

Each module of `commands` has a `command`, which returns its exit code. Only the one that is asked
for is imported.
"""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from console.cli.commands import console

ERROR = 255
# A cluster and a plan are very many objects and few cycles. At Python's own 700, the collector
# would walk them over and over.
GC_THRESHOLD = 50_000
COMMANDS = {
    "plan": "Preview what a change would do",
    "apply": "Preview a change, ask, and commit it",
    "drift": "Compare a folder of job files with the cluster",
    "promote": "Promote a job's canaries",
    "fail": "Fail a job's deployment",
    "revert": "Take a job back to an earlier version",
    "scale": "Change the count of a group",
    "restart": "Restart a job's allocations, one at a time",
    "wait": "Follow a job's rollout to its end",
    "resume": "Go on with an unfinished run, or abort it",
    "history": "List the commits and runs made from here",
    "status": "List nodes, jobs and allocations",
    "cores": "Show who holds each core, or find badly pinned tasks",
    "why": "Explain why a job does not fit, node by node",
    "headroom": "Count how many more allocations fit",
    "resilience": "Find the nodes whose loss would leave work unplaced",
    "capacity": "Find how many nodes to add for some growth",
    "maintenance": "Find the nodes that can be drained together, and patch them",
    "rightsize": "Suggest what tasks should ask for, from what they use",
    "rebalance": "Propose moves that level the load, empty nodes or make room",
    "snapshot": "Save the cluster's state to a file",
    "inspect": "Print a job file as Nomad's JSON",
    "fingerprint": "Show this host's attributes and core map",
    "doctor": "Compare Nomad's view of this host with the kernel's",
    "completion": "Print the script that completes commands in a shell",
}


class Program(click.Command):
    """The console's command, unless the first word names another.

    A `click.Group` cannot do this, as it would take a job file for the name of a command.
    """

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        extra["help_option_names"] = ["-h", "--help"]
        if args and args[0] in COMMANDS:
            module = importlib.import_module(f"console.cli.commands.{args[0]}")
            command: click.Command = module.command
            return command.make_context(f"{info_name} {args[0]}", args[1:], parent, **extra)
        return super().make_context(info_name, args, parent, obj=COMMANDS, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx) if ctx.command is self else ctx.command.invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))
        super().format_options(ctx, formatter)


program = Program(
    "nomadtui",
    callback=console.command.callback,
    params=console.command.params,
    help=console.command.help,
    options_metavar="[COMMAND] [OPTIONS]",
)


def run(args: Sequence[str]) -> int:
    """Run the program, and return its exit code."""
    try:
        if sys.stdout is None:
            raise click.ClickException("standard output is closed")
        if instruction := os.environ.get("_NOMADTUI_COMPLETE"):
            from click.shell_completion import shell_complete

            return shell_complete(program, {}, "nomadtui", "_NOMADTUI_COMPLETE", instruction)
        # Not `program.main`, which exits with 1 on a closed pipe: here, 1 means that a plan fits.
        with program.make_context("nomadtui", list(args)) as context:
            return program.invoke(context) or 0
    except click.exceptions.Exit as leave:
        return leave.exit_code
    except BrokenPipeError:  # as into `head`, which has seen enough
        return ERROR
    except (Exception, KeyboardInterrupt) as error:
        from console.cli.failures import explain

        with suppress(OSError):  # the exit code still tells
            click.echo(explain(error), err=True)
        return ERROR


def main() -> None:
    for name in ("SIGTERM", "SIGHUP"):  # they end a command as Ctrl+C does, unless under nohup
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    gc.set_threshold(GC_THRESHOLD)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    sys.stderr = sys.stderr or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name is not worth a failure
    code = run(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # or Python would try again as it ends, and exit with 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)
