"""Which volumes an allocation mounts, going by its job."""

from collections.abc import Iterable, Iterator

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, VolumeRequest
from embedded_agent.model.node import Node
from embedded_agent.model.volumes import StickyClaim


def source_of(request: VolumeRequest, index: int) -> str:
    """The volume that the allocation of this index mounts."""
    return f"{request.source}[{index}]" if request.per_alloc else request.source


def requests_of(allocation: Allocation, job: Job | None) -> Iterable[VolumeRequest]:
    group = job and job.group(allocation.group)
    return group.volumes.values() if group else ()


def written_csi_volumes(allocation: Allocation, job: Job | None) -> dict[str, VolumeRequest]:
    return {
        source_of(request, allocation.index): request
        for request in requests_of(allocation, job)
        if request.type == "csi" and not request.read_only
    }


def sticky_claims(allocation: Allocation, job: Job | None, node: Node) -> Iterator[StickyClaim]:
    """The sticky claims that Nomad records when it places this allocation."""
    for request in requests_of(allocation, job):
        if request.sticky and (volume := node.host_volumes.get(request.source)):
            yield StickyClaim(allocation.job, allocation.group, volume.id)
