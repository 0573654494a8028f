"""Why Nomad places, or fails to place, where an operator would expect otherwise."""

from collections.abc import Iterator, Sequence

from embedded_agent.model.notice import Notice
from embedded_agent.model.resources import RequestedDevice
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import devices, ports
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.placement.preemption import may_evict
from embedded_agent.scheduler.rollout.queue import Queue


def why_room_goes_unused(placer: Placer, usages: Sequence[Usage]) -> str:
    """For a failure's reason: what keeps Nomad from room that these nodes seem to have."""
    if placer.forgot_devices:
        return "Nomad overlooks the devices that it has just freed for another of its requests"
    if placer.demand.devices and any(_has_devices_of_mixed_models(placer, u) for u in usages):
        return "Nomad fills one device request from one model"
    if placer.demand.cores and any(_could_evict_for_cores(placer, u) for u in usages):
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
    if not world.rules.quirks or cores.bit_count() >= placer.demand.cores:
        return False
    for each in usage.allocations:
        job = world.job_of(each) if each.cores and each.job != placer.job.key else None
        if job and may_evict(placer.job, job.priority, world.rules):
            cores |= each.cores
    return cores.bit_count() >= placer.demand.cores


def lent_mhz(queue: Queue) -> Iterator[Notice]:
    usages = queue.world.usage
    for node_id in dict.fromkeys([each.allocation.node_id for each in queue.placements]):
        usage = usages[node_id]
        topology = usage.node.topology
        lent = usage.capacity_mhz - usage.free_mhz - topology.usable_mhz
        if lent > 0 and not topology.total_override_mhz and queue.world.rules.quirks:
            text = (
                f"{usage.node.name} is booked {lent:,} MHz beyond its usable cores, as Nomad"
                " lends out the MHz of reserved ones."
            )
            yield Notice("lent-mhz", text)
            return


def repeated_devices(queue: Queue) -> Iterator[Notice]:
    if not (queue.placers and queue.placer.demand.devices[1:]):
        return
    evictions = [each.choice.eviction for each in queue.placements]
    if any(each and each.may_repeat_a_device for each in evictions):
        text = (
            "when it evicts for a second device request, Nomad may hand out the first one's"
            " instance again. Its leader rejects that, and it gives up after a few tries."
        )
        yield Notice("repeated-device", text, decides=True)


def forgotten_task_ports(queue: Queue) -> Iterator[Notice]:
    static = [port for each in ports.task_networks(queue.group) for port in each.static_ports]
    if static and queue.placements and queue.placer.demand.remembered_labels:
        text = (
            f"as the group has ports too, Nomad forgets that its task holds port {static[0].value},"
            " and may give it to another allocation. Move the task's ports to the group."
        )
        yield Notice("task-network", text)
