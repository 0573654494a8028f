"""This host's fingerprint, and how Nomad's view of it differs."""

from collections.abc import Sequence

from console.reports.cluster import FORMAT_VERSION, Json
from console.reports.document import Block, Bullets, Diff, Heading, Paragraph, Table, Toned, capped
from embedded_agent.fingerprint.agent import Fingerprint
from embedded_agent.fingerprint.comparison import Difference, merged_settings
from embedded_agent.fingerprint.cpu import NO_COMPUTE
from embedded_agent.fingerprint.snippet import client_block
from embedded_agent.model.node import Node
from embedded_agent.model.text import plural

MOST_PROBLEMS = 20


def fingerprint_fields(host: Fingerprint) -> Json:
    node, topology = host.node, host.node.topology
    return {
        "format_version": FORMAT_VERSION,
        "name": node.name,
        "datacenter": node.datacenter,
        "node_pool": node.pool,
        "node_class": node.node_class,
        "attributes": node.attributes,
        "meta": node.meta,
        "links": node.links,
        "memory_mb": node.memory_mb,
        "disk_mb": node.disk_mb,
        "reserved": {
            "cpu_mhz": topology.withheld_mhz,
            "memory_mb": node.reserved_memory_mb,
            "disk_mb": node.reserved_disk_mb,
            "ports": node.reserved_ports,
        },
        "addresses": [_picked(each, "ip", "host_network", "device") for each in node.addresses],
        "devices": [
            {
                **_picked(device, "vendor", "type", "model"),
                "attributes": {
                    k: _picked(v, "value", "unit") for k, v in device.attributes.items()
                },
                "instances": [_picked(each, *_INSTANCE) for each in device.instances],
            }
            for device in node.devices
        ],
        "problems": host.problems,
        "topology": {
            "total_mhz": topology.total_mhz,
            "usable_mhz": topology.usable_mhz,
            "pseudo": topology.pseudo or None,
            "distances": topology.distances,
            "numa_memory_mb": topology.numa_memory_mb,
            "nearby": [_picked(each, *_NEARBY) for each in topology.nearby],
            "cores": [_picked(core, *_CORE) for core in topology.cores],
        },
    }


# Named one by one, so that a change to the model does not change the report.
_CORE = (
    "id", "socket", "numa_node", "siblings", "mhz", "mhz_source", "grade", "state",
    "l3", "isolated",
)  # fmt: skip
_NEARBY = ("kind", "name", "pci_bus_id", "numa_node")
_INSTANCE = ("id", "healthy", "health_description", "pci_bus_id", "numa_node")


def _picked(value: object, *names: str) -> Json:
    return {name: getattr(value, name) for name in names}


def attribute_blocks(node: Node) -> list[Block]:
    """The map already gives each NUMA node's cores."""
    facts = {"datacenter": node.datacenter, "node_pool": node.pool, "node_class": node.node_class}
    facts |= {k: v for k, v in node.attributes.items() if not k.endswith(".cores")}
    facts |= {f"meta.{key}": value for key, value in node.meta.items()}
    reserved = {
        "cpu": node.topology.withheld_mhz,
        "memory": node.reserved_memory_mb,
        "disk": node.reserved_disk_mb,
        "reserved_ports": node.reserved_ports,
    }
    facts |= {f"reserved.{key}": str(value) for key, value in reserved.items() if value}
    return [Table(("attribute", "value"), [row for row in facts.items() if row[1]])]


def problem_blocks(problems: Sequence[str]) -> list[Block]:
    items = [Toned(problem, "doubtful") for problem in capped(problems, MOST_PROBLEMS, str)]
    return [Heading("Problems"), Bullets(items)] if problems else []


def _beyond_compute(host: Fingerprint) -> list[str]:
    """Nomad may know a speed that the kernel does not; if not, that is a difference of its own."""
    return [problem for problem in host.problems if problem != NO_COMPUTE]


def doctor_fields(node: Node, differences: Sequence[Difference], host: Fingerprint) -> Json:
    names = ("subject", "nomad", "kernel", "cure", "settings")
    return {
        "node": _picked(node, "id", "name"),
        "differences": [_picked(difference, *names) for difference in differences],
        "problems": _beyond_compute(host),
    }


def doctor_blocks(node: Node, differences: Sequence[Difference], host: Fingerprint) -> list[Block]:
    if not differences:
        agreed = "cores, NUMA nodes, sockets, grades, compute and cpuset"
        verdict = Toned(f"Nomad and the kernel agree on {node.name}'s {agreed}.", "good")
    else:
        count = plural(len(differences), "difference")
        verdict = Toned(f"{node.name}: {count} between Nomad and the kernel.", "doubtful")
    blocks: list[Block] = [Paragraph(verdict)]
    for each in differences:
        said = (
            f"Nomad: {each.nomad}",
            f"Kernel: {each.kernel}",
            Toned(f"Cure: {each.cure}", "good"),
        )
        blocks += [Heading(each.subject), Bullets(said)]
    if settings := merged_settings(differences):
        added = [f"+ {line}" for line in client_block(settings).splitlines()]
        blocks += [Heading("Add this to the client's config, and restart it"), Diff(added)]
    return [*blocks, *problem_blocks(_beyond_compute(host))]
