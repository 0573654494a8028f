"""A node as Nomad describes it, and as its scheduler sees it."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec import Raw, field

from console.clusters.nomad.wire import Record
from embedded_agent.model.node import (
    Address,
    CsiNodeInfo,
    DeviceAttribute,
    DeviceInstance,
    Drain,
    HostVolume,
    Node,
    NodeDevice,
    NodeStatus,
)
from embedded_agent.model.release import Release, parse_version
from embedded_agent.model.topology import Core, CoreState, Topology

NO_LAYOUT = "Nomad found no NUMA layout or no CPU speeds on this node, so it treats it as flat"
NO_TOPOLOGY = "Nomad before 1.7 reports no topology"


class _Core(Record, frozen=True):
    id: int = 0
    node_id: int = 0
    socket_id: int = 0
    grade: bool = False
    disable: bool = False
    base_speed: int = 0
    max_speed: int = 0
    guess_speed: int = 0

    @property
    def mhz(self) -> int:
        return self.base_speed or self.max_speed or self.guess_speed


class _Topology(Record, frozen=True):
    cores: list[_Core] | None = None
    nodes: list[int] | None = None
    distances: list[list[int] | None] | None = None
    override_total_compute: int = 0


class _Processors(Record, frozen=True):
    topology: _Topology | None = None


class _Cpu(Record, frozen=True):
    """Both what a node has, before 1.7, and what it reserves."""

    cpu_shares: int = 0
    total_cpu_cores: int = 0
    reservable_cpu_cores: tuple[int, ...] | None = None
    reserved_cpu_cores: tuple[int, ...] | None = None


class _Size(Record, frozen=True):
    memory_mb: int = 0
    disk_mb: int = 0


class _Attribute(Record, frozen=True):
    whole: int | None = field(default=None, name="Int")
    fraction: float | None = field(default=None, name="Float")
    truth: bool | None = field(default=None, name="Bool")
    string: str | None = None
    unit: str = ""

    def model(self) -> DeviceAttribute:
        values = self.whole, self.fraction, self.truth, self.string
        return DeviceAttribute(next((each for each in values if each is not None), ""), self.unit)


class _Locality(Record, frozen=True):
    pci_bus_id: str = ""


class _Instance(Record, frozen=True):
    id: str = ""
    healthy: bool = False
    health_description: str = ""
    locality: _Locality | None = None

    def model(self) -> DeviceInstance:
        bus = self.locality.pci_bus_id if self.locality else ""
        return DeviceInstance(self.id, self.healthy, self.health_description, bus)


class _Device(Record, frozen=True):
    vendor: str = ""
    type: str = ""
    name: str = ""
    instances: list[_Instance] | None = None
    attributes: dict[str, _Attribute | None] | None = None

    def model(self) -> NodeDevice:
        instances = tuple(each.model() for each in self.instances or ())
        attributes = {name: each.model() for name, each in (self.attributes or {}).items() if each}
        return NodeDevice(self.vendor, self.type, self.name, instances, attributes)


class _Network(Record, frozen=True):
    mode: str = ""
    ip: str = ""
    cidr: str = ""
    mbits: int = field(default=0, name="MBits")  # `network_speed` overrides only this one


class _Address(Record, frozen=True):
    address: str = ""
    alias: str = ""
    reserved_ports: str = ""


class _Interface(Record, frozen=True):
    device: str = ""
    speed: int = 0
    addresses: list[_Address] | None = None


class _Resources(Record, frozen=True):
    processors: Raw = Raw(b"{}")  # left undecoded, since most nodes repeat another's
    cpu: _Cpu = _Cpu()
    memory: _Size = _Size()
    disk: _Size = _Size()
    devices: tuple[_Device, ...] | None = None
    networks: tuple[_Network, ...] | None = None
    node_networks: tuple[_Interface, ...] | None = None
    min_dynamic_port: int = 0
    max_dynamic_port: int = 0

    def addresses(self) -> Iterator[Address]:
        networks = {each.ip: each for each in self.networks or ()}
        for card in self.node_networks or ():
            for each in card.addresses or ():
                ip, reserved = each.address, each.reserved_ports
                network = networks.get(ip) or _Network(mbits=card.speed)
                yield Address(ip, each.alias, card.device, network.cidr, network.mbits, reserved)


class _ReservedPorts(Record, frozen=True):
    reserved_host_ports: str = ""


class _Reserved(Record, frozen=True):
    cpu: _Cpu = _Cpu()
    memory: _Size = _Size()
    disk: _Size = _Size()
    networks: _ReservedPorts = _ReservedPorts()


class _Driver(Record, frozen=True):
    detected: bool = False
    healthy: bool = False


class _Segments(Record, frozen=True):
    segments: dict[str, str] | None = None


class _CsiNodeInfo(Record, frozen=True):
    max_volumes: int = 0
    accessible_topology: _Segments | None = None


class _CsiPlugin(Record, frozen=True):
    healthy: bool = False
    node_info: _CsiNodeInfo | None = None

    def model(self) -> CsiNodeInfo:
        info = self.node_info or _CsiNodeInfo()
        topology = info.accessible_topology or _Segments()
        return CsiNodeInfo(info.max_volumes, topology.segments or {})


class _Volume(Record, frozen=True):
    path: str = ""
    read_only: bool = False
    id: str = ""


class _Drain(Record, frozen=True):
    deadline: int = 0
    ignore_system_jobs: bool = False


class NodeRecord(Record, frozen=True):
    id: str
    name: str
    status: NodeStatus
    modify_index: int
    datacenter: str = ""
    node_pool: str = ""
    node_class: str = ""
    scheduling_eligibility: str = "eligible"
    drain_strategy: _Drain | None = None
    attributes: dict[str, str] | None = None
    meta: dict[str, str] | None = None
    links: dict[str, str] | None = None
    drivers: dict[str, _Driver | None] | None = None
    node_resources: _Resources | None = None
    reserved_resources: _Reserved | None = None
    host_volumes: dict[str, _Volume] | None = None
    csi_node_plugins: dict[str, _CsiPlugin] | None = None
    node_max_allocs: int = 0

    def model(self) -> Node:
        has, reserved = self.node_resources or _Resources(), self.reserved_resources or _Reserved()
        attributes, drain = self.attributes or {}, self.drain_strategy
        is_old = _predates_topologies(attributes.get("nomad.version", ""))
        plugins, volumes = self.csi_node_plugins or {}, self.host_volumes or {}
        csi_info = {name: each.model() for name, each in plugins.items() if each.healthy}
        return Node(
            id=self.id,
            name=self.name,
            topology=_topology(bytes(has.processors), has.cpu, reserved.cpu, is_old),
            memory_mb=has.memory.memory_mb,
            disk_mb=has.disk.disk_mb,
            datacenter=self.datacenter,
            pool=self.node_pool or "default",
            node_class=self.node_class,
            status=self.status,
            eligible=self.scheduling_eligibility == "eligible",
            drain=Drain(drain.deadline / 1e9, drain.ignore_system_jobs) if drain else None,
            attributes=attributes,
            meta=self.meta or {},
            links=self.links or {},
            drivers=self._drivers(),
            reserved_memory_mb=reserved.memory.memory_mb,
            reserved_disk_mb=reserved.disk.disk_mb,
            reserved_ports=reserved.networks.reserved_host_ports,
            dynamic_ports=(has.min_dynamic_port or 20000, has.max_dynamic_port or 32000),
            network_modes=tuple(dict.fromkeys(each.mode or "host" for each in has.networks or ())),
            addresses=tuple(has.addresses()),
            devices=tuple(each.model() for each in has.devices or ()),
            host_volumes={
                name: HostVolume(v.path, v.read_only, v.id) for name, v in volumes.items()
            },
            csi_plugins=tuple(sorted(csi_info)),
            max_allocs=self.node_max_allocs,
            modify_index=self.modify_index,
            csi_info=csi_info,
        )

    def _drivers(self) -> dict[str, bool]:
        """A driver with no entry of its own is judged by its attribute."""
        found = {
            name.removeprefix("driver."): value.lower() in ("1", "t", "true")
            for name, value in (self.attributes or {}).items()
            if name.startswith("driver.") and name.count(".") == 1
        }
        for name, driver in (self.drivers or {}).items():
            found[name] = bool(driver and driver.detected and driver.healthy)
        return found


@lru_cache(maxsize=64)
def _predates_topologies(client_version: str) -> bool:
    version = parse_version(client_version)
    return version is not None and not Release(version).has_numa_topology


@lru_cache(maxsize=512)
def _topology(processors: bytes, legacy: _Cpu, reserved: _Cpu, is_old: bool) -> Topology:
    sent = msgspec.json.decode(processors, type=_Processors).topology
    if not (sent and sent.cores):
        return _flat(legacy, reserved)
    # Each offline CPU leaves a blank record, which bears the ID 0.
    records = {core.id: core for core in reversed(sent.cores)}
    fastest = max(core.mhz for core in sent.cores)
    cores = tuple(_core(records[core_id], reserved, fastest) for core_id in sorted(records))
    numa_ids = sent.nodes or sorted({core.numa_node for core in cores})
    distances = {
        numa_id: dict(zip(numa_ids, row, strict=True))
        for numa_id, row in zip(numa_ids, sent.distances or (), strict=False)
        if row and len(row) == len(numa_ids)
    }
    pseudo = "" if sent.distances else NO_LAYOUT
    return Topology(
        cores,
        distances,
        total_override_mhz=sent.override_total_compute,
        withheld_mhz=reserved.cpu_shares,
        pseudo=NO_TOPOLOGY if is_old else pseudo,
    )


def _core(sent: _Core, reserved: _Cpu, fastest_mhz: int) -> Core:
    # Nomad grades every core without a sibling thread as an efficiency core, whatever its speed.
    is_frugal = not sent.grade and sent.mhz < 0.85 * fastest_mhz
    return Core(
        sent.id,
        sent.socket_id,
        sent.node_id,
        mhz=sent.mhz,
        mhz_source="nomad",
        grade="efficiency" if is_frugal else "performance",
        state=_disabled(sent.id, reserved) if sent.disable else "usable",
    )


def _flat(cpu: _Cpu, reserved: _Cpu) -> Topology:
    """A core is charged an even share of the whole, however many may be reserved."""
    usable = set(cpu.reservable_cpu_cores or ()) - set(reserved.reserved_cpu_cores or ())
    mhz = cpu.cpu_shares // max(1, cpu.total_cpu_cores)
    cores = tuple(
        Core(
            core_id,
            mhz=mhz,
            mhz_source="average",
            state="usable" if core_id in usable else _disabled(core_id, reserved),
        )
        for core_id in sorted(usable.union(range(cpu.total_cpu_cores)))
    )
    return Topology(
        cores,
        {0: {0: 10}},
        total_override_mhz=cpu.cpu_shares,
        withheld_mhz=reserved.cpu_shares,
        pseudo=NO_TOPOLOGY,
    )


def _disabled(core_id: int, reserved: _Cpu) -> CoreState:
    return "reserved" if core_id in (reserved.reserved_cpu_cores or ()) else "not-reservable"
