"""Reading volumes, in a number of requests that does not grow with how many there are.

The lists leave out each volume's capabilities, but their filters see them.
"""

from collections import defaultdict
from itertools import product
from typing import NamedTuple, TypeVar

from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import BadToken, Barred, Denied
from console.clusters.nomad.wire import Record
from console.clusters.writes import Query
from embedded_agent.model.job import JobKey
from embedded_agent.model.release import Release
from embedded_agent.model.volumes import (
    SINGLE_WRITER_MODES,
    Capability,
    CsiVolume,
    DynamicVolume,
    StickyClaim,
    Volumes,
)

T = TypeVar("T")

_LISTS: dict[str, tuple[str, str | None]] = {
    "csi": ("/v1/volumes", "csi"),
    "host": ("/v1/volumes", "host"),
    "claims": ("/v1/volumes/claims", None),
}
_HOST_ACCESS = ("reader-only", "writer", "single-writer", "multi-writer")
_HOST_CAPABILITIES = tuple(
    product([f"single-node-{each}" for each in _HOST_ACCESS], ("file-system", "block-device"))
)
_ONLY_READABLE = 'all RequestedCapabilities as each { each.AccessMode matches "reader-only" }'


class _Topology(Record, frozen=True):
    segments: dict[str, str] | None = None


class CsiRecord(Record, frozen=True):
    id: str
    namespace: str
    plugin_id: str = ""
    topologies: list[_Topology | None] | None = None
    access_mode: str = ""  # that of its claims; empty while it has none
    current_writers: int = 0
    schedulable: bool = False
    resource_exhausted: str | None = None

    def model(self, only_readable: bool) -> CsiVolume:
        return CsiVolume(
            self.plugin_id,
            tuple(each.segments or {} for each in self.topologies or () if each),
            schedulable=self.schedulable and not self.resource_exhausted,
            writable="writer" in self.access_mode if self.access_mode else not only_readable,
            write_claimed=self.current_writers > 0 and self.access_mode in SINGLE_WRITER_MODES,
        )


class HostRecord(Record, frozen=True):
    id: str
    namespace: str
    node_id: str = ""
    state: str = ""


class ClaimRecord(Record, frozen=True):
    namespace: str
    job_id: str
    task_group_name: str
    volume_id: str
    alloc_id: str = ""

    def model(self) -> StickyClaim:
        job = JobKey(self.namespace, self.job_id)
        return StickyClaim(job, self.task_group_name, self.volume_id, self.alloc_id)


class VolumeListing(NamedTuple):
    volumes: Volumes = Volumes()
    indexes: dict[str, int] = {}  # of each list that had something to follow


def read_volumes(api: Api, release: Release, known: VolumeListing) -> VolumeListing:
    """What the token may not read is left unknown. `known` spares reading host volumes again."""
    indexes: dict[str, int] = {}
    csi = _csi_volumes(api, release, indexes)
    if not release.has_dynamic_host_volumes:
        return VolumeListing(Volumes(csi), indexes)
    dynamic = _dynamic_volumes(api, known, indexes)
    if not dynamic:
        return VolumeListing(Volumes(csi), indexes)
    claims, index = _list(api, "claims", ClaimRecord)
    if claims is None:
        return VolumeListing(Volumes(csi), indexes)
    volumes = Volumes(csi, dynamic, tuple(each.model() for each in claims))
    return VolumeListing(volumes, indexes | {"claims": index})


def have_changed(api: Api, known: VolumeListing) -> bool:
    """Whether a list of volumes has changed since it was read.

    A cluster that has no volumes is not asked, so its first one goes unseen.
    """
    return any(_list(api, name, Record, per_page=1)[1] != at for name, at in known.indexes.items())


def _csi_volumes(
    api: Api, release: Release, indexes: dict[str, int]
) -> dict[str, dict[str, CsiVolume]] | None:
    listed, index = _list(api, "csi", CsiRecord)
    if listed is None:
        return None
    if listed:
        indexes["csi"] = index
    only_readable = set()
    if release.filters_look_into_lists and not all(each.access_mode for each in listed):
        found, _ = _list(api, "csi", CsiRecord, filter=_ONLY_READABLE)
        only_readable = {(each.namespace, each.id) for each in found or ()}
    volumes: dict[str, dict[str, CsiVolume]] = defaultdict(dict)
    for each in listed:
        volumes[each.namespace][each.id] = each.model((each.namespace, each.id) in only_readable)
    return dict(volumes)


def _dynamic_volumes(
    api: Api, known: VolumeListing, indexes: dict[str, int]
) -> dict[str, DynamicVolume]:
    listed, index = _list(api, "host", HostRecord)
    if not listed:
        return {}
    indexes["host"] = index
    is_as_before = known.volumes.dynamic.keys() == {each.id for each in listed}
    if is_as_before and index == known.indexes.get("host"):
        return known.volumes.dynamic
    capabilities: dict[str, tuple[Capability, ...]] = defaultdict(tuple)
    for access, attachment in _HOST_CAPABILITIES:
        test = f'each.AccessMode == "{access}" and each.AttachmentMode == "{attachment}"'
        able, _ = _list(
            api, "host", HostRecord, filter=f"any RequestedCapabilities as each {{{test}}}"
        )
        for each in able or ():
            capabilities[each.id] += ((access, attachment),)
    return {
        each.id: DynamicVolume(
            each.node_id, each.namespace, each.state == "ready", capabilities[each.id]
        )
        for each in listed
    }


def _list(api: Api, name: str, shape: type[T], **query: Query) -> tuple[list[T] | None, int]:
    """The entries of every namespace, or None if the token may not list them."""
    path, kind = _LISTS[name]
    try:
        found, index = api.get_indexed(
            path,
            list[shape] | None,  # type: ignore[arg-type, valid-type]
            needs="",
            patience_s=None,
            namespace="*",
            type=kind,
            **query,
        )
    except BadToken:
        raise
    except (Denied, Barred):
        return None, 0
    return found or [], index
