"""Whoever attends a run: what they are told, and what they may ask of it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from console.committing.runs.journal import RunRecord

Wish = Literal["run", "pause", "abort", "leave"]
Mark = Literal["to-do", "steered", "moving", "working", "returning", "done", "failed"]


class Standing(NamedTuple):
    """A run at one moment."""

    record: RunRecord
    activity: str = ""
    left_s: float | None = None  # None until there is something to go by
    marks: Mapping[str, Mark] = {}  # by node ID


class Operator:
    """This one hears nothing and answers nothing. The run calls it on the run's own thread."""

    # Any thread may set it. A pause begins after the step under way; the others within a second.
    wish: Wish = "run"
    dwell_s = 0.0  # after each step where nothing really runs, so that it can be watched

    def tell(self, text: str) -> None:
        """Something has happened."""

    def show(self, standing: Standing) -> None:
        """Called several times a second while the run waits."""

    def confirm(self, question: str) -> bool:
        """Blocks until it is answered, or until `wish` ends the run. False if nobody answers."""
        return False


class Abort(Exception):
    """The operator wants the run undone."""


class Leave(Exception):
    """The operator is going, and the run stays unfinished."""
