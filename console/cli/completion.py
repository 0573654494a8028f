"""The names that a shell is offered to complete a word."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from embedded_agent.model.state import ClusterState


def jobs(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return _offer(lambda: (key.id for key in _state(context).jobs), typed)


def nodes(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return _offer(lambda: (node.name for node in _state(context).nodes.values()), typed)


def contexts(_context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from console.settings import load_settings

    return _offer(lambda: load_settings().contexts, typed)


def jobs_or_files(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[str] | list[CompletionItem]:
    return jobs(context, parameter, typed) or _files(typed)


def commands_or_files(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[str] | list[CompletionItem]:
    first_word = not any(context.params.values())
    return _offer(lambda: context.obj if first_word else (), typed) or _files(typed)


def _files(typed: str) -> list[CompletionItem]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def _offer(names: Callable[[], Iterable[str]], typed: str) -> list[str]:
    """Nothing on a failure, and no name that the shell would take for more than a word."""
    import shlex

    from embedded_agent.model.errors import NomadtuiError

    try:
        return sorted({n for n in names() if n.startswith(typed) and shlex.quote(n) == n})
    except NomadtuiError:
        return []


def _state(context: click.Context) -> ClusterState:
    """Of the cluster that the words so far choose."""
    from contextlib import closing

    from console.clusters.choice import ClusterChoice

    fields = ClusterChoice.__struct_fields__
    given = {key: value for key, value in context.params.items() if value and key in fields}
    if context.command_path.endswith(" doctor"):  # there they describe the host to compare with
        given |= {"config": (), "sysroot": None}
    with closing(ClusterChoice(**given).open()) as cluster:
        return cluster.load_lists()
