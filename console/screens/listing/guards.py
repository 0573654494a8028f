"""What a view checks before it proposes a change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from console.clusters.operations import Operations
from console.clusters.protocol import Unsupported
from console.screens.protocol import Console
from embedded_agent.model.draft import Change, Draft
from embedded_agent.model.errors import NomadtuiError

T = TypeVar("T")


def propose_later(app: Console, changes: Callable[[], Sequence[Change]]) -> None:
    """For changes that are made from an answer, and so may turn out to be refused."""
    app.background(changes, lambda made: app.propose(*made))


def writable(app: Console) -> Operations:
    """Says why not before the operator has answered any question."""
    operations = app.workspace.cluster.operations()
    if refusal := operations.write_refusal():
        raise Unsupported(refusal)
    return operations


def require_committable(app: Console) -> None:
    """Likewise, for a change that needs no running task."""
    if refusal := app.workspace.cluster.refusal(Draft()):
        raise Unsupported(refusal)


def only(rows: Sequence[T], what: str) -> T:
    if len(rows) > 1:
        raise NomadtuiError(f"{what} takes one row, and {len(rows):,} are marked; Esc clears them")
    return rows[0]


def whole_number(text: str, least: int, most: int) -> int:
    text = text.strip()
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        raise NomadtuiError(f'"{text[:40]}" is not a whole number from {least:,} to {most:,}')
    return int(text)
