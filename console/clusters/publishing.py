"""The change that stores this host's hardware in its node's metadata."""

from console.clusters.job_changes import NothingToDo
from console.clusters.protocol import Cluster, Unsupported
from embedded_agent.analysis.pinning.readings import node_named
from embedded_agent.fingerprint.this_host import ThisHost
from embedded_agent.model.draft import Draft, PublishHardware
from embedded_agent.model.hardware_record import META_KEY
from embedded_agent.model.notice import Notice


def publishing(cluster: Cluster, node_name: str | None = None, sysroot: str | None = None) -> Draft:
    """A draft that publishes this host's hardware to the named node, or else to its own."""
    if cluster.identity.kind != "nomad":
        raise Unsupported(
            "publishing needs a real Nomad: choose one with --address, NOMAD_ADDR or --context"
        )
    state, host = cluster.state, ThisHost(cluster.identity.address, sysroot)
    state.require_nodes()
    node = host.among(state.nodes.values()) if node_name is None else node_named(state, node_name)
    record = host.record_for(node)
    if node.meta.get(META_KEY) == record:
        raise NothingToDo(f"{node.name} has this hardware published already")
    if not state.rules.has_dynamic_node_metadata:
        raise Unsupported("publishing needs dynamic node metadata, which arrives in Nomad 1.5")
    if node.status != "ready":
        raise Unsupported(f"{node.name} is {node.status}, and only a live client takes metadata")
    notices = []
    if why := host.doubt(node):
        notices.append(Notice("other-host", f"{node.name} may not be this host, as {why}."))
    return Draft((PublishHardware(node.id, record),), notices=tuple(notices))
