"""The map with no app around it, as text for a terminal or as an SVG picture."""

import io
import re

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

from themes.files import load_themes
from themes.palette import Palette
from widgets.core_map import captions
from widgets.core_map.facts import hardware_facts
from widgets.core_map.layout import lay_out
from widgets.core_map.occupancy import Occupancy
from widgets.core_map.roster import roster
from widgets.core_map.tiles import Layer, Painter
from widgets.lines import Line, Span, fit, segments
from widgets.rows import width_of, wrapped

NAMED_UP_TO = 32  # cores; with more, only their numbers are printed
AIRY_UP_TO = 60  # lines
MOST_ALLOCATIONS = 200


def as_text(occupancy: Occupancy, layer: Layer, width: int, *, colour: bool) -> str:
    """In the terminal's own colours, which suit its background."""
    page = io.StringIO()
    _print(
        occupancy,
        layer,
        Console(file=page, width=width, color_system="standard" if colour else None),
        _theme("terminal"),
    )
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def as_svg(occupancy: Occupancy, layer: Layer, width: int) -> str:
    theme = _theme("dark")
    console = Console(file=io.StringIO(), width=width, record=True, color_system="truecolor")
    _print(occupancy, layer, console, theme)
    paper, ink = (Color.parse(theme.variables[role]).rgb for role in ("background", "foreground"))
    svg = console.export_svg(title="", theme=TerminalTheme(paper, ink, [ink] * 8))
    # Rich would have the viewer fetch a font.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, count=2, flags=re.DOTALL)
    return svg.replace("Fira Code,", "DejaVu Sans Mono, Menlo, Consolas,", 1)


def _theme(name: str) -> Theme:
    return next(theme for theme in load_themes(None)[0] if theme.name == name)


def _print(occupancy: Occupancy, layer: Layer, console: Console, theme: Theme) -> None:
    palette, width = Palette(theme), console.width
    named = len(occupancy.topology.cores) <= NAMED_UP_TO
    layout = lay_out(occupancy.topology, width, AIRY_UP_TO, "names" if named else "numbers")
    painter = Painter(occupancy, layout, layer, tints=not palette.ansi)
    lines: list[Line] = [Span(captions.title(occupancy, width), bold=True)]
    if layer == "owners":
        lines.append(list(captions.gauges(occupancy, width)))
    lines += (list(painter.paint(row)) for row in layout.rows)
    if layer == "owners" or not named:
        lines += (list(line) for line in captions.flowed(captions.legend(painter), width, 2))
    below: list[Line] = [line for line, _ in roster(occupancy, width, MOST_ALLOCATIONS)]
    if below:
        below.insert(0, "")
    for line in (*below, "", *hardware_facts(occupancy, width)):
        lines += wrapped(line, width, console)
    for line in lines:
        spans = fit(line, min(width, width_of(line)))
        console.print(Segments([*segments(spans, palette), Segment.line()]), end="")
