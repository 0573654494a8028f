"""Warnings about the cores, devices and memory that a group asks for."""

from collections.abc import Iterator

from embedded_agent.model.notice import Notice
from embedded_agent.model.text import plural
from embedded_agent.scheduler.placement import devices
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
    if queue.placers and queue.placer.demand.cores > 1:
        actions = [each.action for each in queue.placements]
        if split := [each for each in actions if each and len(each.numa_nodes) > 1]:
            why = ", as Nomad takes the lowest free core IDs" if edition == "community" else ""
            text = f"the cores of {plural(len(split), 'allocation')} straddle NUMA nodes{why}."
            yield Notice("numa-split", text)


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
