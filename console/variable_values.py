"""Keeps what variables have put into jobs out of the sentences that are printed or journaled.

The scheduler and Nomad both quote constraints and names in their reasons. So each job that is read
is noted here, and reports pass through `concealed` on their way out.
"""

from typing import Any, TypeVar

from msgspec import Struct, structs

from embedded_agent.jobspec.concealing import UNMISTAKABLE, Visibility, without
from embedded_agent.model.draft import RunJob
from embedded_agent.model.state import ClusterState

T = TypeVar("T")

_noted: set[str] = set()


def note(run: RunJob, state: ClusterState) -> None:
    for value in Visibility(run, state).from_variables:
        _noted.update([value, *map(str.strip, value.split(","))])  # a set is quoted in parts too


def forget() -> None:
    _noted.clear()


def concealed(report: T) -> T:
    """A text, or any structure of them, with the noted values hidden."""
    found: T = _concealed(report, frozenset(_noted)) if _noted else report
    return found


def _concealed(part: Any, values: frozenset[str]) -> Any:
    match part:
        case str() if " " in part or len(part) >= UNMISTAKABLE:  # and so no keyword, such as "fits"
            return without(part, values)
        case dict():
            return {key: _concealed(each, values) for key, each in part.items()}
        case Struct():
            return structs.replace(part, **_concealed(structs.asdict(part), values))
        case tuple() if hasattr(part, "_make"):
            return part._make(_concealed(each, values) for each in part)
        case list() | tuple():
            return type(part)(_concealed(each, values) for each in part)
    return part
