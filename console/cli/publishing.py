"""The course of `nomadtui fingerprint --publish`."""

from msgspec import structs

from console.cli.applying import Applying, Terms
from console.cli.loading import loaded
from console.clusters.choice import ClusterChoice
from console.clusters.protocol import Cluster
from console.clusters.publishing import publishing
from console.clusters.specs import preview_on
from embedded_agent.model.draft import Draft, PublishHardware
from embedded_agent.model.plan import Plan


def publish_hardware(choice: ClusterChoice, node_name: str | None, terms: Terms) -> int:
    def preview(cluster: Cluster) -> tuple[Draft, Plan]:
        draft = publishing(cluster, node_name, choice.sysroot)
        if terms.output_format != "json" and not terms.yes:
            _draw(cluster, draft, terms.output_format)
        return draft, preview_on(cluster, draft)

    with loaded(choice.without_host()) as cluster:
        return Applying(cluster, terms).run(preview)


def _draw(cluster: Cluster, draft: Draft, output_format: str) -> None:
    """The node as everyone will see it."""
    from console.cli.drawing import show_map  # it imports Textual
    from widgets.core_map.occupancy import Occupancy

    (change,) = draft.changes
    assert isinstance(change, PublishHardware)
    node = structs.replace(cluster.state.nodes[change.node_id], scanned=change.record)
    show_map(Occupancy(node), "hardware", output_format)
