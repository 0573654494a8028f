"""Whoever attends a run: what they are told, and what they may ask of it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from console.committing.runs.journal import RunRecord

Wish = Literal["run", "pause", "abort", "leave"]
Mark = Literal["to-do", "steered", "moving", "receiving", "working", "returning", "done", "failed"]
LEAST_SHARE_TO_GO_BY = 0.02
_LASTING: set[Mark] = {"done", "failed"}  # the marks that a finished run still shows
PAUSED = "paused"  # an activity


class Standing(NamedTuple):
    """A run at one moment."""

    record: RunRecord
    activity: str = ""
    left_s: float | None = None  # None until there is something to go by
    marks: Mapping[str, Mark] = {}  # by node ID

    @classmethod
    def of(
        cls, record: RunRecord, marks: Mapping[str, Mark], worked_s: float, activity: str = ""
    ) -> "Standing":
        """The time left counts down from the pace that the run had when it was last saved."""
        tally, left_s = record.tally, None
        share = tally.done / max(1, tally.total) if tally.share is None else tally.share
        if LEAST_SHARE_TO_GO_BY <= share < 1:
            left_s = max(0, record.worked_s / share - worked_s) or None
        shown = dict(marks)
        if record.is_finished:
            shown = {node_id: each for node_id, each in marks.items() if each in _LASTING}
        for node_id, held in record.nodes.items():
            if held.steering:
                shown[node_id] = "steered"
        return cls(record, activity, left_s, shown)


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
