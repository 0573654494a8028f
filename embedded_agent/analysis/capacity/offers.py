"""The nodes that could be added, with what each has left once its system jobs run."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from embedded_agent.analysis.capacity import designs
from embedded_agent.analysis.capacity.shapes import Shape
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.draft import AddNode, Change, Draft, RunJob, StopJob
from embedded_agent.model.job import Job
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.backlog import is_active
from embedded_agent.scheduler.placement.dimensions import RESOURCES
from embedded_agent.scheduler.simulation import Run


@dataclass(frozen=True, eq=False)
class Offer:
    shape: Shape | None  # None for a plain copy of `like`
    like: Node
    template: Node  # what `AddNode` copies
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


def goes_first(change: Change) -> bool:
    """Stops and system jobs are made as the nodes join, before anything else can fill them."""
    return isinstance(change, StopJob) or (isinstance(change, RunJob) and change.job.on_every_node)


def market(state: ClusterState, draft: Draft, shapes: Sequence[Shape], by: str) -> Market:
    active = {key: job for key, job in state.jobs.items() if is_active(job)}
    jobs = [job for job in (active | staging.stage(state, draft).jobs).values() if not job.stopped]
    kinds = designs.Kinds(state, jobs, by)
    found = designs.designs(state, shapes, kinds)
    templates = [designs.template(each.node, number) for number, each in enumerate(found)]
    if state.rules.quirks:  # no job that waits is woken ahead of the system jobs
        state = replace(state, blocked={})
    state = state.derive(nodes=templates)

    joining = (*(AddNode(each.id) for each in templates), *filter(goes_first, draft.changes))
    run = planner.trial(staging.stage(state, Draft(joining, promote=True)), 0).run
    too_small = _too_small_for_system_jobs(run)
    offers, notices = [], []
    for (shape, like, _), template, node_id in zip(found, templates, run.stage.nodes, strict=True):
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


def _too_small_for_system_jobs(run: Run) -> dict[str, Job]:
    """By node, a system job that found no room there."""
    queues = [each for each in run.queues if each.job.on_every_node]
    return {order.node_id: queue.job for queue in queues for order in queue.blocked}


def _with_system_jobs_only(run: Run, node_id: str) -> Usage:
    """The node's usage with only its system jobs.

    It gets an ID of its own, so that no later run takes it for a node that it has filled.
    """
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
