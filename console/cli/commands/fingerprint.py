"""`nomadtui fingerprint`."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from embedded_agent.fingerprint.agent import Fingerprint

NO_SPEED = 2
PAGE_WIDTH = 100  # where there is no terminal to ask
NARROWEST = 40


@click.command()
@options.output_format
@options.host
@click.option("--svg", metavar="FILE", type=click.Path(), help="Also save the map as a picture.")
def command(
    output_format: str, config: tuple[str, ...], sysroot: str | None, svg: str | None
) -> int:
    """Show this host's cores, NUMA nodes, devices and attributes. It needs no root.

    Exits with 2 if no CPU speed was found.
    """
    from console.cli import output
    from console.reports.host import fingerprint_fields
    from embedded_agent.fingerprint.agent import fingerprint
    from embedded_agent.fingerprint.config import read_config

    host = fingerprint(read_config(config), sysroot, slow=True)
    if svg is not None:
        from console.cli.overwriting import refuse_to_replace_a_job
        from embedded_agent.files import write_atomically
        from widgets.core_map.picture import as_svg

        refuse_to_replace_a_job(svg, config)
        write_atomically(Path(svg), as_svg(host.node, PAGE_WIDTH).encode(), private=False)
    if output_format == "json":
        output.show_json(fingerprint_fields(host))
    else:
        _show(host, output_format)
    if host.node.topology.total_mhz:
        return 0
    output.remark(f"nomadtui: {host.problems[0]}")
    return NO_SPEED


def _show(host: Fingerprint, output_format: str) -> None:
    from console.cli import output
    from console.reports.host import attribute_blocks, problem_blocks
    from widgets.core_map import picture

    if output_format == "markdown":  # it takes indented lines for code, and no name can end that
        drawing = textwrap.indent(picture.as_text(host.node, PAGE_WIDTH, colour=False), "    ")
    else:
        width = max(NARROWEST, output.columns(sys.stdout) or PAGE_WIDTH)
        drawing = picture.as_text(host.node, width, colour=output.is_coloured(sys.stdout))
    output.write(f"{drawing}\n", sys.stdout)
    output.show([*attribute_blocks(host.node), *problem_blocks(host.problems)], output_format)
