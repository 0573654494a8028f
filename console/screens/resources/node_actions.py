"""What can be done to a node, or supposed of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from console.screens.links import CoresLink
from console.screens.listing.guards import propose_later, whole_number
from console.screens.listing.view import Action
from console.screens.protocol import Console
from embedded_agent.hcl.durations import SECOND, parse_duration
from embedded_agent.model.draft import (
    AddNode,
    CancelDrain,
    Change,
    DrainNode,
    LoseNode,
    SetEligibility,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Drain, Node
from embedded_agent.model.text import plural

MOST_ADDED = 1000
DEADLINES = {"now": -1, "never": 0}


class OfNode(Protocol):
    @property
    def node(self) -> Node: ...


def _names(rows: Sequence[OfNode]) -> str:
    return rows[0].node.name if len(rows) == 1 else plural(len(rows), "node")


def _drain(app: Console, rows: Sequence[OfNode]) -> None:
    def drains(typed: str) -> list[Change]:
        return [DrainNode(row.node.id, drain_of(typed)) for row in rows]

    hint = (
        'The deadline: a duration such as 30m, or "now", or "never".\n'
        'Add "ignore-system" to leave system jobs running. A preview comes next.'
    )
    title = f"Drain {_names(rows)}"
    app.ask(title, lambda typed: propose_later(app, lambda: drains(typed)), "1h", hint)


def drain_of(typed: str) -> Drain:
    words = typed.split()
    deadline = "".join(word for word in words if word != "ignore-system") or "1h"
    try:
        seconds = (
            DEADLINES[deadline] if deadline in DEADLINES else parse_duration(deadline) / SECOND
        )
        if seconds < 1 and deadline not in DEADLINES:
            raise ValueError('it must be a second or more; "now" stops everything at once')
    except ValueError as error:
        raise NomadtuiError(f'"{deadline[:40]}" is not a deadline: {error}') from None
    return Drain(seconds, "ignore-system" in words)


def _cancel_drain(app: Console, rows: Sequence[OfNode]) -> None:
    draining = [row.node for row in rows if row.node.drain]
    if not draining:
        raise NomadtuiError(f"there is no drain to cancel on {_names(rows)}")
    app.propose(*(CancelDrain(node.id) for node in draining))


def _eligibility(app: Console, rows: Sequence[OfNode]) -> None:
    if draining := next((row.node for row in rows if row.node.drain), None):
        raise NomadtuiError(f"{draining.name} is draining; cancel the drain to make it eligible")
    eligible = not any(row.node.eligible for row in rows)
    changing = [row.node for row in rows if row.node.eligible != eligible]
    app.propose(*(SetEligibility(node.id, eligible) for node in changing))


def _suppose(app: Console, changes: Sequence[Change]) -> None:
    app.workspace.stage(*changes)
    app.go("plan")


def _lose(app: Console, rows: Sequence[OfNode]) -> None:
    _suppose(app, [LoseNode(row.node.id) for row in rows])


def _add(app: Console, rows: Sequence[OfNode]) -> None:
    def typed(text: str) -> None:
        app.background(
            lambda: whole_number(text, 1, MOST_ADDED),
            lambda count: _suppose(app, [AddNode(row.node.id, count) for row in rows]),
        )

    app.ask(f"What if there were more like {_names(rows)}?", typed, "1", "How many more?")


def _unstage(app: Console, rows: Sequence[OfNode]) -> None:
    ids, draft = {row.node.id for row in rows}, app.workspace.draft
    for change in draft.changes:
        if node_id_of(change) in ids:
            draft = draft.unstage(change)
    if draft == app.workspace.draft:
        raise NomadtuiError(f"nothing is staged for {_names(rows)}")
    app.workspace.set_draft(draft)


def node_id_of(change: Change) -> str:
    return change.like_id if isinstance(change, AddNode) else getattr(change, "node_id", "")


def _cores(app: Console, rows: Sequence[OfNode]) -> None:
    app.open_page(CoresLink(rows[0].node.id))


NODE_ACTIONS: tuple[Action[OfNode], ...] = (
    Action("node.cores", "m", "cores", "show the node's core map", _cores, True),
    Action("node.drain", "D", "drain", "drain the node", _drain, True),
    Action(
        "node.eligibility", "I", "eligible", "make it ineligible, or eligible", _eligibility, True
    ),
    Action("node.lose", "L", "lose", "what if it were lost?", _lose, True),
    Action("node.add", "A", "add", "what if there were more like it?", _add, True),
    Action("node.cancel_drain", "C", "cancel drain", "cancel its drain", _cancel_drain),
    Action("node.unstage", "backspace", "unstage", "take back what is staged for it", _unstage),
)
