"""A plan as a list: what goes wrong, every action, and how each group ends up."""

from collections.abc import Sequence

from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip

from embedded_agent.model.plan import Action, Plan
from themes.glyphs import UNICODE
from themes.look import palette_of
from widgets.lines import Line, Span, muted, segments
from widgets.plan.lines import ActionTable, matches, outcome_lines, problem_lines
from widgets.rows import CursorRows, wrapped


class PlanRows(CursorRows):
    HELP_TITLE = "the plan"
    BINDINGS = [
        Binding("enter", "open", "scores", id="plan.details",
                tooltip="the action's details, and the parts of its score"),
    ]  # fmt: skip

    class Pointed(Message):
        """The cursor is on another action."""

    class Opened(Message):
        """The current action is to be shown in full."""

    def __init__(self) -> None:
        super().__init__()
        self.styles.scrollbar_size_vertical = 0  # see `draw_line`
        self.actions: Sequence[Action] = ()
        self._table = ActionTable(())
        self._above: Sequence[Line] = ()
        self._below: Sequence[Line] = ()
        self._head: list[Line] = []
        self._tail: list[Line] = []

    @property
    def current(self) -> Action | None:
        """The action under the cursor, or the nearest."""
        index = max(0, min(self.cursor - len(self._head), len(self.actions) - 1))
        return self.actions[index] if self.actions else None

    @property
    def cuts_reasons(self) -> bool:
        return self._table.cuts_reasons(self.size.width - 3)

    def show(
        self,
        plan: Plan | None,
        above: Sequence[Line] = (),
        advice: Sequence[Line] = (),
        *,
        wave: int = 0,
        wanted: str = "",
    ) -> None:
        """The actions of one `wave`, or of all, that match the filter."""
        actions: Sequence[Action] = plan.actions if plan else ()
        if wave or wanted:
            actions = [each for each in actions if wave in (0, each.wave) and matches(each, wanted)]
        self.actions, self._table = actions, ActionTable(actions)
        self._above = [*above, *(problem_lines(plan) if plan else ()), *advice]
        self._below = [muted("No action matches the filter.")] if wanted and not actions else []
        if plan and plan.outcome and not wanted:
            heading = Span("Once settled", "muted", True)
            gap = [""] if actions or self._above else []
            self._below = [*gap, heading, *outcome_lines(plan.outcome)]
        self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        self._head, self._tail = (
            [row for line in part for row in wrapped(line, self.size.width - 2, self.app.console)]
            for part in (self._above, self._below)
        )
        count = len(self._head) + len(self.actions) + len(self._tail)
        self.cursor = max(0, min(self.cursor, count - 1))
        self.set_row_count(count)

    def draw_line(self, y: int, width: int) -> Strip:
        """With its own scroll bar, as Textual's would come and go with edits, a frame late."""
        line, height = super().draw_line(y, width), self.size.height
        if self.row_count <= height:
            return line
        length = max(1, height * height // self.row_count)
        top = round((height - length) * self.scroll_offset.y / (self.row_count - height))
        thumb = Span(UNICODE.bar_full if top <= y < top + length else " ", "faint")
        return Strip([*line.adjust_cell_length(width - 1), *segments([thumb], palette_of(self))])

    def row(self, index: int, width: int) -> Line:
        if index < len(self._head):
            return self._head[index]
        index -= len(self._head)
        if index < len(self.actions):
            return self._table.line(index, width - 1)
        return self._tail[index - len(self.actions)]

    def cursor_moved(self) -> None:
        self.post_message(self.Pointed())

    def row_opened(self) -> None:
        if 0 <= self.cursor - len(self._head) < len(self.actions):
            self.post_message(self.Opened())
