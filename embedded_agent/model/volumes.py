"""The volumes that the servers keep track of. Static host volumes are part of their `Node`."""

from msgspec import Struct

from embedded_agent.model.job import JobKey

Capability = tuple[str, str]  # an access mode and an attachment mode
SINGLE_WRITER_MODES = ("single-node-writer", "multi-node-single-writer")  # of CSI volumes
ONE_WRITER_ON_A_HOST = "single-node-single-writer"  # of dynamic host volumes


class CsiVolume(Struct, frozen=True, omit_defaults=True):
    plugin: str
    topologies: tuple[dict[str, str], ...] = ()  # a node needs all the segments of any one
    schedulable: bool = True  # its plugin has a healthy node, and controller if it needs one
    writable: bool = True  # by the mode of its claims or, with none, by its capabilities
    write_claimed: bool = False  # in a mode that admits one writer


class DynamicVolume(Struct, frozen=True, omit_defaults=True):
    """A dynamic host volume."""

    node_id: str
    namespace: str = "default"
    ready: bool = True
    capabilities: tuple[Capability, ...] = (("single-node-writer", "file-system"),)


class StickyClaim(Struct, frozen=True, omit_defaults=True):
    """A group's hold on the dynamic host volume that it once used."""

    job: JobKey
    group: str
    volume_id: str
    alloc_id: str = ""  # the claim lapses once this is collected; empty if it does not


class Volumes(Struct, frozen=True, omit_defaults=True):
    """What is not known could not be read, or is missing from an old snapshot."""

    csi: dict[str, dict[str, CsiVolume]] | None = None  # by namespace and ID; None if not known
    dynamic: dict[str, DynamicVolume] = {}  # by ID; those that are known
    claims: tuple[StickyClaim, ...] = ()

    def find_csi(self, namespace: str, volume_id: str) -> CsiVolume | None:
        return (self.csi or {}).get(namespace, {}).get(volume_id)
