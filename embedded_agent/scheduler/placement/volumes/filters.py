"""Which nodes can mount a volume, whatever runs there. `claims.py` has the rest.

A volume that is not known passes, and `verdict/caveats/volumes.py` warns of it.
"""

from collections.abc import Iterator

from embedded_agent.model.job import VolumeRequest
from embedded_agent.model.node import Node
from embedded_agent.model.release import Release
from embedded_agent.model.volumes import Capability, CsiVolume, Volumes
from embedded_agent.scheduler.placement.filter import Filter

_READER, _WRITER = "single-node-reader-only", "single-node-writer"


def volume_filters(
    request: VolumeRequest, source: str, namespace: str, volumes: Volumes, release: Release
) -> Iterator[Filter]:
    if request.type != "csi":
        yield from _host_volume(request, source, namespace, volumes)
    elif volumes.csi is not None:
        volume = volumes.find_csi(namespace, source)
        yield from _csi_volume(request, source, namespace, volume, release)


def _csi_volume(
    request: VolumeRequest, source: str, namespace: str, volume: CsiVolume | None, release: Release
) -> Iterator[Filter]:
    name = f"the CSI volume {source}"
    if volume is None:
        yield Filter(f"{name}, which is not registered in the namespace {namespace}", _no_node)
        return
    plugin = volume.plugin
    yield Filter(f"a healthy CSI plugin {plugin}", lambda node: plugin in node.csi_info)
    if volume.topologies:
        yield _topology(name, volume, release)
    if not volume.schedulable:
        yield Filter(f"{name}, as its plugin has no healthy controller", _no_node)
    if not (request.read_only or volume.writable):
        yield Filter(f"write access to {name}, whose access mode is for readers", _no_node)


def _no_node(node: Node) -> bool:
    return False


def _topology(name: str, volume: CsiVolume, release: Release) -> Filter:
    exactly = release.csi_topologies_must_be_equal

    def passes(node: Node) -> bool:
        info = node.csi_info.get(volume.plugin)
        if info is None:
            return False
        if exactly:
            return info.topology in volume.topologies
        return any(segments.items() <= info.topology.items() for segments in volume.topologies)

    places = (", ".join(map("=".join, each.items())) for each in volume.topologies)
    label = f"the topology of {name} ({' or '.join(places)})"
    return Filter(f"exactly {label}" if exactly else label, passes)


def _host_volume(
    request: VolumeRequest, source: str, namespace: str, volumes: Volumes
) -> Iterator[Filter]:
    def is_there(node: Node) -> bool:
        own = node.host_volumes.get(source)
        if own is None:
            return False
        if not own.id:
            return request.read_only or not own.read_only
        known = volumes.dynamic.get(own.id)
        # A made-up copy of a node does not have the original's dynamic volumes.
        return not known or (
            known.ready and (known.namespace, known.node_id) == (namespace, node.id)
        )

    def is_dynamic(node: Node) -> bool:
        own = node.host_volumes.get(source)
        return own is None or bool(own.id)

    def allows_mode(node: Node) -> bool:
        own = node.host_volumes.get(source)
        known = own and volumes.dynamic.get(own.id)
        return not known or (wanted in known.capabilities and suits_request)

    wanted = _capability(request)
    suits_request = wanted[0] != (_WRITER if request.read_only else _READER)
    kind = "host volume" if request.read_only else "writable host volume"
    yield Filter(f"the {kind} {source}", is_there)
    if request.sticky:
        yield Filter(f"{source} as a dynamic host volume, which sticky needs", is_dynamic)
    if volumes.dynamic:
        mode = f"{wanted[0]} {wanted[1]}"
        use = "reading" if request.read_only else "writing"
        yield Filter(f"the host volume {source} for {use} as {mode}", allows_mode)


def _capability(request: VolumeRequest) -> Capability:
    """What it asks of a dynamic host volume, with Nomad's defaults."""
    access = request.access_mode or (_READER if request.read_only else _WRITER)
    return access, request.attachment_mode or "file-system"
