"""`nomadtui fingerprint`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli import completion, options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from embedded_agent.fingerprint.agent import Fingerprint

NO_SPEED = 2


@click.command()
@click.option("--svg", metavar="FILE", type=click.Path(), help="Also save the map as a picture.")
@click.option(
    "--publish", is_flag=True, help="Store the hardware in this host's node, for everyone to see."
)
@click.option(
    "--node",
    metavar="NODE",
    shell_complete=completion.nodes,
    help="With --publish: this host's name or ID in Nomad, if it is not recognised.",
)
@click.option("--yes", "-y", is_flag=True, help="Publish without asking.")
@click.option("--detach", is_flag=True, help="Return without waiting for the servers to have it.")
@options.timeout
@options.output_format
@options.cluster
def command(
    svg: str | None,
    publish: bool,
    node: str | None,
    yes: bool,
    detach: bool,
    timeout_s: float | None,
    output_format: str,
    choice: ClusterChoice,
) -> int:
    """Show this host's cores, NUMA nodes, devices and attributes. It needs no root.

    Exits with 2 if no CPU speed was found. Only --publish talks to a cluster.
    """
    if publish and svg is not None:
        raise click.UsageError("--svg does not go with --publish")
    if publish:
        from console.cli.applying import Terms
        from console.cli.publishing import publish_hardware

        terms = Terms(yes, detach=detach, timeout_s=timeout_s or 0, output_format=output_format)
        return publish_hardware(choice, node, terms)
    if node is not None or yes or detach:
        raise click.UsageError("--node, --yes and --detach go with --publish")
    return _report(choice, svg, output_format)


def _report(choice: ClusterChoice, svg: str | None, output_format: str) -> int:
    from console.cli import output
    from console.reports.host import fingerprint_fields
    from embedded_agent.fingerprint.agent import fingerprint
    from embedded_agent.fingerprint.config import read_config

    host = fingerprint(read_config(choice.config), choice.sysroot, slow=True)
    if svg is not None:
        _save_picture(host, svg, choice.config)
    if output_format == "json":
        output.show_json(fingerprint_fields(host))
    else:
        _show(host, output_format)
    if host.node.topology.total_mhz:
        return 0
    output.remark(f"nomadtui: {host.problems[0]}")
    return NO_SPEED


def _save_picture(host: Fingerprint, path: str, configs: tuple[str, ...]) -> None:
    from console.cli.drawing import PAGE_WIDTH
    from console.cli.overwriting import refuse_to_replace_a_job
    from embedded_agent.files import write_atomically
    from widgets.core_map.occupancy import Occupancy
    from widgets.core_map.picture import as_svg

    refuse_to_replace_a_job(path, configs)
    picture = as_svg(Occupancy(host.node), "hardware", PAGE_WIDTH)
    write_atomically(Path(path), picture.encode(), private=False)


def _show(host: Fingerprint, output_format: str) -> None:
    from console.cli import output
    from console.cli.drawing import show_map
    from console.reports.host import attribute_blocks, problem_blocks
    from widgets.core_map.occupancy import Occupancy

    show_map(Occupancy(host.node), "hardware", output_format)
    output.show([*attribute_blocks(host.node), *problem_blocks(host.problems)], output_format)
