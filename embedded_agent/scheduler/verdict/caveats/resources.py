"""Warnings about the cpu, cores, devices, memory and networks that a group asks for."""

from collections.abc import Iterator

from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.scheduler.placement import devices, ports
from embedded_agent.scheduler.rollout.queue import Queue


def numa(queue: Queue) -> Iterator[Notice]:
    asked = [task.resources.numa for task in queue.group.tasks]
    edition = queue.world.rules.edition
    if edition == "enterprise" and any(each.affinity != "none" for each in asked):
        required = any(each.affinity == "require" for each in asked)
        text = "how Nomad Enterprise picks cores is not public."
        yield Notice("enterprise-cores", text, decides=required)
    if any(each.devices for each in asked):
        text = "keeping devices on the NUMA node of the cores is not modelled."
        yield Notice("numa-devices", text, decides=True)


def device_models(queue: Queue) -> Iterator[Notice]:
    requests = [each for task in queue.group.tasks for each in task.resources.devices]
    if len(requests) < 2:
        return
    for node_id in queue.placer.candidates.ordered:
        own = queue.world.node(node_id).devices
        if any(sum(devices.matches(device, each) for device in own) > 1 for each in requests):
            text = "Nomad picks among device models at random, task by task."
            yield Notice("device-models", text, decides=True)
            return


def ignored_memory_max(queue: Queue) -> Iterator[Notice]:
    asked = [task.resources for task in queue.group.tasks]
    oversubscribed = queue.world.rules.oversubscription_in(queue.job.pool)
    if any(each.memory_max_mb for each in asked) and not oversubscribed:
        text = "memory_max is ignored, as memory oversubscription is off."
        yield Notice("memory-max-ignored", text)


def lent_mhz(queue: Queue) -> Iterator[Notice]:
    world = queue.world
    if not (queue.placements and world.rules.quirks):
        return

    def lendable(node: Node) -> int:
        if node.topology.total_override_mhz:
            return 0
        return world.rules.capacity_mhz(node.topology) - node.topology.usable_mhz

    state, usages = world.state, world.usage
    most = state.from_nodes("lendable", lambda: max(map(lendable, state.nodes.values()), default=0))
    most = max([most, *map(lendable, world.stage.nodes.values())])
    for placement in queue.placements:
        usage = usages[placement.allocation.node_id]
        if usage.free_mhz < most and (lent := lendable(usage.node) - max(0, usage.free_mhz)) > 0:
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
