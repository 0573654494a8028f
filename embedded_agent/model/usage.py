"""What is left on one node."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from msgspec import Struct, structs

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.node import Node
from embedded_agent.model.rules import Rules
from embedded_agent.model.text import plural


class Usage(Struct, frozen=True, gc=False):
    """A node, the allocations that hold its resources, and the room that they leave."""

    node: Node
    allocations: tuple[Allocation, ...]
    capacity_mhz: int
    capacity_memory_mb: int
    free_mhz: int
    free_memory_mb: int
    free_disk_mb: int
    free_cores: CoreSet
    spare_ports: int  # dynamic ones that are free on every address, at the least
    top_port: int  # none above it is held

    @classmethod
    def of(cls, node: Node, allocations: Iterable[Allocation], rules: Rules) -> "Usage":
        holders = tuple([each for each in allocations if each.holds_resources])
        mhz = capacity_mhz = rules.capacity_mhz(node.topology)
        memory = capacity_memory = node.memory_mb - node.reserved_memory_mb
        disk, cores = node.disk_mb - node.reserved_disk_mb, node.topology.usable
        numbers = [held.number for each in holders for held in each.ports]
        spare = node.dynamic_ports[1] - node.dynamic_ports[0] + 1 - len(numbers)
        for address in node.addresses:
            spare -= len(node.reserved_on(address))
        for each in holders:
            mhz -= each.cpu_mhz
            memory -= each.memory_mb
            disk -= each.disk_mb
            cores &= ~each.cores
        free = mhz, memory, disk, cores, spare
        return cls(node, holders, capacity_mhz, capacity_memory, *free, max(numbers, default=0))

    def plus(self, added: Allocation) -> "Usage":
        top_port = self.top_port
        for held in added.ports:
            top_port = max(top_port, held.number)
        return Usage(
            self.node,
            (*self.allocations, added),
            self.capacity_mhz,
            self.capacity_memory_mb,
            self.free_mhz - added.cpu_mhz,
            self.free_memory_mb - added.memory_mb,
            self.free_disk_mb - added.disk_mb,
            self.free_cores & ~added.cores,
            self.spare_ports - len(added.ports),
            top_port,
        )

    def minus(self, gone: Allocation) -> "Usage":
        rest = tuple([each for each in self.allocations if each is not gone])
        if len(rest) == len(self.allocations):  # it may be here as an earlier copy of itself
            rest = tuple([each for each in rest if each.id != gone.id])
        if len(rest) == len(self.allocations):
            return self
        return Usage(
            self.node,
            rest,
            self.capacity_mhz,
            self.capacity_memory_mb,
            self.free_mhz + gone.cpu_mhz,
            self.free_memory_mb + gone.memory_mb,
            self.free_disk_mb + gone.disk_mb,
            self.free_cores | gone.cores & self.node.topology.usable,
            self.spare_ports + len(gone.ports),
            self.top_port,
        )

    @property
    def free_mbits(self) -> int:
        """Added up on demand, as few jobs ask for bandwidth."""
        return self.node.mbits - sum([each.mbits for each in self.allocations])

    @property
    def grantable_cores(self) -> int:
        """How many free cores could be given out. Each is charged its MHz, lowest ID first."""
        topology, count = self.node.topology, self.free_cores.bit_count()
        if topology.mhz_of(self.free_cores) <= self.free_mhz:
            return count
        speeds = (topology.by_id[each].mhz for each in cpuset.ids(self.free_cores))
        return bisect_right(list(accumulate(speeds)), self.free_mhz)

    @property
    def on_offer(self) -> "Usage":
        """The room to tell an operator of. A node that is out of reach has none."""
        if self.node.status not in ("down", "disconnected"):
            return self
        return structs.replace(self, free_mhz=0, free_memory_mb=0, free_disk_mb=0, free_cores=0)

    @property
    def free_cores_in_words(self) -> str:
        offered = self.on_offer
        free, grantable = offered.free_cores.bit_count(), offered.grantable_cores
        words = plural(free, "free core")
        return words if grantable == free else f"{words}, MHz for {grantable or 'none'}"

    @property
    def fullness(self) -> float:
        """The booked share of whichever of MHz and memory is scarcer."""
        free_mhz = self.free_mhz / max(1, self.capacity_mhz)
        return 1 - min(free_mhz, self.free_memory_mb / max(1, self.capacity_memory_mb))
