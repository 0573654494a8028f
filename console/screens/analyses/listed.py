"""An answer as a summary above a list, with the details of the item under the cursor."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal

from console.screens.analyses.base import AnswerScreen
from console.screens.analyses.items import Item, Items
from widgets.lines import Line
from widgets.rows import TextRows
from widgets.titles import set_titles


class ListedAnswer(AnswerScreen):
    DEFAULT_CSS = """
    ListedAnswer #details { width: 1fr; height: 1fr; }
    ListedAnswer.-narrow #panes { layout: vertical; }
    ListedAnswer.-narrow #details { height: 40%; }
    """
    AUTO_FOCUS = "Items"

    def __init__(self) -> None:
        super().__init__()
        self._summary, self._details = TextRows(classes="pane"), TextRows(classes="pane")
        self._summary.id, self._details.id = "summary", "details"
        self.items = Items(self._show_details)

    def compose_body(self) -> ComposeResult:
        yield self._summary
        with Horizontal(id="panes"):
            yield self.items
            yield self._details

    def lay_out(
        self,
        about: str,
        summary: Sequence[Line],
        title: str,
        items: list[Item],
        *,
        after_draft: bool = True,
    ) -> None:
        staged = "after the staged changes" if after_draft and self.workspace.draft.changes else ""
        set_titles(self._summary, [self.crumb, f" {about}" if about else ""], staged)
        self._summary.show(summary)
        set_titles(self.items, self.titled(title))
        self.items.show(items)

    def _show_details(self) -> None:
        item = self.items.current
        title, *lines = item.details() if item and item.details else [""]
        set_titles(self._details, title)
        self._details.show(lines)

    def action_open(self) -> None:
        self.items.action_open()
