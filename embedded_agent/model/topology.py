"""A machine's cores. As in Nomad, a core is a logical CPU with the kernel's ID."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, Literal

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
    def memo(self) -> dict[Hashable, Any]:
        """What others have worked out from it."""
        return {}

    @cached_property
    def present(self) -> CoreSet:
        return cpuset.of(self.by_id)

    @cached_property
    def online(self) -> CoreSet:
        return cpuset.of(core.id for core in self.cores if core.state != "offline")

    @cached_property
    def efficiency(self) -> CoreSet:
        """The slower kind of a hybrid's cores. A machine with one kind has none."""
        slow = cpuset.of(core.id for core in self.cores if core.grade == "efficiency")
        return slow if self.online & ~slow else 0

    @cached_property
    def knows_siblings(self) -> bool:
        return any(core.siblings for core in self.cores)

    @cached_property
    def has_threads(self) -> bool:
        """Whether some physical core is known to have several."""
        return any(len(core.siblings) > 1 for core in self.cores)

    @cached_property
    def usable(self) -> CoreSet:
        return cpuset.of(core.id for core in self.cores if core.state == "usable")

    @cached_property
    def numa_cores(self) -> dict[int, CoreSet]:
        """The cores of each NUMA node that has any, in order of node."""
        return dict(sorted(cpuset.grouped((c.numa_node, c.id) for c in self.cores).items()))

    @cached_property
    def cores_by_speed(self) -> tuple[tuple[int, CoreSet], ...]:
        speeds = ((core.mhz, core.id) for core in self.cores if core.state != "offline")
        return tuple(cpuset.grouped(speeds).items())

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

    def with_siblings(self, cores: CoreSet) -> CoreSet:
        """All the threads of the physical cores that these are on."""
        if self.has_threads:
            for core_id in cpuset.ids(cores & self.present):
                cores |= cpuset.of(self.by_id[core_id].siblings)
        return cores

    def is_placed(self, core: Core) -> bool:
        """Whether its NUMA node and socket are known. The kernel forgets an offline core's."""
        return not self.pseudo and (core.state != "offline" or bool(core.siblings))

    def nearest_core(self, core_id: int) -> int:
        return min(self.by_id, key=lambda each: abs(each - core_id))
