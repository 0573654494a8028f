"""NUMA nodes: their cores, their memory and the distances between them."""

from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.fingerprint.scanners.sysfs import CPUS
from embedded_agent.fingerprint.sysroot import Sysroot, integer, memory_kib
from embedded_agent.model import cpuset

NODES = "sys/devices/system/node"
MOST_NODES = 1024  # the most that Linux can be built for
LOCAL = 10  # a node's distance from itself, by definition


def scan(survey: Survey, request: Request) -> None:
    root = request.root
    nodes = root.value(f"{NODES}/online", _online) or root.numbered(NODES, "node")[:MOST_NODES]
    memory = {node: root.value(f"{NODES}/node{node}/meminfo", memory_kib) for node in nodes}
    homes = _homes(survey, root, nodes)
    for core_id, node in homes.items():
        survey.update(core_id, numa_node=node)
    distances = {node: {node: LOCAL} for node in {homes[core.id] for core in survey.online}}
    distances |= {node: _row(root, node, nodes) for node in nodes}
    survey.note(
        distances=dict(sorted(distances.items())),
        numa_memory_mb={node: kib >> 10 for node, kib in memory.items() if kib is not None},
    )


def _online(text: str) -> list[int]:
    nodes = cpuset.parse(text)
    if not 0 < nodes.bit_count() <= MOST_NODES:
        raise ValueError(f"lists {nodes.bit_count()} nodes, where a machine has 1 to {MOST_NODES}")
    return cpuset.ids(nodes)


def _homes(survey: Survey, root: Sysroot, nodes: list[int]) -> dict[int, int]:
    """Each core's node, by the node's list or else by the core's link back."""
    homes: dict[int, int] = {}
    left = cpuset.of(survey.cores)
    for node in nodes:
        folder = f"{NODES}/node{node}"
        own = (root.cores_or_mask(f"{folder}/cpulist", f"{folder}/cpumap") or 0) & left
        homes |= dict.fromkeys(cpuset.ids(own), node)
        left &= ~own
    for core_id in cpuset.ids(left):
        if linked := root.numbered(f"{CPUS}/cpu{core_id}", "node"):
            homes[core_id] = linked[0]
    online = set(nodes)
    astray = cpuset.of(core.id for core in survey.online if homes.get(core.id) not in online)
    if nodes and astray:
        root.complain(NODES, f"no online NUMA node holds the online CPUs {cpuset.show(astray)}")
    first = min(homes.values(), default=nodes[0] if nodes else 0)
    return dict.fromkeys(survey.cores, first) | homes


def _row(root: Sysroot, node: int, nodes: list[int]) -> dict[int, int]:
    """A node's distance to each node. Its file lists them in the online nodes' order."""

    def parse(text: str) -> dict[int, int]:
        columns = text.split()
        if len(columns) != len(nodes):
            raise ValueError(f"has {len(columns)} distances, but NUMA nodes online: {len(nodes)}")
        return dict(zip(nodes, map(integer, columns), strict=True))

    return root.value(f"{NODES}/node{node}/distance", parse) or {node: LOCAL}
