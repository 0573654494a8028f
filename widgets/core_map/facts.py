"""What stands beside the map: each NUMA node's memory and distances, devices, and speeds."""

from embedded_agent.model import cpuset
from embedded_agent.model.hardware import ignored_record, numa_node_of, pci_address
from embedded_agent.model.topology import Core, Topology
from themes.palette import heat_role
from widgets.core_map.grouping import rounded_size
from widgets.core_map.occupancy import Occupancy
from widgets.core_map.tiles import STATE_WORDS, speed
from widgets.lines import Line, Piece, Span, muted

LOCAL = 10  # a NUMA node's distance from itself
_FRONT = "NUMA    memory   usable"
_DISTANCE = "  (distance)"


def hardware_facts(occupancy: Occupancy, width: int, here: int | None = None) -> list[Line]:
    """`here` is the NUMA node to pick out."""
    parts = (
        _numa_nodes(occupancy, width, here),
        _titled("Devices", _devices(occupancy, here)),
        _titled("Speeds", _speeds(occupancy.topology)),
        _titled("Set apart", _set_apart(occupancy.topology)),
        _source(occupancy),
    )
    lines: list[Line] = []
    for part in filter(None, parts):
        lines += ["", *part]
    return lines[1:]


def _titled(title: str, lines: list[Line]) -> list[Line]:
    return [Span(title, "muted", bold=True), *lines] if lines else []


def _source(occupancy: Occupancy) -> list[Line]:
    if ignored := ignored_record(occupancy.node):
        return [Span(ignored.text, "warning")]
    if occupancy.hardware.source == "published":
        return [muted("Siblings, caches and devices are as this node published them.")]
    if occupancy.node.simulated or occupancy.topology.knows_siblings:
        return []
    cure = "`nomadtui fingerprint --publish` on the node adds them."
    return [muted(f"Nomad reports no siblings or caches. {cure}")]


def _numa_nodes(occupancy: Occupancy, width: int, here: int | None) -> list[Line]:
    topology = occupancy.topology
    if topology.pseudo:
        return [Span(f"The layout is a flat stand-in: {topology.pseudo}.", "warning")]
    online = topology.online
    cores = {node: own & online for node, own in topology.numa_cores.items() if own & online}
    nodes = sorted({*topology.distances, *cores})
    far = {each for row in topology.distances.values() for each in row.values()}
    cell = 1 + max((len(str(number)) for number in (*nodes, *far)), default=0)
    matrix = len(nodes) > 1 and len(_FRONT) + 1 + cell * len(nodes) <= width
    columns = " " + "".join(f"{node:>{cell}}" for node in nodes) if matrix else ""
    heading = _FRONT + columns
    if matrix and len(heading + _DISTANCE) <= width:
        heading += _DISTANCE
    lines: list[Line] = [Span(heading, "muted", bold=True)]
    for node in nodes:
        memory_mb, own = topology.numa_memory_mb.get(node), cores.get(node, 0)
        usable = f"{(own & topology.usable).bit_count()}/{own.bit_count()}" if own else "no cores"
        line: list[Piece] = [
            Span(f"{node:>4}", "badge secondary" if node == here else "secondary", bold=True),
            f"{'?' if memory_mb is None else rounded_size(memory_mb):>10}",
            Span(f"{usable:>9} ", "foreground" if own else "muted"),
        ]
        if matrix:
            for other in nodes:
                distance = topology.distances.get(node, {}).get(other)
                line.append(Span(f"{distance or '?':>{cell}}", _warmth(distance, far)))
        lines.append(line)
    if len(nodes) > 1 and not matrix:
        lines += ["", *_distances_from(topology, nodes[0] if here is None else here, far)]
    return lines


def _warmth(distance: int | None, all_distances: set[int]) -> str:
    if distance is None:
        return "muted"
    return "tint " + heat_role((distance - LOCAL) / max(1, max(all_distances) - LOCAL))


def _distances_from(topology: Topology, node: int, far: set[int]) -> list[Line]:
    """One row of a matrix that is too wide to show."""
    rings = cpuset.grouped(
        (distance, other) for other, distance in topology.distances.get(node, {}).items()
    )
    lines: list[Line] = [
        [Span(f"{distance:>4}", _warmth(distance, far)), f"  {cpuset.show(others)}"]
        for distance, others in sorted(rings.items())
    ]
    return _titled(f"Distances from NUMA {node}", lines)


def _devices(occupancy: Occupancy, here: int | None) -> list[Line]:
    """A card that is both on the PCI bus and a device of Nomad's is listed once, as the latter."""
    held = {each for one in occupancy.then.allocations for each in one.devices}
    found: dict[str, tuple[int | None, str, Span]] = {}
    for card in occupancy.topology.nearby:
        name = f"{'GPU' if card.kind == 'gpu' else 'NIC'} {card.name}".strip()
        found[card.pci_bus_id] = card.numa_node, name, muted(card.pci_bus_id)
    for device in occupancy.node.devices:
        for each in device.instances:
            state = Span("in use", "accent") if each.id in held else muted("free")
            if not each.healthy:
                state = Span(each.health_description or "unhealthy", "error")
            name = f"{device.type.upper()} {device.model}"
            found[pci_address(each) or each.id] = (
                numa_node_of(each, occupancy.topology),
                name,
                state,
            )
    return [
        [
            Span(f"NUMA {'?' if node is None else node}  ", "secondary", bold=node == here),
            f"{name}  ",
            note,
        ]
        for node, name, note in sorted(found.values(), key=lambda each: each[0] or 0)
    ]


def _speeds(topology: Topology) -> list[Line]:
    online = [core for core in topology.cores if core.state != "offline"]
    hybrid = len({core.grade for core in online}) > 1

    def kind(core: Core) -> tuple[int, str, str]:
        return -core.mhz, core.grade, core.mhz_source

    return [
        [
            Span(speed(-mhz) if mhz else "unknown", f"core-{grade}"),
            f" {grade}  {cpuset.named(cores)}" if hybrid else f"  {cpuset.named(cores)}",
            muted(f"  from {source}" if mhz else ""),
        ]
        for (mhz, grade, source), cores in sorted(
            cpuset.grouped((kind(c), c.id) for c in online).items()
        )
    ]


def _set_apart(topology: Topology) -> list[Line]:
    disabled = ((STATE_WORDS[c.state], c.id) for c in topology.cores if c.state != "usable")
    isolated = (("isolated", core.id) for core in topology.cores if core.isolated)
    groups = cpuset.grouped((*disabled, *isolated))
    return [[muted(f"{why}  "), cpuset.named(cores)] for why, cores in groups.items()]
