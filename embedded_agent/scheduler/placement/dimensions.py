"""The one table of what can run out on a node.

A new resource is a row here, and a measure of what a group needs of it in `fit.ResourceRequest`.
A few paths that run for every node spell the dimensions out, for speed. `test_dimensions.py` tries
each row against those.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Literal, NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.text import plural, size
from embedded_agent.model.usage import Usage

Dimension = Literal[
    "ports", "bandwidth", "devices", "cores", "allocations", "cpu", "memory", "disk"
]


class Resource(NamedTuple):
    """How one dimension is counted, and how it is put into words."""

    name: Dimension
    lack: str  # to follow "with": "too little memory"
    enough: str  # to follow "has": "enough memory"
    held: Callable[[Allocation], int]
    free: Callable[[Usage], int]
    capacity: Callable[[Usage], int]  # what the scheduler may book on the node
    reserved: Callable[[Usage], int] = lambda usage: 0  # what the node has besides
    in_units: Callable[[int], str] | None = None  # None for things that are counted one by one
    field: str = ""  # its name in JSON, where that has a unit
    is_comparable: bool = False  # see `COMPARABLE`

    @property
    def is_amount(self) -> bool:
        """Whether any part of it is as good as another, unlike a port, a device or a core."""
        return self.in_units is not None

    def amount(self, value: int) -> str:
        """The figure alone: "2 GiB", or "4"."""
        value = max(0, value)
        return self.in_units(value) if self.in_units else f"{value:,}"

    def quantity(self, value: int) -> str:
        """The amount with its name: "2 GiB of memory", or "4 cores"."""
        if self.is_amount:
            return f"{self.amount(value)} of {self.name}"
        return plural(value, self.name.removesuffix("s"))

    def need(self, value: int) -> str:
        """The words to follow "needs": "2 GiB of memory", or "4 free cores"."""
        if self.is_amount:
            return self.quantity(value)
        return plural(value, f"free {self.name.removesuffix('s')}")


def _unusable_cores(usage: Usage) -> int:
    topology = usage.node.topology
    return len(topology.cores) - topology.usable.bit_count()


def _healthy_devices(usage: Usage) -> set[str]:
    return {each.id for device in usage.node.devices for each in device.instances if each.healthy}


def _free_devices(usage: Usage) -> int:
    return len(_healthy_devices(usage).difference(*(each.devices for each in usage.allocations)))


_ROWS = (  # in the order in which Nomad checks them
    Resource(
        "ports",  # the figures are of dynamic ones
        "a port taken",
        "free ports",
        held=lambda each: len(each.ports),
        free=attrgetter("spare_ports"),
        capacity=lambda usage: usage.node.dynamic_ports[1] - usage.node.dynamic_ports[0] + 1,
    ),
    Resource(
        "bandwidth",
        "too little bandwidth",
        "enough bandwidth",
        held=attrgetter("mbits"),
        free=attrgetter("free_mbits"),
        capacity=attrgetter("node.mbits"),
        in_units="{:,} Mbit/s".format,
        field="mbits",
    ),
    Resource(
        "devices",
        "too few free devices",
        "enough free devices",
        held=lambda each: len(each.devices),
        free=_free_devices,
        capacity=lambda usage: len(_healthy_devices(usage)),
    ),
    Resource(
        "cores",
        "too few free cores",
        "enough free cores",
        held=lambda each: each.cores.bit_count(),
        free=lambda usage: usage.free_cores.bit_count(),
        capacity=lambda usage: usage.node.topology.usable.bit_count(),
        reserved=_unusable_cores,
    ),
    Resource(
        "allocations",  # only where the node sets a limit
        "no room for another allocation",
        "room for an allocation",
        held=lambda each: 1,
        free=lambda usage: usage.node.max_allocs - len(usage.allocations),
        capacity=attrgetter("node.max_allocs"),
    ),
    Resource(
        "cpu",
        "too little cpu",
        "enough cpu",
        held=attrgetter("cpu_mhz"),
        free=attrgetter("free_mhz"),
        capacity=attrgetter("capacity_mhz"),
        reserved=lambda usage: usage.node.topology.total_mhz - usage.capacity_mhz,
        in_units="{:,} MHz".format,
        field="cpu_mhz",
        is_comparable=True,
    ),
    Resource(
        "memory",
        "too little memory",
        "enough memory",
        held=attrgetter("memory_mb"),
        free=attrgetter("free_memory_mb"),
        capacity=attrgetter("capacity_memory_mb"),
        reserved=attrgetter("node.reserved_memory_mb"),
        in_units=size,
        field="memory_mb",
        is_comparable=True,
    ),
    Resource(
        "disk",
        "too little disk",
        "enough disk",
        held=attrgetter("disk_mb"),
        free=attrgetter("free_disk_mb"),
        capacity=lambda usage: usage.node.disk_mb - usage.node.reserved_disk_mb,
        reserved=attrgetter("node.reserved_disk_mb"),
        in_units=size,
        field="disk_mb",
        is_comparable=True,
    ),
)
RESOURCES: dict[Dimension, Resource] = {each.name: each for each in _ROWS}
AMOUNTS = tuple(each for each in _ROWS if each.is_amount)
# Nomad's "comparable resources": it weighs victims by these, and any victim's share will do.
COMPARABLE = tuple(each for each in _ROWS if each.is_comparable)
