"""Why Nomad fails to place where there seems to be room."""

from collections.abc import Sequence

from embedded_agent.model.resources import RequestedDevice
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import devices
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.placement.preemption import may_evict


def why_room_goes_unused(placer: Placer, usages: Sequence[Usage]) -> str:
    """What keeps Nomad from room that these nodes seem to have, for a failure's reason."""
    if placer.forgot_devices:
        return "Nomad overlooks the devices that it has just freed for another of its requests"
    if placer.demand.devices and any(_has_devices_of_mixed_models(placer, u) for u in usages):
        return "Nomad fills one device request from one model"
    evicts = placer.preempts and placer.world.rules.quirks
    if placer.demand.cores and evicts and any(_could_evict_for_cores(placer, u) for u in usages):
        return "Nomad never evicts for core IDs"
    return ""


def _has_devices_of_mixed_models(placer: Placer, usage: Usage) -> bool:
    request = devices.assign(placer.demand.devices, usage)
    if not isinstance(request, RequestedDevice):
        return False
    usable = {i for each in usage.node.devices for i in devices.usable_instances(each, request)}
    return devices.most_free(request, usage) < request.count <= len(usable - devices.held(usage))


def _could_evict_for_cores(placer: Placer, usage: Usage) -> bool:
    world, cores = placer.world, usage.free_cores
    if cores.bit_count() >= placer.demand.cores:
        return False
    for each in usage.allocations:
        job = world.job_of(each) if each.cores and each.job != placer.job.key else None
        if job and may_evict(placer.job, job.priority, world.rules):
            cores |= each.cores
    return cores.bit_count() >= placer.demand.cores
