"""A machine's cores. As in Nomad, a core is a logical CPU with the kernel's ID."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet

CoreState = Literal["usable", "reserved", "not-reservable", "outside-cpuset", "offline"]
Grade = Literal["performance", "efficiency"]


class Core(Struct, frozen=True, gc=False, omit_defaults=True):
    id: int
    socket: int = 0
    numa_node: int = 0
    siblings: tuple[int, ...] = ()  # the threads of its physical core, itself too; () if unknown
    mhz: int = 0
    mhz_source: str = "unknown"
    grade: Grade = "performance"
    state: CoreState = "usable"
    l3: int | None = None  # cores with the same number share a level 3 cache
    isolated: bool = False


class NearbyDevice(Struct, frozen=True, omit_defaults=True):
    """A GPU or network card, for showing where it is attached."""

    kind: Literal["gpu", "network"]
    name: str
    pci_bus_id: str
    numa_node: int | None = None


class Topology(Struct, frozen=True, dict=True, omit_defaults=True):
    """Like machines share one instance, so that what is derived here is derived once."""

    cores: tuple[Core, ...] = ()
    distances: dict[int, dict[int, int]] = {}
    numa_memory_mb: dict[int, int] = {}
    nearby: tuple[NearbyDevice, ...] = ()
    total_override_mhz: int = 0  # cpu_total_compute
    withheld_mhz: int = 0  # reserved.cpu
    pseudo: str = ""  # why the layout is a flat stand-in, if it is

    @classmethod
    def flat(cls, core_ids: list[int], total_mhz: int, why: str) -> "Topology":
        """The stand-in for a node that reports only its MHz and which cores it has."""
        mhz = total_mhz // max(1, len(core_ids))
        cores = tuple(Core(core_id, mhz=mhz, mhz_source="average") for core_id in core_ids)
        return cls(cores, {0: {0: 10}}, total_override_mhz=total_mhz, pseudo=why)

    @cached_property
    def by_id(self) -> dict[int, Core]:
        return {core.id: core for core in self.cores}

    @cached_property
    def usable(self) -> CoreSet:
        return cpuset.of(core.id for core in self.cores if core.state == "usable")

    @cached_property
    def numa_cores(self) -> dict[int, CoreSet]:
        """The cores of each NUMA node that has any, in order of node."""
        found: dict[int, CoreSet] = {}
        for core in self.cores:
            found[core.numa_node] = found.get(core.numa_node, 0) | 1 << core.id
        return dict(sorted(found.items()))

    @cached_property
    def cores_by_speed(self) -> tuple[tuple[int, CoreSet], ...]:
        found: dict[int, CoreSet] = {}
        for core in self.cores:
            if core.state != "offline":
                found[core.mhz] = found.get(core.mhz, 0) | 1 << core.id
        return tuple(found.items())

    @cached_property
    def total_mhz(self) -> int:
        return self.total_override_mhz or self.mhz_of(-1)

    @cached_property
    def usable_mhz(self) -> int:
        """As Nomad displays it. `Rules.capacity_mhz` is what the scheduler may book."""
        return self.total_override_mhz or max(0, self.mhz_of(self.usable) - self.withheld_mhz)

    def mhz_of(self, cores: CoreSet) -> int:
        total = 0
        for mhz, alike in self.cores_by_speed:
            total += mhz * (cores & alike).bit_count()
        return total

    def numa_nodes_of(self, cores: CoreSet) -> tuple[int, ...]:
        return tuple(numa for numa, own in self.numa_cores.items() if own & cores)
