"""One line to type in."""

from textual.geometry import Size
from textual.reactive import Reactive
from textual.widgets import Input

from embedded_agent.model.text import clean

LONGEST = 4096


class LineInput(Input):
    DEFAULT_CSS = """
    LineInput, LineInput:focus { width: 1fr; background: $panel; background-tint: transparent; }
    """
    virtual_size = Reactive(Size(0, 0))  # with no layout for each key, as its width is fixed

    def __init__(self, value: str = "", placeholder: str = "", *, password: bool = False) -> None:
        super().__init__(value, placeholder, password=password, compact=True, max_length=LONGEST)
        self.cursor_blink = False  # an idle screen sends nothing

    def validate_value(self, value: str) -> str:
        return clean(value)
