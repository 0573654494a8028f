"""Made-up machines, written out as the files that a Linux kernel would show."""

import shutil
import subprocess
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from msgspec import structs

from embedded_agent.fingerprint.agent import fingerprint
from embedded_agent.fingerprint.config import ClientConfig
from embedded_agent.model import cpuset
from embedded_agent.model.hardware_record import META_KEY, HardwareRecord, encode

CPU = "sys/devices/system/cpu"
NODE = "sys/devices/system/node"


@dataclass(frozen=True)
class PhysicalCore:
    threads: tuple[int, ...]
    socket: int = 0
    numa_node: int = 0
    l3: int = 0
    base_mhz: int = 2500
    max_mhz: int = 3500
    capacity: int = 0


@dataclass
class Machine:
    cores: list[PhysicalCore]
    model: str = "Imaginary 9000"
    offline: tuple[int, ...] = ()
    memory_only_nodes: tuple[int, ...] = ()
    node_gib: int = 64
    masks_only: bool = False  # as an old kernel: no lists, and no `online` files but each CPU's
    cards: tuple[tuple[int, int, int], ...] = ()  # PCI class, vendor and NUMA node
    extra: dict[str, str | None] = field(default_factory=dict)  # None removes a file

    def but(self, **changes):
        return replace(self, **changes)

    def with_cores(self, **changes):
        return self.but(cores=[replace(core, **changes) for core in self.cores])

    def with_files(self, files):
        return self.but(extra=self.extra | files)

    def write(self, root: Path) -> Path:
        for path, text in (self.files() | self.extra).items():
            if text is None:
                (root / path).unlink(missing_ok=True)
            else:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(f"{text}\n")
        return root

    def fingerprint(self, root: Path, **settings):
        return fingerprint(ClientConfig(**settings), self.write(root))

    def files(self) -> dict[str, str]:
        online = self._online(lambda core: True)
        nodes = sorted({core.numa_node for core in self.cores} | set(self.memory_only_nodes))
        files = {
            "proc/sys/kernel/hostname": "imagined",
            "proc/meminfo": f"MemTotal: {len(nodes) * self.node_gib << 20} kB",
            "proc/cpuinfo": "\n".join(
                f"processor\t: {cpu}\nmodel name\t: {self.model}\n" for cpu in cpuset.ids(online)
            ),
        }
        if not self.masks_only:
            files[f"{CPU}/online"] = cpuset.show(online)
            files[f"{NODE}/online"] = cpuset.show(cpuset.of(nodes))
        for core in self.cores:
            for cpu in core.threads:
                own = self._cpu_files(core) if cpu not in self.offline else {"online": "0"}
                files |= {f"{CPU}/cpu{cpu}/{name}": text for name, text in own.items()}
        for node in nodes:
            own = {
                **self._set("cpulist", "cpumap", lambda core, n=node: core.numa_node == n),
                "meminfo": f"Node {node} MemTotal: {self.node_gib << 20} kB",
                "distance": " ".join(str(self.distance(node, other)) for other in nodes),
            }
            files |= {f"{NODE}/node{node}/{name}": text for name, text in own.items()}
        for slot, (kind, vendor, node) in enumerate(self.cards):
            card = f"sys/bus/pci/devices/0000:{slot + 16:02x}:00.0"
            files[f"{card}/class"] = f"{kind:#08x}"
            files[f"{card}/vendor"] = f"{vendor:#06x}"
            files[f"{card}/numa_node"] = str(node)
        return files

    def distance(self, node, other):
        socket_of = {core.numa_node: core.socket for core in self.cores}
        if node == other:
            return 10
        if not {node, other} <= socket_of.keys():
            return 80
        return 12 if socket_of[node] == socket_of[other] else 32

    def _online(self, belongs):
        threads = (cpu for core in self.cores if belongs(core) for cpu in core.threads)
        return cpuset.of(threads) & ~cpuset.of(self.offline)

    def _set(self, list_name, mask_name, belongs):
        cores = self._online(belongs)
        if not self.masks_only:
            return {list_name: cpuset.show(cores)}
        words = range(cores.bit_length() // 32, -1, -1)
        return {mask_name: ",".join(f"{cores >> 32 * word & 0xFFFFFFFF:08x}" for word in words)}

    def _cpu_files(self, core):
        siblings, cache = "topology/thread_siblings", "cache/index3/shared_cpu"
        numbers = {
            "cpufreq/base_frequency": core.base_mhz * 1000,
            "cpufreq/cpuinfo_max_freq": core.max_mhz * 1000,
            "cpu_capacity": core.capacity,
        }
        return {
            "online": "1",
            "topology/physical_package_id": str(core.socket),
            "cache/index3/level": "3",
            **self._set(f"{siblings}_list", siblings, lambda other: other is core),
            **self._set(f"{cache}_list", f"{cache}_map", lambda other: other.l3 == core.l3),
            **{name: str(number) for name, number in numbers.items() if number},
        }


def server(sockets=2, nodes=1, cores=8, threads=2, caches=1, **more) -> Machine:
    """`nodes` for each socket; `cores` and `caches` for each node. Second threads come last."""
    places = list(product(range(sockets), range(nodes), range(cores)))
    return Machine(
        [
            PhysicalCore(
                tuple(range(number, len(places) * threads, len(places))),
                socket,
                numa_node=socket * nodes + node,
                l3=number * caches // cores,
            )
            for number, (socket, node, _) in enumerate(places)
        ],
        **more,
    )


def hybrid_laptop() -> Machine:
    big = [PhysicalCore((2 * i, 2 * i + 1), base_mhz=2200, max_mhz=4800) for i in range(4)]
    small = [PhysicalCore((8 + i,), base_mhz=1600, max_mhz=3600) for i in range(8)]
    return Machine(big + small, "Imaginary Mobile 7", node_gib=32)


GPU, NIC = (0x030200, 0x10DE), (0x020000, 0x15B3)


def published(node, topology):
    """The node, once this topology has been published for it."""
    return structs.replace(node, meta=node.meta | {META_KEY: encode(HardwareRecord(topology))})


def may_mount():
    """Whether a real client can be shown a made-up machine, which takes root."""
    command = ["unshare", "--mount", "mount", "--bind", "/proc/cpuinfo", "/proc/cpuinfo"]
    return shutil.which("unshare") and not subprocess.run(command, capture_output=True).returncode
