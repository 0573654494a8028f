"""One node: its cores, what runs on it, and all that it has reported."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from console.clusters.records import NodeEvent
from console.health.nodes import node_status
from console.screens.listing import cells
from console.screens.listing.view import NEWEST_FIRST, Page, Panel, Source, View
from console.screens.resources.allocations import allocations_view
from console.screens.resources.node_actions import NODE_ACTIONS
from console.screens.resources.nodes import (
    NodeCores,
    booked_bar,
    booked_memory,
    booked_mhz,
    pinned_cores,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.hardware import hardware_of, numa_node_of
from embedded_agent.model.node import DeviceInstance, Node, NodeDevice
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from widgets.facts import Fact, Facts
from widgets.lines import Line, muted
from widgets.table.columns import Column

NodeOf = Callable[[Source], Node]
Pair = tuple[str, str]


def _facts(usage: Usage) -> list[Fact]:
    node = usage.node
    system = " ".join(node.attributes.get(key, "") for key in ("os.name", "os.version", "cpu.arch"))
    memory = cells.memory(usage.capacity_memory_mb)
    free = re.sub(" cores?", "", usage.free_cores_in_words)  # to fit in 80 columns
    place: Line = [node.datacenter, muted(" pool "), node.pool, muted(f" {node.node_class}")]
    return [
        Fact("status", [cells.status(node_status(node)), muted(f"  {node.id[:8]}")]),
        Fact(
            "pinned",
            [*pinned_cores(usage), muted(f" {free}")],
        ),
        Fact("datacenter", place),
        Fact("CPU booked", booked_bar(usage, booked_mhz, cells.speed(usage.capacity_mhz))),
        Fact("address", ", ".join(dict.fromkeys(a.ip for a in node.addresses)) or cells.NOTHING),
        Fact("mem booked", booked_bar(usage, booked_memory, memory)),
        Fact("system", system.strip() or cells.NOTHING),
        Fact("free disk", cells.memory(usage.on_offer.free_disk_mb)),
    ]


def _pairs(title: str, pairs: Callable[[Source], Mapping[str, str]]) -> View[Pair]:
    return View(
        title,
        [cells.name_column("Key", lambda row: row[0]), Column("Value", lambda row: row[1])],
        lambda source: pairs(source).items(),
        key=lambda row: row[0],
        copied=lambda row: row[1],
    )


def _drivers(node: NodeOf) -> View[tuple[str, bool, str]]:
    def rows(source: Source) -> Iterator[tuple[str, bool, str]]:
        attributes = node(source).attributes
        for name, healthy in node(source).drivers.items():
            yield name, healthy, attributes.get(f"driver.{name}.version", "")

    columns: list[Column[tuple[str, bool, str]]] = [
        cells.name_column("Driver", lambda row: row[0]),
        cells.status_column(lambda row: "healthy" if row[1] else "undetected or unhealthy"),
        cells.text_column("Version", lambda row: row[2]),
    ]
    return View("Drivers", columns, rows, key=lambda row: row[0])


class _Device(NamedTuple):
    kind: NodeDevice
    instance: DeviceInstance
    holder: str
    numa_node: int | None


def _devices(usage: Callable[[ClusterState], Usage]) -> View[_Device]:
    def rows(source: Source) -> Iterable[_Device]:
        here = usage(source.state)
        topology = hardware_of(here.node).topology
        holders = {device: each.name for each in here.allocations for device in each.devices}
        return (
            _Device(kind, instance, holders.get(instance.id, ""), numa_node_of(instance, topology))
            for kind in here.node.devices
            for instance in kind.instances
        )

    def numa(row: _Device) -> str:
        return "" if row.numa_node is None else str(row.numa_node)

    columns: list[Column[_Device]] = [
        cells.name_column("Device", lambda r: f"{r.kind.vendor}/{r.kind.type}/{r.kind.model}"),
        cells.status_column(lambda row: "healthy" if row.instance.healthy else "unhealthy"),
        cells.text_column("Held by", lambda row: row.holder),
        cells.text_column("NUMA", numa, spare=1),
        cells.text_column("Bus", lambda row: row.instance.pci_bus_id, spare=2),
        cells.text_column("ID", lambda row: row.instance.id),
    ]
    return View(
        "Devices",
        columns,
        rows,
        key=lambda row: row.instance.id,
        copied=lambda row: row.instance.id,
        raw=lambda _, row: row.kind,
    )


def _volumes(node: NodeOf) -> View[tuple[str, str, str]]:
    def rows(source: Source) -> Iterator[tuple[str, str, str]]:
        for name, volume in node(source).host_volumes.items():
            kind = "dynamic host volume" if volume.id else "host volume"
            yield name, f"{kind}, read-only" if volume.read_only else kind, volume.path
        for name in node(source).csi_plugins:
            yield name, "CSI plugin", ""

    columns: list[Column[tuple[str, str, str]]] = [
        cells.name_column("Name", lambda row: row[0]),
        Column("Kind", lambda row: row[1]),
        cells.text_column("Path", lambda row: row[2]),
    ]
    return View("Volumes", columns, rows, key=lambda row: row)


def _events(node_id: str) -> View[NodeEvent]:
    columns: list[Column[NodeEvent]] = [
        cells.time_column("Time", lambda event: event.timestamp.timestamp()),
        cells.text_column("Subsystem", lambda event: event.subsystem),
        Column("Message", lambda event: event.message),
    ]
    return View(
        "Events",
        columns,
        lambda source: source.ask("events", lambda: source.operations.node_events(node_id)).get(),
        key=lambda event: event,
        order=NEWEST_FIRST,
    )


def node_page(node_id: str, name: str, tab: str) -> Page[Usage]:
    def usage(state: ClusterState) -> Usage:
        if node_id not in state.nodes:
            raise NomadtuiError(f"the node {name} is no longer in the cluster")
        return state.usage(node_id)

    def node(source: Source) -> Node:
        return usage(source.state).node

    return Page(
        name,
        [
            allocations_view(lambda source: source.state.allocations_on(node_id), without="Node"),
            _pairs("Attributes", lambda source: node(source).attributes),
            _pairs("Meta", lambda source: node(source).meta),
            _drivers(node),
            _devices(usage),
            _volumes(node),
            _events(node_id),
        ],
        [
            Panel(name, Facts, lambda source: _facts(usage(source.state))),
            Panel("Cores", NodeCores, lambda source: (source.state, node_id), tall_only=True),
        ],
        usage,
        NODE_ACTIONS,
        tab,
    )
