"""All that is known of a node's hardware: Nomad's view, filled in from the host's own kernel.

The scheduler places by `Node.topology` alone, as Nomad does. What is merged here is only for
showing and for judging where cores lie.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import structs

from embedded_agent.model import cpuset, hardware_record
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.hardware_record import META_KEY, HardwareRecord
from embedded_agent.model.node import DeviceInstance, Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.topology import Core, Topology

Source = Literal["cluster", "published", "this-host"]


class Hardware(NamedTuple):
    topology: Topology
    source: Source = "cluster"
    ignored: str = ""  # why the node's published record is not used, if it has one


def hardware_of(node: Node) -> Hardware:
    published = node.meta.get(META_KEY)
    if published is None and not node.scanned:
        return Hardware(node.topology)
    question = published, node.scanned, cpu_model(node), node.attributes.get("cpu.numcores")
    known: Hardware | None = node.topology.memo.get(question)
    if known is None:
        known = node.topology.memo[question] = _merged(node, published)
    return known


def ignored_record(node: Node) -> Notice | None:
    if not (why := hardware_of(node).ignored):
        return None
    text = f"The hardware published for {node.name} is ignored, as {why}."
    return Notice("hardware-ignored", f"{text} Run `nomadtui fingerprint --publish` there.")


def cpu_model(node: Node) -> str:
    return node.attributes.get("cpu.modelname", "")


def _merged(node: Node, published: str | None) -> Hardware:
    found = Hardware(node.topology)
    if published is not None:
        try:
            found = Hardware(_filled_in(node, published), "published")
        except ValueError as error:
            found = found._replace(ignored=str(error))
    if node.scanned:
        try:
            return Hardware(_filled_in(node, node.scanned), "this-host", found.ignored)
        except ValueError:  # from a snapshot that another release wrote
            return found
    return found


_decoded = lru_cache(maxsize=64)(hardware_record.decode)


def _filled_in(node: Node, text: str) -> Topology:
    """Raises ValueError if the record cannot be used."""
    record, nomad = _decoded(text), node.topology
    if why := mismatch(node, record):
        raise ValueError(why)
    kernel = record.topology
    cores = [_core(core, nomad.by_id.get(core.id)) for core in kernel.cores]
    cores += [Core(each, state="offline") for each in cpuset.ids(nomad.present & ~kernel.present)]
    return structs.replace(
        kernel,
        cores=tuple(sorted(cores, key=lambda core: core.id)),
        total_override_mhz=nomad.total_override_mhz,
        withheld_mhz=nomad.withheld_mhz,
    )


def _core(kernel: Core, nomad: Core | None) -> Core:
    """Nomad says whether a core is given out, and how many MHz it is charged."""
    if kernel.state == "offline":
        return kernel
    if nomad is None:
        return structs.replace(kernel, state="not-reservable")
    return structs.replace(kernel, state=nomad.state, mhz=nomad.mhz, mhz_source=nomad.mhz_source)


def mismatch(node: Node, record: HardwareRecord) -> str:
    """Why a record cannot describe this node, or nothing if it can."""
    nomad, kernel = node.topology, record.topology
    if not _has_these_cores(node, kernel):
        theirs, ours = (cpuset.named(each)[:60] for each in (nomad.present, kernel.online))
        return f"it has {ours}, where Nomad has {theirs}"
    shared = nomad.present & kernel.online
    if not nomad.pseudo and _numa_groups(nomad, shared) != _numa_groups(kernel, shared):
        return "its NUMA nodes are not those that Nomad has"
    if record.cpu_model and cpu_model(node) not in ("", record.cpu_model):
        return f"its processor is {record.cpu_model}, where Nomad has {cpu_model(node)}"
    return ""


def _has_these_cores(node: Node, kernel: Topology) -> bool:
    """Whether Nomad's core IDs are one of the readings that it is known to make of a kernel's."""
    registered, online = node.topology.present, kernel.online
    counted_from_0 = (1 << online.bit_count()) - 1
    cut_at_the_count = online & counted_from_0 | 1  # what it loses after a gap in the IDs
    if registered in (0, online, kernel.present, counted_from_0, cut_at_the_count):
        return True
    # A client before 1.7 lists only the cores that can be reserved.
    same_count = node.attributes.get("cpu.numcores") == str(online.bit_count())
    return same_count and not registered & ~online


def _numa_groups(topology: Topology, among: CoreSet) -> set[CoreSet]:
    return {cores & among for cores in topology.numa_cores.values()} - {0}


def numa_node_of(device: DeviceInstance, topology: Topology) -> int | None:
    """Nomad gives only a device's PCI address, whose domain NVIDIA pads to eight digits."""
    if device.numa_node is not None:
        return device.numa_node
    address = pci_address(device)
    return next((each.numa_node for each in topology.nearby if each.pci_bus_id == address), None)


def pci_address(device: DeviceInstance) -> str:
    """The device's PCI address as sysfs spells it."""
    domain, colon, rest = device.pci_bus_id.lower().partition(":")
    return f"{domain.lstrip('0').zfill(4)}:{rest}" if colon else ""
