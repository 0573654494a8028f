"""Whether a node has room for one allocation of a group, and what it would hand over."""

import math
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from embedded_agent.model.allocation import HeldPort
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.job import TaskGroup
from embedded_agent.model.resources import Port, RequestedDevice
from embedded_agent.model.rules import Rules, TaskUse
from embedded_agent.model.topology import Topology
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import cores, devices, ports
from embedded_agent.scheduler.placement.dimensions import Dimension

Measure = Callable[[Usage], tuple[int, int]]  # how much is needed, and how much there is
# `fits` checks these itself. Any other dimension goes by its measure, and so is never missed.
_SPELT_OUT: set[Dimension] = {"memory", "disk", "allocations", "cpu", "cores"}


class Shortage(NamedTuple):
    dimension: Dimension
    needed: int
    available: int


class Grant(Struct, frozen=True, gc=False):
    cpu_mhz: int
    cores: CoreSet = 0
    ports: tuple[HeldPort, ...] = ()
    devices: tuple[str, ...] = ()
    mbits: int = 0
    task_cores: tuple[CoreSet, ...] = ()


class ResourceRequest:
    """What one allocation of a group needs. It has a measure for each dimension that it uses."""

    def __init__(self, group: TaskGroup, rules: Rules) -> None:
        self._tasks, self._rules = group.tasks, rules
        asked = [task.resources for task in group.tasks]
        self.cores = sum(each.cores for each in asked)
        self._pins_several_tasks = sum(each.cores > 0 for each in asked) > 1
        self.needs_one_numa_node = any(each.numa.affinity == "require" for each in asked)
        self.ports: tuple[Port, ...] = ports.requested(group)
        # With so many dynamic ports to spare, a node is sure to have the ones that it needs.
        self._enough_ports = math.inf if any(p.value for p in self.ports) else len(self.ports)
        self.mbits = mbits = sum(each.mbits for each in ports.task_networks(group))
        networked = rules.quirks and ports.task_networks(group)
        # If there are any, only the ports of these labels are seen to be held, and no bandwidth.
        self.remembered_labels = ports.labels_of_group(group) if networked else set[str]()
        self.devices: tuple[RequestedDevice, ...] = sum((each.devices for each in asked), ())
        self.memory_mb = memory = rules.peak(
            TaskUse(task.resources.memory_mb + task.resources.secrets_mb, task.lifecycle)
            for task in group.tasks
        )
        self.disk_mb = disk = group.disk.size_mb
        self.shared_mhz = mhz = rules.peak(
            TaskUse(task.resources.cpu_mhz, task.lifecycle) for task in group.tasks
        )
        self._last_ports: tuple[Usage, tuple[HeldPort, ...] | Port] | None = None
        self._pinned: dict[tuple[int, CoreSet], tuple[CoreSet, int]] = {}
        self._topologies: dict[int, Topology] = {}  # held, so that no other gets their identity

        self.measures: dict[Dimension, Measure] = {
            "memory": lambda usage: (memory, usage.free_memory_mb),
            "cpu": lambda usage: (mhz, usage.free_mhz),
            "disk": lambda usage: (disk, usage.free_disk_mb),
            "allocations": _allocation_limit,
        }
        if self.cores:
            self.measures["cpu"] = lambda usage: (self.pin(usage)[1], usage.free_mhz)
            self.measures["cores"] = lambda usage: (self.cores, self.pin(usage)[0].bit_count())
        if mbits:
            self.measures["bandwidth"] = lambda usage: (mbits, usage.free_mbits)
        if self.ports:
            self.measures["ports"] = self._measure_ports
        if self.devices:
            self.measures["devices"] = self._measure_devices
        self._particulars = [each for name, each in self.measures.items() if name not in _SPELT_OUT]
        self._at_most_ports = self.measures.keys() - _SPELT_OUT <= {"ports"}
        self._plain_grant = None if self._particulars or self.cores else Grant(mhz)

    def fits(self, usage: Usage) -> bool:
        """It runs for every node that is looked at, so the plain measures are spelt out."""
        if (
            self.memory_mb > usage.free_memory_mb
            or self.disk_mb > usage.free_disk_mb
            or (self.shared_mhz > usage.free_mhz and not self.cores)
            or 0 < usage.node.max_allocs <= len(usage.allocations)
        ):
            return False
        if self.cores:
            if usage.free_cores.bit_count() < self.cores:
                return False
            chosen, mhz = self.pin(usage)
            if mhz > usage.free_mhz or chosen.bit_count() < self.cores:
                return False
        if self._at_most_ports and usage.spare_ports >= self._enough_ports:
            return True
        for measure in self._particulars:
            needed, available = measure(usage)
            if needed > available:
                return False
        return True

    def shortages(self, usage: Usage) -> list[Shortage]:
        found = []
        for dimension, measure in self.measures.items():
            needed, available = measure(usage)
            if needed > available:
                found.append(Shortage(dimension, needed, available))
        return found

    def pin(self, usage: Usage) -> tuple[CoreSet, int]:
        """The cores that the tasks can have, and the MHz of the whole group with those."""
        topology = usage.node.topology
        key = id(topology), usage.free_cores
        if (found := self._pinned.get(key)) is None:
            self._topologies[id(topology)] = topology
            chosen, uses = 0, []
            for task, own in zip(self._tasks, self._cores_by_task(usage), strict=True):
                asked = task.resources
                chosen |= own
                mhz = topology.mhz_of(own) if asked.cores else asked.cpu_mhz
                uses.append(TaskUse(mhz, task.lifecycle, pinned=asked.cores > 0))
            found = self._pinned[key] = chosen, self._rules.peak(uses)
        return found

    def _cores_by_task(self, usage: Usage) -> list[CoreSet]:
        asked = [task.resources for task in self._tasks]
        return cores.choose_each(asked, usage.free_cores, usage.node.topology)

    def assign_ports(self, usage: Usage) -> tuple[HeldPort, ...] | Port:
        """The last answer is kept, as an eviction asks several times about one node."""
        last = self._last_ports
        if last is None or last[0] is not usage:
            last = self._last_ports = usage, ports.assign(self.ports, usage, self._rules)
        return last[1]

    def grant(self, usage: Usage) -> Grant:
        """For a node that has the cores, ports and devices."""
        if self._plain_grant:
            return self._plain_grant
        chosen, mhz = self.pin(usage) if self.cores else (0, self.shared_mhz)
        numbers = self.assign_ports(usage) if self.ports else ()
        assert not isinstance(numbers, Port)
        mbits = self.mbits
        if self.remembered_labels:
            numbers = tuple(each for each in numbers if each.label in self.remembered_labels)
            mbits = 0
        by_task = (
            tuple(filter(None, self._cores_by_task(usage))) if self._pins_several_tasks else ()
        )
        if not self.devices:
            return Grant(mhz, chosen, numbers, (), mbits, by_task)
        assigned = devices.assign(self.devices, usage)
        assert isinstance(assigned, devices.Assignment)
        return Grant(mhz, chosen, numbers, assigned.instance_ids, mbits, by_task)

    def _measure_ports(self, usage: Usage) -> tuple[int, int]:
        if usage.spare_ports >= self._enough_ports:
            return 1, 1
        return 1, int(isinstance(self.assign_ports(usage), tuple))

    def _measure_devices(self, usage: Usage) -> tuple[int, int]:
        unmet = devices.assign(self.devices, usage)
        if isinstance(unmet, devices.Assignment):
            return 0, 0
        # Where one task would have enough, it is the group's other tasks that took them.
        alike = sum(each.count for each in self.devices if each.name == unmet.name)
        available = devices.most_free(unmet, usage)
        return (unmet.count if unmet.count > available else max(alike, available + 1)), available


def _allocation_limit(usage: Usage) -> tuple[int, int]:
    limit = usage.node.max_allocs
    return (1, limit - len(usage.allocations)) if limit else (0, 0)
