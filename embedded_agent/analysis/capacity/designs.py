"""What a new node could be: each shape, in each place, set up like each kind of node."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from embedded_agent.analysis.capacity.shapes import Shape, built
from embedded_agent.analysis.node_sets import NODE, by_name, by_value, reader
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.placement.constraints import target
from embedded_agent.scheduler.placement.feasibility import constraints_of


class Design(NamedTuple):
    shape: Shape | None  # None for a plain copy
    like: Node
    node: Node


class Kinds:
    """Nodes are of one kind if they have the same hardware, and no job can tell them apart."""

    def __init__(self, state: ClusterState, jobs: Sequence[Job], by: str) -> None:
        present = [node for node in state.nodes.values() if node.status != "down"]
        if not present:
            raise NomadtuiError("the cluster has no node that new ones could be set up like")
        self.nodes = sorted(present, key=lambda node: (not node.accepts_work, by_name(node)))
        self.by = by
        if by != NODE:
            by_value(present, by)  # refuses what no node has
        rules = {c for job in jobs for group in job.groups for c in constraints_of(job, group)}
        sides = {side for each in rules for side in (each.left, each.right)}
        self._targets = [target(s) for s in sides if s.startswith("${") and "unique." not in s]
        limited = {each.left for each in rules if each.operator == "distinct_property"}
        self._limited = [target(each) for each in limited if "unique." not in each]

    def within(self, node: Node) -> str:
        return "" if self.by == NODE else reader(self.by)(node) or ""

    def apart(self, node: Node) -> Hashable:
        zones = [tuple(each.topology.items()) for each in node.csi_info.values()]
        return self.within(node), *[value_of(node) for value_of in self._limited], *zones

    def distinct(self, nodes: Iterable[Node]) -> list[Node]:
        """The first of each kind."""
        found: dict[Hashable, Node] = {}
        for node in nodes:
            found.setdefault(self.kind(node), node)
        return list(found.values())

    def kind(self, node: Node) -> Hashable:
        topology = node.topology
        return (
            (node.pool, node.datacenter, node.node_class, self.apart(node)),
            (topology.usable.bit_count(), topology.usable_mhz, len(topology.numa_cores)),
            # Like machines differ by a few MiB of memory, and by what is on their disks.
            (node.memory_mb - node.reserved_memory_mb) // 512,
            (node.disk_mb - node.reserved_disk_mb).bit_length(),
            tuple([(each.model, len(each.instances)) for each in node.devices]),
            frozenset(node.drivers.items()),
            frozenset(node.host_volumes),
            frozenset(each.host_network for each in node.addresses),
            (node.network_modes, node.csi_plugins, node.max_allocs),
            tuple([value_of(node) for value_of in self._targets]),
        )


def designs(state: ClusterState, shapes: Sequence[Shape], kinds: Kinds) -> list[Design]:
    if not shapes:
        return [Design(None, node, node) for node in kinds.distinct(kinds.nodes)]
    return [each for shape in shapes for each in _of_shape(shape, kinds, state)]


def _of_shape(shape: Shape, kinds: Kinds, state: ClusterState) -> Iterator[Design]:
    models = kinds.distinct(kinds.nodes)
    if shape.like:
        try:
            like = state.find_node(shape.like)
        except NomadtuiError as error:
            raise NomadtuiError(f'the shape "{shape.name}": {error}') from None
        pairs = [(like, _beside(like, each, kinds.by)) for each in (like, *models)]
    else:
        pairs = [(each, each) for each in _best_models(shape, models)]
    seen: set[Hashable] = set()
    for like, placed in pairs:
        node = built(shape, placed)
        if (kind := kinds.kind(node)) not in seen:
            seen.add(kind)
            yield Design(shape, like, node)


def _best_models(shape: Shape, models: list[Node]) -> list[Node]:
    """The models in the shape's pool and datacenter, if any. Those alike in GPUs come first."""
    in_pool = [each for each in models if each.pool == shape.pool] or models
    near = [each for each in in_pool if each.datacenter == shape.datacenter] or in_pool
    return sorted(near, key=lambda each: bool(each.devices) != bool(shape.gpus))


def _beside(node: Node, neighbour: Node, by: str) -> Node:
    """The node in its neighbour's pool, datacenter and rack."""
    moved = structs.replace(node, pool=neighbour.pool, datacenter=neighbour.datacenter)
    if by == NODE:
        return moved
    value_of = reader(by)
    if value_of(moved) == value_of(neighbour):
        return moved
    name = by.removeprefix("${").removesuffix("}")
    value = value_of(neighbour) or ""
    if name in ("class", "node.class"):
        return structs.replace(moved, node_class=value)
    if name.startswith("attr."):
        return structs.replace(moved, attributes=node.attributes | {name.partition(".")[2]: value})
    return structs.replace(moved, meta=node.meta | {name.removeprefix("meta."): value})


def template(node: Node, number: int) -> Node:
    """A node for `AddNode` to copy. It is down, so that it takes no work itself."""

    def shared(values: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in values.items() if not key.startswith("unique.")}

    return structs.replace(
        node,
        id=f"offer-{number}",
        status="down",
        drain=None,
        attributes=shared(node.attributes),
        meta=shared(node.meta),
        scanned="",
    )
