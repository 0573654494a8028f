"""The demo's kinds of machine."""

from msgspec import Struct

from embedded_agent.model.node import Address, DeviceAttribute, DeviceInstance, Node, NodeDevice
from embedded_agent.model.topology import Core, CoreState, NearbyDevice, Topology

GIB = 1024


class Machine(Struct, frozen=True):
    node_class: str
    model: str
    memory_mb: int
    topology: Topology

    def node(self, node_id: str, number: int) -> Node:
        name, cores = f"node-{number}", self.topology.cores
        ip = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
        return Node(
            node_id,
            name,
            self.topology,
            self.memory_mb,
            disk_mb=900 * GIB,
            datacenter=f"dc{(number - 1) // 6 % 2 + 1}",
            node_class=self.node_class,
            attributes={
                "cpu.arch": "amd64",
                "cpu.modelname": self.model,
                "cpu.numcores": str(len(cores)),
                "cpu.totalcompute": str(self.topology.total_mhz),
                "kernel.name": "linux",
                "kernel.version": "6.8.0",
                "memory.totalbytes": str(self.memory_mb << 20),
                "nomad.version": "1.11.3",
                "numa.node.count": str(len(self.topology.distances)),
                "os.name": "ubuntu",
                "os.version": "24.04",
                "unique.hostname": name,
                "unique.network.ip-address": ip,
            },
            meta={"rack": f"r{(number - 1) // 3 % 40 + 1}"},
            drivers={"docker": True, "exec": True},
            reserved_memory_mb=2 * GIB,
            reserved_ports="22",
            addresses=(Address(ip, device="eth0", cidr=f"{ip}/32", mbits=10_000),),
            devices=self._gpus(name),
            simulated=True,
        )

    def _gpus(self, node_name: str) -> tuple[NodeDevice, ...]:
        instances = tuple(
            DeviceInstance(
                f"GPU-{node_name}-{i}", pci_bus_id=gpu.pci_bus_id, numa_node=gpu.numa_node
            )
            for i, gpu in enumerate(each for each in self.topology.nearby if each.kind == "gpu")
        )
        memory = {"memory": DeviceAttribute(40 * GIB, "MiB")}
        return (NodeDevice("nvidia", "gpu", "A100", instances, memory),) if instances else ()


def _server(
    node_class: str,
    model: str,
    *,
    sockets: int,
    numa_nodes: int,
    threads: int,
    mhz: int,
    memory_gib: int,
    gpus: int = 0,
    offline: tuple[int, ...] = (),
) -> Machine:
    """Two threads to a physical core, numbered as Linux does, with the first core reserved."""
    physical, per_socket = threads // 2, numa_nodes // sockets

    def core(core_id: int) -> Core:
        first = core_id % physical
        numa = first * numa_nodes // physical
        state: CoreState = "usable" if first else "reserved"
        if core_id in offline:
            state = "offline"
        siblings = (first, first + physical)
        return Core(
            core_id, numa // per_socket, numa, siblings, mhz, "cpufreq", state=state, l3=numa
        )

    def distance(a: int, b: int) -> int:
        if a == b:
            return 10
        return 12 if a // per_socket == b // per_socket else 21

    numas = range(numa_nodes)
    cards = [
        NearbyDevice("gpu", "A100", f"0000:{0x17 + 0x28 * i:02x}:00.0", i * numa_nodes // gpus)
        for i in range(gpus)
    ]
    topology = Topology(
        tuple(map(core, range(threads))),
        {a: {b: distance(a, b) for b in numas} for a in numas},
        dict.fromkeys(numas, memory_gib * GIB // numa_nodes),
        (NearbyDevice("network", "eth0", "0000:04:00.0", 0), *cards),
    )
    return Machine(node_class, model, memory_gib * GIB, topology)


def _hybrid() -> Machine:
    fast = [
        Core(i, 0, 0, (i & ~1, i | 1), 2600, "cpufreq", state="usable" if i > 1 else "reserved")
        for i in range(12)
    ]
    frugal = [Core(i, 0, 0, (i,), 1900, "cpufreq", "efficiency") for i in range(12, 20)]
    topology = Topology((*fast, *frugal), {0: {0: 10}}, {0: 32 * GIB})
    return Machine("edge", "Demo Hybrid 6P+8E", 32 * GIB, topology)


COMPUTE = _server(
    "compute", "Demo Server 8C", sockets=2, numa_nodes=2, threads=32, mhz=2600, memory_gib=128
)
GENERAL = _server(
    "general", "Demo Server 8C-F", sockets=1, numa_nodes=1, threads=16, mhz=3000, memory_gib=64
)
GPU = _server(
    "gpu", "Demo Server 12C", sockets=2, numa_nodes=2, threads=48, mhz=2400, memory_gib=192, gpus=4
)
LARGE = _server(
    "large",
    "Demo Server 16C",
    sockets=2,
    numa_nodes=4,
    threads=64,
    mhz=2800,
    memory_gib=256,
    offline=(31, 63),
)
EDGE = _hybrid()
