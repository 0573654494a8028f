"""The map with no app around it, as text for a terminal or as an SVG picture."""

import io
import re

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

from embedded_agent.model.node import Node
from themes.files import load_themes
from themes.palette import Palette
from widgets.core_map import captions
from widgets.core_map.facts import hardware_facts
from widgets.core_map.layout import lay_out
from widgets.core_map.occupancy import Occupancy
from widgets.core_map.tiles import Painter
from widgets.lines import Line, Span, fit, segments
from widgets.rows import width_of, wrapped

NAMED_UP_TO = 32  # cores; with more, only their numbers are printed
AIRY_UP_TO = 60  # lines


def as_text(node: Node, width: int, *, colour: bool) -> str:
    """In the terminal's own colours, which suit its background."""
    page = io.StringIO()
    _print(
        node,
        Console(file=page, width=width, color_system="standard" if colour else None),
        _theme("terminal"),
    )
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def as_svg(node: Node, width: int) -> str:
    theme = _theme("dark")
    console = Console(file=io.StringIO(), width=width, record=True, color_system="truecolor")
    _print(node, console, theme)
    paper, ink = (Color.parse(theme.variables[role]).rgb for role in ("background", "foreground"))
    svg = console.export_svg(title="", theme=TerminalTheme(paper, ink, [ink] * 8))
    # Rich would have the viewer fetch a font.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, count=2, flags=re.DOTALL)
    return svg.replace("Fira Code,", "DejaVu Sans Mono, Menlo, Consolas,", 1)


def _theme(name: str) -> Theme:
    return next(theme for theme in load_themes(None)[0] if theme.name == name)


def _print(node: Node, console: Console, theme: Theme) -> None:
    palette, occupancy, width = Palette(theme), Occupancy(node), console.width
    named = len(node.topology.cores) <= NAMED_UP_TO
    layout = lay_out(node.topology, width, AIRY_UP_TO, "names" if named else "numbers")
    painter = Painter(occupancy, layout, "hardware", tints=not palette.ansi)
    lines: list[Line] = [Span(captions.title(node, width), bold=True)]
    lines += (list(painter.paint(row)) for row in layout.rows)
    if not named:
        lines += (list(line) for line in captions.flowed(captions.legend(painter), width, 1))
    for fact in ("", *hardware_facts(occupancy, width)):
        lines += wrapped(fact, width, console)
    for line in lines:
        spans = fit(line, min(width, width_of(line)))
        console.print(Segments([*segments(spans, palette), Segment.line()]), end="")
