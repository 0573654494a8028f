"""How cores nest: boxes hold sections, which hold runs of like physical cores."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.text import plural, size
from embedded_agent.model.topology import Core, Topology

K = TypeVar("K", int, tuple[int, int], tuple[bool, int])


class Run(NamedTuple):
    """Physical cores of one grade that share a level 3 cache."""

    label: str
    role: str
    units: tuple[tuple[int, ...], ...]  # the threads of each physical core
    threads: int  # of the physical core that has most


class Section(NamedTuple):
    title: str
    notes: tuple[str, ...]
    runs: tuple[Run, ...]
    cores: CoreSet


class Box(NamedTuple):
    title: str
    notes: tuple[str, ...]
    sections: tuple[Section, ...]  # a lone one has no title

    @property
    def cores(self) -> CoreSet:
        return sum(section.cores for section in self.sections)


def boxes(topology: Topology, *, by_cache: bool) -> list[Box]:
    """Sockets that hold NUMA nodes, or the reverse on a machine that is built so."""
    placed, stray = _placed(topology)
    by_socket = _split(placed, lambda core: core.socket)
    by_node = _split(placed, lambda core: core.numa_node)
    nodes_hold_sockets = len(by_socket) > len(by_node)
    found = []
    for group in by_node if nodes_hold_sockets else by_socket:
        sections = []
        for part in _split(group, lambda core: (core.numa_node, core.socket)):
            socket, node, notes = _names(topology, part[0])
            inner = (socket, ()) if nodes_hold_sockets else (node, notes)
            sections.append(_section(*inner, part, by_cache=by_cache))
        if len(sections) == 1:
            found.append(
                Box(*_full_name(topology, group[0]), (sections[0]._replace(title="", notes=()),))
            )
        else:
            outer = (node, notes) if nodes_hold_sockets else (socket, ())
            found.append(Box(*outer, tuple(sections)))
    if stray:
        found.append(Box("Offline", (), (_section("", (), stray),)))
    return found


def numa_sections(topology: Topology, *, terse: bool) -> list[Section]:
    """For a small space: no boxes, and a section for each NUMA node."""
    placed, stray = _placed(topology)
    found = []
    for group in _split(placed, lambda core: core.numa_node):
        socket, node, notes = _names(topology, group[0])
        if terse:
            found.append(_section(f"N{group[0].numa_node}", (), group))
        elif topology.pseudo:
            found.append(_section(*_full_name(topology, group[0]), group))
        else:
            where = (socket.lower(),) if len({core.socket for core in group}) == 1 else ()
            found.append(_section(node, (*where, *notes), group))
    if stray:
        found.append(_section("off" if terse else "Offline", (), stray))
    return found


def _placed(topology: Topology) -> tuple[list[Core], list[Core]]:
    """The cores whose place is known, and the offline ones whose place the kernel has forgotten."""
    placed: list[Core] = []
    stray: list[Core] = []
    for core in topology.cores:
        if core.state == "offline" and not core.siblings:
            stray.append(core)
        else:
            placed.append(core)
    return placed, stray


def _split(cores: Iterable[Core], key: Callable[[Core], K]) -> list[list[Core]]:
    groups: dict[K, list[Core]] = {}
    for core in cores:
        groups.setdefault(key(core), []).append(core)
    return [groups[each] for each in sorted(groups)]


def _names(topology: Topology, core: Core) -> tuple[str, str, tuple[str, ...]]:
    """Its socket, its NUMA node, and what else that node has."""
    return f"Socket {core.socket}", f"NUMA {core.numa_node}", numa_notes(topology, core.numa_node)


def _full_name(topology: Topology, core: Core) -> tuple[str, tuple[str, ...]]:
    if topology.pseudo:
        return "Flat stand-in", (topology.pseudo,)
    socket, node, notes = _names(topology, core)
    return f"{socket} · {node}", notes


def numa_notes(topology: Topology, numa_node: int) -> tuple[str, ...]:
    kinds = [device.kind for device in topology.nearby if device.numa_node == numa_node]
    memory_mb = topology.numa_memory_mb.get(numa_node)
    notes = [] if memory_mb is None else [rounded_size(memory_mb) if memory_mb else "no memory"]
    for kind, noun in (("gpu", "GPU"), ("network", "NIC")):
        if kind in kinds:
            notes.append(plural(kinds.count(kind), noun))
    return tuple(notes)


def rounded_size(megabytes: int) -> str:
    """Three digits. The kernel keeps a little of each bank, so its own figures are never round."""
    return f"{megabytes / 1024:.3g} GiB" if 1024 <= megabytes < 999 << 10 else size(megabytes)


def _section(
    title: str, notes: tuple[str, ...], cores: Sequence[Core], *, by_cache: bool = False
) -> Section:
    # An offline thread has no grade or cache of its own, so it follows a sibling that runs.
    units = _split(cores, lambda core: min(core.siblings, default=core.id))
    leads = {next((c for c in unit if c.state != "offline"), unit[0]): unit for unit in units}
    hybrid = len({lead.grade for lead in leads}) > 1
    cached = by_cache and len({lead.l3 for lead in leads} - {None}) > 1
    runs = []
    for alike in _split(leads, lambda c: (c.grade == "efficiency", (c.l3 or 0) if cached else 0)):
        grade = alike[0].grade[0].upper() if hybrid else ""
        cache = f"L3·{alike[0].l3}" if cached and alike[0].l3 is not None else ""
        threads = tuple(tuple(core.id for core in leads[lead]) for lead in alike)
        role = f"core-{alike[0].grade}" if hybrid else "muted"
        runs.append(Run(f"{grade} {cache}".strip(), role, threads, max(map(len, threads))))
    return Section(title, notes, tuple(runs), cpuset.of(core.id for core in cores))
