"""Volumes and their claims, as an operator looks at them. The scheduler's are in `..volumes`."""

from collections import defaultdict

from console.clusters.inventory.records import Claim, Volume
from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.inventory.rights import (
    LIST_CSI_VOLUMES,
    READ_HOST_VOLUMES,
    unless_hidden,
)
from console.clusters.nomad.volumes import ClaimRecord, CsiRecord, HostRecord
from console.clusters.nomad.wire import Record
from embedded_agent.model.job import JobKey


class _Csi(CsiRecord, frozen=True):
    current_readers: int = 0
    controllers_healthy: int = 0
    controllers_expected: int = 0
    nodes_healthy: int = 0
    nodes_expected: int = 0

    @property
    def status(self) -> str:
        if not self.schedulable or self.resource_exhausted:
            return "unschedulable"
        healthy = self.controllers_healthy + self.nodes_healthy
        return "degraded" if healthy < self.controllers_expected + self.nodes_expected else "ready"

    @property
    def location(self) -> str:
        topologies = (each.segments or {} for each in self.topologies or () if each)
        return " or ".join(",".join(map("=".join, each.items())) for each in topologies)


class _Host(HostRecord, frozen=True):
    name: str = ""
    plugin_id: str = ""
    capacity_bytes: int = 0


class _Claimant(Record, frozen=True):
    id: str
    namespace: str
    job_id: str
    task_group: str


class _Claims(Record, frozen=True):
    write_allocs: dict[str, object] | None = None
    allocations: list[_Claimant] | None = None


def list_csi_volumes(api: Api, namespace: str) -> list[Volume]:
    needs = LIST_CSI_VOLUMES.words
    listed = api.get_list("/v1/volumes", _Csi, needs=needs, namespace=namespace, type="csi")
    return [
        Volume(
            "csi",
            each.id,
            each.id,
            each.status,
            each.namespace,
            each.plugin_id,
            location=each.location,
            access=each.access_mode,
            readers=each.current_readers,
            writers=each.current_writers,
        )
        for each in unless_hidden(api, LIST_CSI_VOLUMES, listed)
    ]


def read_csi_claims(api: Api, volume: Volume) -> list[Claim]:
    path = f"/v1/volume/csi/{segment(volume.id)}"
    found = api.get(path, _Claims, needs="csi-read-volume", namespace=volume.namespace)
    writers = found.write_allocs or {}
    claims = {
        each.id: Claim(
            JobKey(each.namespace, each.job_id),
            each.task_group,
            each.id,
            "write" if each.id in writers else "read",
        )
        for each in found.allocations or ()
    }
    return list(claims.values())


def list_host_volumes(api: Api, namespace: str) -> list[Volume]:
    needs = READ_HOST_VOLUMES.words
    listed = api.get_list("/v1/volumes", _Host, needs=needs, namespace=namespace, type="host")
    if not unless_hidden(api, READ_HOST_VOLUMES, listed):
        return []
    claims = defaultdict(list)
    for each in api.get_list("/v1/volumes/claims", ClaimRecord, needs=needs, namespace=namespace):
        held = each.model()
        claims[held.volume_id].append(Claim(held.job, held.group, held.alloc_id, "sticky"))
    return [
        Volume(
            "dynamic host",
            each.id,
            each.name,
            each.state,
            each.namespace,
            each.plugin_id,
            each.node_id,
            capacity_mb=each.capacity_bytes >> 20,
            sticky_claims=tuple(claims[each.id]),
        )
        for each in listed
    ]
