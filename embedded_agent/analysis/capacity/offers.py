"""The nodes that could be added: each shape, in each place, set up like each kind of node."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from embedded_agent.analysis.capacity.shapes import Shape, built
from embedded_agent.analysis.node_sets import NODE, by_name, by_value, reader
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.draft import AddNode, Change, Draft, RunJob, StopJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.backlog import is_active
from embedded_agent.scheduler.placement.constraints import target
from embedded_agent.scheduler.placement.dimensions import RESOURCES
from embedded_agent.scheduler.placement.feasibility import constraints_of
from embedded_agent.scheduler.simulation import Run


@dataclass(frozen=True, eq=False)
class Offer:
    shape: Shape | None  # None for a plain copy of `like`
    like: Node
    template: Node  # it is down, so that it takes no work. `AddNode` copies it
    idle: Usage  # a copy, with the system jobs on it
    takes: frozenset[GroupKey]  # the groups of which that copy would take an allocation
    within: str  # its rack, or whatever else is lost together; empty if nodes are lost one by one
    apart: Hashable  # what keeps it from standing in for an offer that is otherwise the same

    @property
    def name(self) -> str:
        return self.shape.name if self.shape else f"like {self.like.name}"

    @property
    def price(self) -> Decimal:
        """Without prices every node costs 1, so that the cheapest are the fewest."""
        return (self.shape and self.shape.price) or Decimal(1)

    @property
    def place(self) -> tuple[str, str]:
        return self.template.pool, self.template.datacenter

    @cached_property
    def bulk(self) -> tuple[int, int, int]:
        """Where all else is equal, the smaller node wins, and then one in its model's place."""
        is_moved = self.place != (self.like.pool, self.like.datacenter)
        size = self.template.memory_mb + self.template.topology.total_mhz
        return RESOURCES["devices"].capacity(self.idle), size, is_moved

    def can_replace(self, other: "Offer") -> bool:
        return (
            self.price <= other.price
            and self.takes >= other.takes
            and self.apart == other.apart
            and all(each.free(self.idle) >= each.free(other.idle) for each in RESOURCES.values())
        )


class Market(NamedTuple):
    state: ClusterState  # with the offers' templates among its nodes
    offers: list[Offer]
    notices: list[Notice]


class _Design(NamedTuple):
    shape: Shape | None
    like: Node
    node: Node


def goes_first(change: Change) -> bool:
    """Stops and system jobs are made as the nodes join, before anything else can fill them."""
    return isinstance(change, StopJob) or (isinstance(change, RunJob) and change.job.on_every_node)


def market(state: ClusterState, draft: Draft, shapes: Sequence[Shape], by: str) -> Market:
    active = {key: job for key, job in state.jobs.items() if is_active(job)}
    jobs = [job for job in (active | staging.stage(state, draft).jobs).values() if not job.stopped]
    kinds = _Kinds(state, jobs, by)
    designs = [each for shape in shapes for each in _of_shape(shape, kinds, state)]
    if not shapes:
        designs = [_Design(None, node, node) for node in kinds.distinct(kinds.nodes)]
    templates = [_template(each.node, number) for number, each in enumerate(designs)]
    if state.rules.quirks:  # no job that waits is woken ahead of the system jobs
        state = replace(state, blocked={})
    state = state.derive(nodes=templates)

    joining = (*(AddNode(each.id) for each in templates), *filter(goes_first, draft.changes))
    run = planner.trial(staging.stage(state, Draft(joining, promote=True)), 0).run
    too_small = _too_small_for_system_jobs(run)
    offers, notices = [], []
    for (shape, like, _), template, node_id in zip(
        designs, templates, run.stage.nodes, strict=True
    ):
        idle = _with_system_jobs_only(run, node_id)
        takes = frozenset(_taken_by(idle, jobs, run))
        offer = Offer(
            shape, like, template, idle, takes, kinds.within(template), kinds.apart(template)
        )
        if job := too_small.get(node_id):
            text = f"A new node {_called(offer)} has no room for the system job {job.id}."
            notices.append(Notice("shape-too-small", f"{text} It is left out.", job.key))
        else:
            offers.append(offer)
    return Market(state, offers if shapes else _sparing_devices(offers), notices)


def _called(offer: Offer) -> str:
    return f'of the shape "{offer.name}"' if offer.shape else offer.name


class _Kinds:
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


def _of_shape(shape: Shape, kinds: _Kinds, state: ClusterState) -> Iterator[_Design]:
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
            yield _Design(shape, like, node)


def _best_models(shape: Shape, models: list[Node]) -> list[Node]:
    """Those in the shape's pool and datacenter, and with GPUs as it is, where there are such."""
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


def _template(node: Node, number: int) -> Node:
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


def _too_small_for_system_jobs(run: Run) -> dict[str, Job]:
    """By node, a system job that found no room there."""
    queues = [each for each in run.queues if each.job.on_every_node]
    return {order.node_id: queue.job for queue in queues for order in queue.blocked}


def _with_system_jobs_only(run: Run, node_id: str) -> Usage:
    """Under an ID of its own, so that no later run takes it for a node that it has filled."""
    usage = run.world.usage[node_id]
    kept = [each for each in usage.allocations if run.rollouts[each.job].job.on_every_node]
    return Usage.of(structs.replace(usage.node, id=f"idle-{node_id}"), kept, run.world.rules)


def _taken_by(idle: Usage, jobs: Sequence[Job], run: Run) -> Iterator[GroupKey]:
    for job in jobs:
        if job.on_every_node:
            continue
        for group in job.groups:
            feasibility, request = run.stage.asks(job, group)
            if feasibility.suits(idle.node) and request.fits(idle):
                yield job.key, group.name


def _sparing_devices(offers: list[Offer]) -> list[Offer]:
    """Nodes with devices are the dear ones, so they are kept for groups that no other takes."""
    served: dict[Hashable, set[GroupKey]] = {each.apart: set() for each in offers}
    for each in offers:
        if not each.template.devices:
            served[each.apart] |= each.takes
    return [
        replace(each, takes=each.takes - served[each.apart]) if each.template.devices else each
        for each in offers
    ]
