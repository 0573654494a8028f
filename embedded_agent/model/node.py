"""A client node, as the scheduler sees it."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct

from embedded_agent.model import cpuset
from embedded_agent.model.topology import Topology

NodeStatus = Literal["initializing", "ready", "disconnected", "down"]


class DeviceAttribute(Struct, frozen=True, gc=False, omit_defaults=True):
    value: int | float | bool | str
    unit: str = ""


class DeviceInstance(Struct, frozen=True, gc=False, omit_defaults=True):
    id: str
    healthy: bool = True
    health_description: str = ""
    pci_bus_id: str = ""
    numa_node: int | None = None


class NodeDevice(Struct, frozen=True, omit_defaults=True):
    """The instances of one vendor, type and model."""

    vendor: str
    type: str
    model: str
    instances: tuple[DeviceInstance, ...] = ()
    attributes: dict[str, DeviceAttribute] = {}


class Address(Struct, frozen=True, gc=False, omit_defaults=True):
    """One address of a host network. Ports are unique for each `ip`."""

    ip: str
    host_network: str = "default"
    device: str = ""
    cidr: str = ""
    mbits: int = 0
    reserved_ports: str = ""  # as `22,8000-8100`


class HostVolume(Struct, frozen=True, gc=False, omit_defaults=True):
    path: str = ""
    read_only: bool = False
    id: str = ""  # only a dynamic host volume has one


class CsiNodeInfo(Struct, frozen=True, omit_defaults=True):
    """What a CSI plugin says of the node that it runs on."""

    max_volumes: int
    topology: dict[str, str] = {}


class Drain(Struct, frozen=True, gc=False):
    deadline_s: float = 3600  # as in Nomad's API, 0 is no deadline and below 0 is now
    ignore_system: bool = False


class Node(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    topology: Topology
    memory_mb: int
    disk_mb: int
    datacenter: str = "dc1"
    pool: str = "default"
    node_class: str = ""
    status: NodeStatus = "ready"
    eligible: bool = True
    drain: Drain | None = None
    attributes: dict[str, str] = {}
    meta: dict[str, str] = {}
    links: dict[str, str] = {}
    drivers: dict[str, bool] = {}  # whether each is both detected and healthy
    reserved_memory_mb: int = 0
    reserved_disk_mb: int = 0
    reserved_ports: str = ""  # on every address
    dynamic_ports: tuple[int, int] = (20000, 32000)
    network_modes: tuple[str, ...] = ("host",)
    addresses: tuple[Address, ...] = ()
    devices: tuple[NodeDevice, ...] = ()
    host_volumes: dict[str, HostVolume] = {}
    csi_plugins: tuple[str, ...] = ()  # the healthy node plugins
    max_allocs: int = 0
    modify_index: int = 0
    # It starts nothing, so it takes every driver and network mode and passes the constraints
    # that the server adds by itself.
    simulated: bool = False
    csi_info: dict[str, CsiNodeInfo] = {}  # of the healthy node plugins
    scanned: str = ""  # a hardware record, if this is the host that nomadtui runs on

    @property
    def accepts_work(self) -> bool:
        return self.status == "ready" and self.eligible and self.drain is None

    @property
    def mbits(self) -> int:
        """The bandwidth that tasks' own network blocks share: that of the default interface."""
        return max((a.mbits for a in self.addresses if a.host_network == "default"), default=0)

    @property
    def address(self) -> str:
        """The IP address at which an operator would reach it, if it has told one."""
        own = (each.ip for each in self.addresses if each.host_network == "default")
        return self.attributes.get("unique.network.ip-address") or next(own, "")

    def reserved_on(self, address: Address) -> frozenset[int]:
        return _port_numbers(self.reserved_ports, address.reserved_ports)


@lru_cache(maxsize=256)
def _port_numbers(*lists: str) -> frozenset[int]:
    return frozenset(cpuset.ids(cpuset.parse(",".join(lists))))
