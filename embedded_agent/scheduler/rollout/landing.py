"""One evaluation's orders are put on nodes, checked as the leader would, and recorded."""

from collections.abc import Callable, Iterator

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Action
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.placement.preemption import Eviction
from embedded_agent.scheduler.rollout.queue import Cause, Landing, Order, Queue
from embedded_agent.scheduler.world import World

Displace = Callable[[Allocation, Cause, str], None]


class Lander:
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
            landings = self._attempt()
            accepted, rejected = self._check(landings)
            for landing in reversed(rejected):
                self._undo(landing)
            self._record(accepted)
            fruitless = 0 if accepted else fruitless + 1
            if not rejected:
                return True
            if fruitless == (2 if self.job.runs_to_completion else 5):
                self._attempt(hopeless=True)
                return False

    def _attempt(self, hopeless: bool = False) -> list[Landing]:
        landings, queues = [], self._queues.values()
        for queue in queues:
            landings += self._one_by_one(queue, queue.replacements(), hopeless)
        for queue in queues:
            if not hopeless and (together := queue.unopposed()):
                landings += self._land(queue, queue.placer, together)
            landings += self._one_by_one(queue, queue.placements(), hopeless)
        return landings

    def _one_by_one(self, queue: Queue, orders: Iterator[Order], hopeless: bool) -> list[Landing]:
        landings = []
        for order in orders:
            if order.kind == "replace" and order.previous:
                self.world.release(order.previous)
            placer, choice = (None, None) if hopeless else queue.choose(order)
            if placer and choice:
                for victim in choice.eviction.victims if choice.eviction else ():
                    self.world.release(victim)
                landings += self._land(queue, placer, [(order, choice)])
            else:
                queue.fail(order)
        return landings

    def _land(
        self, queue: Queue, placer: Placer, chosen: list[tuple[Order, Choice]]
    ) -> list[Landing]:
        new_id, demand, landings = self.world.new_id, placer.demand, []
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
            )
            if order.canary:
                allocation = structs.replace(allocation, canary=True)
            landings.append(Landing(order, choice, allocation))
        self.world.add([each.allocation for each in landings], queue.census)
        return landings

    def _check(self, landings: list[Landing]) -> tuple[list[Landing], list[Landing]]:
        """The accepted and the rejected. Only too small an eviction can overfill a node."""
        usages = [
            self.world.usage[each.choice.node.id] for each in landings if each.choice.eviction
        ]
        overfull = {
            usage.node.id
            for usage in usages
            if min(usage.free_mhz, usage.free_memory_mb, usage.free_disk_mb) < 0
        }
        if not overfull:
            return landings, []
        if self.job.all_at_once:
            return [], landings
        return (
            [each for each in landings if each.choice.node.id not in overfull],
            [each for each in landings if each.choice.node.id in overfull],
        )

    def _undo(self, landing: Landing) -> None:
        order, eviction = landing.order, landing.choice.eviction
        self.world.release(landing.allocation)
        for victim in eviction.victims if eviction else ():
            self.world.hold(victim)
        if order.kind == "replace" and order.previous:
            self.world.hold(order.previous)
        queue = self._queues[landing.allocation.group]
        queue.unordered = True
        queue.retry(order)

    def _record(self, landings: list[Landing]) -> None:
        world = self.world
        for landing in landings:
            order, choice, new = landing.order, landing.choice, landing.allocation
            node = choice.node
            if order.kind == "place":  # as `World.record` would, for the commonest case
                landing.action = Action(
                    "place", world.wave, None, new, None, node, order.reason, False, choice.scores
                )
                world.actions.append(landing.action)
            else:
                reason = f"a canary: {order.reason}" if order.canary else order.reason
                landing.action = world.record(
                    order.kind, order.previous, new, reason, scores=choice.scores
                )
            self._queues[new.group].landings.append(landing)
            if choice.eviction:
                self._record_evictions(landing, choice.eviction)

    def _record_evictions(self, landing: Landing, eviction: Eviction) -> None:
        for victim, priority in zip(eviction.victims, eviction.priorities, strict=True):
            why = f"preempted by {self.job.id} (priority {self.job.priority} over {priority})"
            if victim.desired == "run":  # one that is stopping anyway loses nothing
                landing.evictions += (self.world.record("evict", victim, None, why),)
                self._on_eviction(victim, "eviction", f"evicted from {landing.choice.node.name}")
