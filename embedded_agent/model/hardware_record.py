"""What a host's kernel says of its hardware, as one short text for its node's metadata.

The format is in docs/formats.md. Anyone who may write to a node can write one, so reading trusts
nothing, and its cost is bounded by the limits below.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.topology import Core, NearbyDevice, Topology

K = TypeVar("K", bound=Hashable)

META_KEY = "unique.nomadtui.hardware"  # any key outside `unique.` would split Nomad's node classes
FORMAT_VERSION = 1
LONGEST = 64 << 10  # characters
MOST_CORES, MOST_THREADS, MOST_NUMA_NODES = 8192, 16, 256

_Number = Annotated[int, Meta(ge=0, lt=1 << 40)]
_NumaNode = Annotated[int, Meta(ge=0, le=cpuset.HIGHEST_ID)]
_Name = Annotated[str, Meta(max_length=200)]
_Ids = str  # such as 0-3,8


class _Version(Struct):
    version: int


class _Record(_Version, omit_defaults=True):
    cores: _Ids
    numa: dict[_NumaNode, _Ids]
    sockets: dict[_Number, _Ids]
    speeds: list[tuple[_Number, _Name, _Ids]]
    # Keyed by how far each thread of a physical core is from the first; the first threads.
    threads: dict[_Ids, _Ids] = {}
    l3: dict[_Number, _Ids] = {}
    offline: _Ids = ""
    isolated: _Ids = ""
    efficiency: _Ids = ""
    distances: dict[_NumaNode, dict[_Number, _Ids]] = {}  # the NUMA nodes at each distance
    memory_mb: dict[_NumaNode, _Number] = {}
    devices: list[tuple[Literal["gpu", "network"], _Name, _Name, _NumaNode | None]] = []
    cpu: _Name = ""


class HardwareRecord(NamedTuple):
    topology: Topology  # its cores are usable or offline: what is reserved is for Nomad to say
    cpu_model: str = ""  # as Nomad named it then, to notice when the machine is another


def encode(record: HardwareRecord) -> str:
    topology, cores = record.topology, record.topology.cores

    def by(key: Callable[[Core], K | None]) -> dict[K, _Ids]:
        return _gathered((key(core), core.id) for core in cores)

    def having(test: Callable[[Core], bool]) -> _Ids:
        return cpuset.show(cpuset.of(core.id for core in cores if test(core)))

    written = _Record(
        FORMAT_VERSION,
        cores=having(lambda core: True),
        numa=by(lambda core: core.numa_node),
        sockets=by(lambda core: core.socket),
        speeds=[(*speed, ids) for speed, ids in by(lambda c: (c.mhz, c.mhz_source)).items()],
        threads=by(_thread_offsets),
        l3=by(lambda core: core.l3),
        offline=having(lambda core: core.state == "offline"),
        isolated=having(lambda core: core.isolated),
        efficiency=having(lambda core: core.grade == "efficiency"),
        distances={
            numa_node: _gathered((distance, other) for other, distance in row.items())
            for numa_node, row in topology.distances.items()
        },
        memory_mb=topology.numa_memory_mb,
        devices=[(d.kind, d.name, d.pci_bus_id, d.numa_node) for d in topology.nearby],
        cpu=record.cpu_model,
    )
    return msgspec.json.encode(written).decode()


def _thread_offsets(core: Core) -> _Ids | None:
    """None but for the first thread of a physical core."""
    if core.id != min(core.siblings, default=None):
        return None
    return cpuset.show(cpuset.of(core.siblings) >> core.id)


def _gathered(pairs: Iterable[tuple[K | None, int]]) -> dict[K, _Ids]:
    return {key: cpuset.show(ids) for key, ids in cpuset.grouped(pairs).items() if key is not None}


def decode(text: str) -> HardwareRecord:
    """Raises ValueError, saying what is wrong."""
    if len(text) > LONGEST:
        raise ValueError(f"it is over {LONGEST >> 10} KiB")
    try:
        version = msgspec.json.decode(text, type=_Version).version
        if version == FORMAT_VERSION:
            record = msgspec.json.decode(text, type=_Record)
            return HardwareRecord(_topology(record), record.cpu)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is malformed ({str(error)[:120]})") from None
    if version > FORMAT_VERSION:
        raise ValueError("it is from a newer nomadtui; upgrade to read it")
    raise ValueError("it is malformed (there is no such version)")


def _topology(record: _Record) -> Topology:
    nearby = tuple(NearbyDevice(*each) for each in record.devices)
    return Topology(_cores(record), _distances(record), record.memory_mb, nearby)


def _cores(record: _Record) -> tuple[Core, ...]:
    everyone = cpuset.parse(record.cores)
    if not 0 < everyone.bit_count() <= MOST_CORES:
        raise ValueError(f"a machine has 1 to {MOST_CORES} cores")
    numa, sockets, l3 = (
        _spread(each, everyone) for each in (record.numa, record.sockets, record.l3)
    )
    speeds = _spread({(mhz, source): ids for mhz, source, ids in record.speeds}, everyone)
    if not len(numa) == len(sockets) == len(speeds) == everyone.bit_count():
        raise ValueError("a core lacks its NUMA node, socket or speed")
    siblings = _siblings(record, everyone)
    offline, isolated, efficiency = map(
        cpuset.parse, (record.offline, record.isolated, record.efficiency)
    )
    return tuple(
        Core(
            core_id,
            sockets[core_id],
            numa[core_id],
            siblings.get(core_id, ()),
            *speeds[core_id],
            grade="efficiency" if efficiency >> core_id & 1 else "performance",
            state="offline" if offline >> core_id & 1 else "usable",
            l3=l3.get(core_id),
            isolated=bool(isolated >> core_id & 1),
        )
        for core_id in cpuset.ids(everyone)
    )


def _spread(groups: Mapping[K, _Ids], among: CoreSet) -> dict[int, K]:
    """The group of each ID."""
    found: dict[int, K] = {}
    for key, text in groups.items():
        ids = cpuset.parse(text)
        if ids & ~among:
            raise ValueError(f"{text[:40]!r} has an ID that is unknown, or listed twice")
        among &= ~ids
        found |= dict.fromkeys(cpuset.ids(ids), key)
    return found


def _siblings(record: _Record, left: CoreSet) -> dict[int, tuple[int, ...]]:
    patterns = {cpuset.parse(offsets): firsts for offsets, firsts in record.threads.items()}
    found: dict[int, tuple[int, ...]] = {}
    for first, offsets in _spread(patterns, left).items():
        threads = offsets << first
        if threads & ~left or not offsets & 1 or offsets.bit_count() > MOST_THREADS:
            raise ValueError(f"the siblings of core {first} cannot be right")
        left &= ~threads
        siblings = tuple(cpuset.ids(threads))
        found |= dict.fromkeys(siblings, siblings)
    return found


def _distances(record: _Record) -> dict[int, dict[int, int]]:
    numa_nodes = cpuset.of([*record.distances, *record.numa, *record.memory_mb])
    if numa_nodes.bit_count() > MOST_NUMA_NODES:
        raise ValueError(f"it has over {MOST_NUMA_NODES} NUMA nodes")
    return {
        numa_node: dict(sorted(_spread(row, numa_nodes).items()))
        for numa_node, row in record.distances.items()
    }
