"""The course of `nomadtui fingerprint --publish`."""

import re
from contextlib import closing

from msgspec import structs

from console.cli.applying import Applying, Terms
from console.cli.loading import load
from console.clusters.choice import ClusterChoice
from console.clusters.protocol import Cluster
from console.clusters.publishing import publishing
from console.clusters.specs import preview_on
from embedded_agent.model.draft import Draft, PublishHardware
from embedded_agent.model.plan import Plan

_NODE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def publish_hardware(choice: ClusterChoice, node_name: str | None, terms: Terms) -> int:
    def preview(cluster: Cluster) -> tuple[Draft, Plan]:
        draft = publishing(cluster, node_name, choice.sysroot)
        if terms.output_format != "json" and not terms.yes:
            _draw(cluster, draft, terms.output_format)
        return draft, preview_on(cluster, draft)

    with closing(choice.without_host().open()) as cluster:
        # When every node of a fleet publishes at once, none should read all the others.
        if node_name and terms.detach and _NODE_ID.fullmatch(node_name):
            cluster.load_node(node_name)
        else:
            load(cluster)
        return Applying(cluster, terms).run(preview)


def _draw(cluster: Cluster, draft: Draft, output_format: str) -> None:
    """The node as everyone will see it."""
    from console.cli.drawing import show_map  # it imports Textual
    from widgets.core_map.occupancy import Occupancy

    (change,) = draft.changes
    assert isinstance(change, PublishHardware)
    node = structs.replace(cluster.state.nodes[change.node_id], scanned=change.record)
    show_map(Occupancy(node), "hardware", output_format)
