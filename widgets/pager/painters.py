"""Ways to colour one line of a pager."""

import re
from collections.abc import Callable

from rich.ansi import AnsiDecoder
from rich.style import Style
from rich.text import Text

from themes.palette import Palette
from widgets.pager.scrollback import Entry

Painter = Callable[[Entry, Palette], Text]

NOTE = "note"  # the kind of a line that is ours, not a task's
_STRING = r'"(?>(?:[^"\\]|\\.)*)"?'
_LITERAL = r"(?P<accent>\b(?:true|false|null|[0-9][0-9.]*)\b)"


def own_colours(entry: Entry, palette: Palette) -> Text:
    """The colours that the task printed, but never hidden or blinking."""
    if entry.kind == NOTE:
        return Text(entry.plain, palette.style("warning"))
    text = AnsiDecoder().decode_line(entry.coloured)
    text.stylize(Style(conceal=False, blink=False, blink2=False))
    return text


def by_pattern(pattern: str) -> Painter:
    """The name of each group in the pattern is a colour role."""
    tokens = re.compile(pattern)

    def paint(entry: Entry, palette: Palette) -> Text:
        text = Text(entry.plain)
        for token in tokens.finditer(entry.plain):
            text.stylize(palette.style(token.lastgroup or "foreground"), *token.span())
        return text

    return paint


as_json = by_pattern(rf"(?P<primary>{_STRING}(?=:))|(?P<success>{_STRING})|{_LITERAL}")
as_hcl = by_pattern(
    rf"(?P<muted>(?:#|//).*)|(?P<success>{_STRING})|(?P<primary>^\s*+[\w-]++(?=\s*+[\"{{]))"
    rf"|(?P<secondary>^\s*+[\w-]++(?=\s*+=))|{_LITERAL}"
)
as_diff = by_pattern(r"(?P<gain>^\s*+\+.*)|(?P<loss>^\s*+[-−].*)|(?P<warning>^\s*+[~±].*)")
