"""The core map within a command's report."""

import sys
import textwrap

from console.cli import output
from widgets.core_map import picture
from widgets.core_map.occupancy import Occupancy
from widgets.core_map.tiles import Layer

PAGE_WIDTH = 100  # where there is no terminal to ask
NARROWEST = 40


def show_map(occupancy: Occupancy, layer: Layer, output_format: str) -> None:
    if output_format == "markdown":  # it takes indented lines for code, and no name can end that
        text = textwrap.indent(picture.as_text(occupancy, layer, PAGE_WIDTH, colour=False), "    ")
    else:
        width = max(NARROWEST, output.columns(sys.stdout) or PAGE_WIDTH)
        text = picture.as_text(occupancy, layer, width, colour=output.is_coloured(sys.stdout))
    output.write(f"{text}\n", sys.stdout)
