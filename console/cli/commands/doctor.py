"""`nomadtui doctor`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import completion, options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice
    from embedded_agent.model.node import Node
    from embedded_agent.model.state import ClusterState


@click.command()
@click.option(
    "--node",
    "name",
    metavar="NODE",
    shell_complete=completion.nodes,
    help="This host's name or ID in Nomad, if its host name does not find it.",
)
@options.output_format
@options.cluster
def command(name: str | None, output_format: str, choice: ClusterChoice) -> int:
    """Compare what Nomad has registered for this host with what the kernel says.

    Run it on a Nomad client. It names the setting that mends each difference, and changes nothing.
    """
    from console.cli import output
    from console.cli.loading import loaded
    from console.reports.host import doctor_blocks, doctor_fields
    from embedded_agent.fingerprint.agent import fingerprint
    from embedded_agent.fingerprint.comparison import compare
    from embedded_agent.fingerprint.config import ClientConfig, read_config
    from embedded_agent.model.errors import NomadtuiError

    host = fingerprint(read_config(choice.config), choice.sysroot, slow=True)
    kernel = fingerprint(ClientConfig(), choice.sysroot, slow=True).node.topology
    with loaded(choice.without_host()) as cluster:
        cluster.state.require_nodes()
        node = cluster.state.find_node(name) if name else _this_host(cluster.state, host.node)
        if node.simulated:
            raise NomadtuiError(
                "doctor needs a real Nomad to compare with: choose one with --address, "
                "NOMAD_ADDR, --context or --snapshot"
            )
        differences = compare(node, kernel, host.node.topology)
        output.report(
            cluster,
            output_format,
            lambda: doctor_blocks(node, differences, host),
            lambda: doctor_fields(node, differences, host),
        )
    return 0


def _this_host(state: ClusterState, host: Node) -> Node:
    """The name is enough here, since all that could confirm it may be what differs."""
    from embedded_agent.fingerprint.this_host import only
    from embedded_agent.model.errors import NomadtuiError

    hostname = host.attributes["unique.hostname"]
    nodes = sorted(state.nodes.values(), key=lambda node: node.name)
    found = (
        [node for node in nodes if node.simulated][:1]
        or [node for node in nodes if node.name == host.name]
        or [node for node in nodes if node.attributes.get("unique.hostname") == hostname]
    )
    if not found:
        raise NomadtuiError(f'no node has the host name "{hostname}"; name this one with --node')
    return only(found)
