"""One evaluation's orders are put on nodes, checked as the leader would, and recorded."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Action
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import COMPARABLE
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.rollout.property_counts import PlanSoFar, has_distinct_property
from embedded_agent.scheduler.rollout.queue import Cause, Order, Placement, Queue
from embedded_agent.scheduler.world import World

Displace = Callable[[Allocation, Cause, str], None]
_SERVICE_ATTEMPTS, _BATCH_ATTEMPTS = 5, 2  # with no progress, before an evaluation fails


class PlanApplier:
    """The leader takes or rejects all that a plan does to one node."""

    def __init__(self, world: World, job: Job, queues: Mapping[str, Queue]) -> None:
        self._world, self._job, self._queues = world, job, queues
        self._miscounts = world.rules.quirks and has_distinct_property(job)
        self._actions_read = 0
        self._thrown_away: list[Action] = []  # stops and updates in place, on rejected nodes

    def apply(self, queues: list[Queue], first_action: int, on_eviction: Displace) -> bool:
        """False if the evaluation fails. Its actions are the world's from `first_action` on."""
        attempts = _BATCH_ATTEMPTS if self._job.runs_to_completion else _SERVICE_ATTEMPTS
        fruitless, rejections = 0, []
        while True:
            placements = self._attempt(queues)
            accepted, rejected = placements, []
            if nodes := self._rejected_nodes(placements, first_action):
                accepted = [each for each in placements if each.choice.node.id not in nodes]
                rejected = [each for each in placements if each.choice.node.id in nodes]
            for placement in reversed(rejected):
                self._undo(placement, nodes)
            self._record(accepted, on_eviction)
            for queue in queues:
                queue.finish()
            self._actions_read = len(self._world.actions)
            if not rejected:
                return True
            rejections.append(nodes)
            fruitless = 0 if accepted else fruitless + 1
            if fruitless == attempts:
                for placement in rejected:
                    self._queues[placement.allocation.group].give_up(placement.order)
                self._throw_away(first_action, set.intersection(*rejections))
                return False
            self._world.let_stop_slowly(but_on=nodes)

    def submit_again(self) -> None:
        """Begin an evaluation by submitting again what the leader threw away in the last."""
        world = self._world
        for action in self._thrown_away:
            if (old := action.old) and old.id in world.census(old.job).of(old.group):
                world.release(old)
                if action.new:
                    world.hold(action.new)
                world.record(action.kind, old, action.new, action.reason)
        self._thrown_away.clear()

    def _attempt(self, queues: list[Queue]) -> list[Placement]:
        for queue in queues:
            queue.prepare()
            for placer in queue.placers.values():
                placer.begin_evaluation()
        plan = self._plan_so_far(queues)
        waves = {queue: queue.replacements() for queue in queues if queue.outdated}
        if not waves:
            return self._place_new(queues, plan)
        if not self._job.on_every_node:
            return self._replace(waves, plan) + self._place_new(queues, plan)
        # A system job stops its whole wave first, and fills its vacancies ahead of that wave.
        waves = {queue: self._stop_first(orders, plan) for queue, orders in waves.items()}
        return self._place_new(queues, plan) + self._replace(waves, plan)

    def _stop_first(self, orders: Iterator[Order], plan: PlanSoFar | None) -> Iterator[Order]:
        wave = list(orders)
        for old in filter(None, (order.previous for order in wave)):
            self._world.release(old)
            if plan:
                plan.stopped.append(old)
        return iter(wave)

    def _replace(
        self, waves: Mapping[Queue, Iterator[Order]], plan: PlanSoFar | None
    ) -> list[Placement]:
        placements = []
        for queue, orders in waves.items():
            placements += self._one_by_one(queue, orders, plan)
        return placements

    def _place_new(self, queues: list[Queue], plan: PlanSoFar | None) -> list[Placement]:
        placements = []
        for queue in queues:
            if together := queue.unopposed():
                placements += self._place(queue, queue.placer, together)
            placements += self._one_by_one(queue, queue.new_orders(), plan)
        return placements

    def _plan_so_far(self, queues: list[Queue]) -> PlanSoFar | None:
        """None where no count can stray."""
        if not self._miscounts:
            return None
        actions = self._world.actions[self._actions_read :]
        own = [each for each in actions if each.allocation.job == self._job.key]
        stopped = [each.allocation for each in own if each.kind == "stop"]
        stopped += [each for queue in queues for each in queue.predecessors()]
        return PlanSoFar(stopped, [each.allocation for each in own if each.kind == "update"])

    def _one_by_one(
        self, queue: Queue, orders: Iterator[Order], plan: PlanSoFar | None
    ) -> list[Placement]:
        placements = []
        for order in orders:
            is_running = order.previous and order.previous.id in queue.live
            replaced = order.previous if is_running else None
            if replaced:
                self._world.release(replaced)
            if plan is None:
                placer, choice = queue.choose(order)
            else:
                with plan.miscounting(queue.placer, replaced):
                    placer, choice = queue.choose(order)
            if choice is None:
                queue.fail(order)
                continue
            for victim in _victims(choice):
                self._world.release(victim)
            placements += self._place(queue, placer, [(order, choice)])
            if plan:
                plan.add(replaced, placements[-1].allocation)
        return placements

    def _place(
        self, queue: Queue, placer: Placer, chosen: list[tuple[Order, Choice]]
    ) -> list[Placement]:
        new_id, request, placements = self._world.new_id, placer.demand, []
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
                request.memory_mb,
                request.disk_mb,
                grant.cores,
                grant.ports,
                grant.devices,
                mbits=grant.mbits,
                task_cores=grant.task_cores,
            )
            if order.canary:
                allocation = structs.replace(allocation, canary=True)
            placements.append(Placement(order, choice, allocation))
        self._world.add([each.allocation for each in placements], queue.census)
        return placements

    def _rejected_nodes(self, placements: list[Placement], first_action: int) -> set[str]:
        """The nodes whose placements the leader rejects.

        Only too small an eviction can overfill a node.
        """
        world = self._world
        cleared = {each.choice.node.id for each in placements if each.choice.eviction}
        if not cleared:
            return cleared
        overfull = {each for each in cleared if self._is_overfull(world.usage[each])}
        if not (overfull and self._job.all_at_once):
            return overfull
        earlier = (action.old for action in world.actions[first_action:])
        ended = filter(None, (*earlier, *(each.order.previous for each in placements)))
        return {each.choice.node.id for each in placements} | {each.node_id for each in ended}

    def _is_overfull(self, usage: Usage) -> bool:
        """Whether the leader finds the node overfull.

        Unlike the scheduler, it leaves out what is stopping.
        """
        staying = (each for each in usage.allocations if each.desired == "run")
        return _is_short(usage) and _is_short(Usage.of(usage.node, staying, self._world.rules))

    def _undo(self, placement: Placement, rejected_nodes: set[str]) -> None:
        world, order = self._world, placement.order
        queue = self._queues[placement.allocation.group]
        queue.unordered = True
        world.release(placement.allocation)
        for victim in _victims(placement.choice):
            world.hold(victim)
        if order.kind == "replace" and order.previous:
            if order.previous.node_id not in rejected_nodes:
                reason = f"{order.reason}: it is stopped, and its replacement is rejected"
                world.record("stop", order.previous, None, reason)
                return
            world.hold(order.previous)
        queue.retry(order)

    def _throw_away(self, first_action: int, node_ids: set[str]) -> None:
        for action in self._world.actions[first_action:]:
            old = action.old
            if old and old.node_id in node_ids and action.kind in ("stop", "update"):
                self._world.take_back(action)
                self._thrown_away.append(action)

    def _record(self, placements: list[Placement], on_eviction: Displace) -> None:
        world = self._world
        for placement in placements:
            order, choice, new = placement.order, placement.choice, placement.allocation
            node, queue = choice.node, self._queues[new.group]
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
            queue.placements.append(placement)
            if order.previous:
                queue.note_successor(order.previous, new)
            if choice.eviction:
                self._record_evictions(placement, on_eviction)

    def _record_evictions(self, placement: Placement, on_eviction: Displace) -> None:
        job, choice = self._job, placement.choice
        assert choice.eviction
        for victim, priority in zip(_victims(choice), choice.eviction.priorities, strict=True):
            if victim.desired == "run":  # one that is stopping anyway loses nothing
                why = f"preempted by {job.id} (priority {job.priority} over {priority})"
                placement.evictions += (self._world.record("evict", victim, None, why),)
                on_eviction(victim, "eviction", f"evicted from {choice.node.name}")


def _is_short(usage: Usage) -> bool:
    return any(each.free(usage) < 0 for each in COMPARABLE)


def _victims(choice: Choice) -> tuple[Allocation, ...]:
    return choice.eviction.victims if choice.eviction else ()
