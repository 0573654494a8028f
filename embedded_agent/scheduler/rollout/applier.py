"""One evaluation's orders are put on nodes, checked as the leader would, and recorded."""

from collections.abc import Callable, Iterator

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Action
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.placement.preemption import Eviction
from embedded_agent.scheduler.rollout.queue import Cause, Order, Placement, Queue
from embedded_agent.scheduler.world import World

Displace = Callable[[Allocation, Cause, str], None]


class PlanApplier:
    def __init__(self, world: World, job: Job, queues: list[Queue], on_eviction: Displace) -> None:
        self.world, self.job, self._on_eviction = world, job, on_eviction
        self._queues = {queue.group.name: queue for queue in queues}

    def place(self) -> bool:
        """The leader rejects what overfills a node. False if the scheduler tires of trying."""
        fruitless = 0
        while True:
            for queue in self._queues.values():
                for placer in queue.placers.values():
                    placer.begin_evaluation()
            placements = self._attempt()
            accepted, rejected = self._check(placements)
            for placement in reversed(rejected):
                self._undo(placement)
            self._record(accepted)
            fruitless = 0 if accepted else fruitless + 1
            if not rejected:
                return True
            if fruitless == (2 if self.job.runs_to_completion else 5):
                self._attempt(hopeless=True)
                return False

    def _attempt(self, hopeless: bool = False) -> list[Placement]:
        placements, queues = [], self._queues.values()
        for queue in queues:
            placements += self._one_by_one(queue, queue.replacements(), hopeless)
        for queue in queues:
            if not hopeless and (together := queue.unopposed()):
                placements += self._land(queue, queue.placer, together)
            placements += self._one_by_one(queue, queue.new_orders(), hopeless)
        return placements

    def _one_by_one(self, queue: Queue, orders: Iterator[Order], hopeless: bool) -> list[Placement]:
        placements = []
        for order in orders:
            if order.kind == "replace" and order.previous:
                self.world.release(order.previous)
            placer, choice = (None, None) if hopeless else queue.choose(order)
            if placer and choice:
                for victim in choice.eviction.victims if choice.eviction else ():
                    self.world.release(victim)
                placements += self._land(queue, placer, [(order, choice)])
            else:
                queue.fail(order)
        return placements

    def _land(
        self, queue: Queue, placer: Placer, chosen: list[tuple[Order, Choice]]
    ) -> list[Placement]:
        new_id, demand, placements = self.world.new_id, placer.demand, []
        for order, choice in chosen:
            grant = choice.grant
            allocation = Allocation(
                new_id(),
                queue.name_of(order.index),
                queue.key,
                queue.group.name,
                choice.node.id,
                placer.job.version,
                grant.cpu_mhz,
                demand.memory_mb,
                demand.disk_mb,
                grant.cores,
                grant.ports,
                grant.devices,
                mbits=grant.mbits,
            )
            if order.canary:
                allocation = structs.replace(allocation, canary=True)
            placements.append(Placement(order, choice, allocation))
        self.world.add([each.allocation for each in placements], queue.census)
        return placements

    def _check(self, placements: list[Placement]) -> tuple[list[Placement], list[Placement]]:
        """The accepted and the rejected. Only too small an eviction can overfill a node."""
        usages = [
            self.world.usage[each.choice.node.id] for each in placements if each.choice.eviction
        ]
        overfull = {
            usage.node.id
            for usage in usages
            if min(usage.free_mhz, usage.free_memory_mb, usage.free_disk_mb) < 0
        }
        if not overfull:
            return placements, []
        if self.job.all_at_once:
            return [], placements
        return (
            [each for each in placements if each.choice.node.id not in overfull],
            [each for each in placements if each.choice.node.id in overfull],
        )

    def _undo(self, placement: Placement) -> None:
        order, eviction = placement.order, placement.choice.eviction
        self.world.release(placement.allocation)
        for victim in eviction.victims if eviction else ():
            self.world.hold(victim)
        if order.kind == "replace" and order.previous:
            self.world.hold(order.previous)
        queue = self._queues[placement.allocation.group]
        queue.unordered = True
        queue.retry(order)

    def _record(self, placements: list[Placement]) -> None:
        world = self.world
        for placement in placements:
            order, choice, new = placement.order, placement.choice, placement.allocation
            node = choice.node
            if order.kind == "place":  # as `World.record` would, for the commonest case
                placement.action = Action(
                    "place", world.wave, None, new, None, node, order.reason, False, choice.scores
                )
                world.actions.append(placement.action)
            else:
                reason = f"a canary: {order.reason}" if order.canary else order.reason
                placement.action = world.record(
                    order.kind, order.previous, new, reason, scores=choice.scores
                )
            self._queues[new.group].placements.append(placement)
            if choice.eviction:
                self._record_evictions(placement, choice.eviction)

    def _record_evictions(self, placement: Placement, eviction: Eviction) -> None:
        for victim, priority in zip(eviction.victims, eviction.priorities, strict=True):
            why = f"preempted by {self.job.id} (priority {self.job.priority} over {priority})"
            if victim.desired == "run":  # one that is stopping anyway loses nothing
                placement.evictions += (self.world.record("evict", victim, None, why),)
                self._on_eviction(victim, "eviction", f"evicted from {placement.choice.node.name}")
