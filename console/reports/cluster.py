"""How every report starts: by naming its cluster."""

from typing import Any

from console.clusters.protocol import Cluster
from console.reports.document import Paragraph
from embedded_agent.model.text import plural

FORMAT_VERSION = 1  # of every JSON report
Json = dict[str, Any]


def cluster_line(cluster: Cluster) -> Paragraph:
    identity, state = cluster.identity, cluster.state
    facts = (
        identity.address if identity.address != identity.name else "",
        f"region {identity.region}" if identity.region else "",
        cluster.freshness.detail,
        "" if state.unseen_nodes else plural(len(state.nodes), "node"),
        plural(sum(each.live for each in state.allocations()), "allocation"),
    )
    name = " ".join(dict.fromkeys((identity.kind, identity.name)))
    return Paragraph(f"Cluster: {name} ({', '.join(filter(None, facts))})")


def json_head(cluster: Cluster) -> Json:
    identity = cluster.identity
    return {
        "format_version": FORMAT_VERSION,
        "cluster": {"kind": identity.kind, "name": identity.name, "region": identity.region},
    }
