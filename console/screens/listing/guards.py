"""The two ways in which a view may change a cluster: a previewed draft, or a confirmed request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from console.clusters.operations import Operations
from console.clusters.protocol import Unsupported
from console.screens.protocol import Console
from embedded_agent.model.draft import Change
from embedded_agent.model.errors import NomadtuiError
from widgets.lines import Line, Span, muted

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


def confirm_each(
    app: Console,
    verb: str,
    targets: Sequence[tuple[str, T]],
    work: Callable[[T], object],
    consequences: Sequence[Line],
) -> None:
    """`targets` have names. One that fails does not hold back the rest."""

    def carry_out() -> list[str]:
        failures = []
        for name, target in targets:
            try:
                work(target)
            except NomadtuiError as error:
                failures.append(f"{name}: {error}")
        return failures

    def report(failures: list[str]) -> None:
        if failures:
            title = f"{verb}: {len(failures):,} of {len(targets):,} failed"
            app.notice(title, [Span(each, "error") for each in failures])
        else:
            what = targets[0][0] if len(targets) == 1 else f"all {len(targets):,}"
            app.tell(f"{verb}: done for {what}")

    names: list[Line] = [[muted("  "), Span(name, bold=True)] for name, _ in targets]
    title = f"{verb} on {app.workspace.cluster.identity.name}?"
    app.confirm(title, [*names, "", *consequences], verb, lambda: app.background(carry_out, report))


def only(rows: Sequence[T], what: str) -> T:
    if len(rows) > 1:
        raise NomadtuiError(f"{what} takes one row, and {len(rows):,} are marked; Esc clears them")
    return rows[0]


def whole_number(text: str, least: int, most: int) -> int:
    text = text.strip()
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        raise NomadtuiError(f'"{text[:40]}" is not a whole number from {least:,} to {most:,}')
    return int(text)
