"""One run of a draft: waves of evaluations, until nothing more happens."""

from collections.abc import Callable, Iterator

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.scheduler.rollout.broker import Broker
from embedded_agent.scheduler.rollout.drain import Drainer
from embedded_agent.scheduler.rollout.queue import Cause, Queue
from embedded_agent.scheduler.rollout.waiting import jobs_told_of
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.world import World

ShouldStop = Callable[[], bool]


class Stopped(Exception):
    """The caller no longer wants the plan."""


class Run:
    """Nothing in it points back at its owner, so it is freed at once and with no collection."""

    def __init__(self, stage: Stage, seed: int, should_stop: ShouldStop | None = None) -> None:
        self.stage, self.world = stage, World(stage, seed)
        self._broker = broker = Broker(self.world, seed)
        self.rollouts = broker.rollouts
        for job in stage.jobs.values():
            broker.rollout(job)
        draining = self._displace_at_once()
        self._announce_nodes()
        if stage.wakes_blocked_jobs:
            broker.wake_all()
        drainer = Drainer(self.world, draining, self._drain)
        # Either a job's change or the drain of its nodes may be the first to act.
        self.races_a_drain = any(each.job in stage.jobs for each in draining)
        if self.races_a_drain:
            broker.play_wave([self.rollouts[key] for key in stage.jobs if self._goes_first(key)])
        drainer.begin()
        self._play(drainer, should_stop)
        self.undrained = drainer.remaining()
        # Whether chance decided more than the nodes, such as what was moved first or stopped.
        self.by_lot = drainer.by_lot or self.world.by_lot

    @property
    def queues(self) -> list[Queue]:
        return [queue for each in self.rollouts.values() for queue in each.queues.values()]

    def _displace_at_once(self) -> list[Allocation]:
        """Returns what is left for a drain to move."""
        stage, draining = self.stage, []
        for each in self._affected():
            node = self.world.node(each.node_id)
            if node.status == "down":
                self._remove(each, "loss", f"{node.name} is down")
            elif each in stage.rescheduled:
                self._remove(each, "request", "stopped on request")
            elif node.id in stage.repaired and (gone := each.cores & ~node.topology.usable):
                self._remove(each, "request", f"{cpuset.named(gone)} can no longer be used")
            elif node.drain:
                draining.append(each)
        return draining

    def _affected(self) -> Iterator[Allocation]:
        """A drain or loss from before the draft is followed only for the draft's own jobs."""
        stage, state = self.stage, self.stage.state
        found = {each.id: each for each in stage.rescheduled}
        for node_id in (*stage.nodes, *stage.repaired):
            found |= {each.id: each for each in state.allocations_on(node_id)}
        for key in stage.jobs:
            found |= {each.id: each for each in state.allocations_of(key)}
        return (each for each in found.values() if each.live and each.node_id in state.nodes)

    def _announce_nodes(self) -> None:
        changed = self.stage.nodes.values()
        self._broker.wake([node.id for node in changed if node.accepts_work])
        if self.world.rules.quirks:
            for job in jobs_told_of(self.world, list(filter(self._is_news, changed))):
                self._broker.rollout(job)

    def _is_news(self, node: Node) -> bool:
        before = self.stage.state.nodes.get(node.id)
        if before is None or before.status != node.status:
            return True
        return node.accepts_work and not before.accepts_work

    def _goes_first(self, key: JobKey) -> bool:
        """Canaries that already wait are promoted before a drain. For the rest, chance decides."""
        stage = self.stage
        is_promoted = key in stage.promoted or key in stage.promoted_groups
        is_unchanged = stage.jobs[key] is stage.state.jobs.get(key)
        return self._broker.is_jumbled or (is_promoted and is_unchanged)

    def _play(self, drainer: Drainer, should_stop: ShouldStop | None) -> None:
        broker = self._broker
        while True:
            if should_stop and should_stop():
                raise Stopped
            due = broker.due_first()
            if not due:
                drainer.step()
                due = broker.due()
            if not due and not drainer.pass_deadline():
                return
            broker.play_wave(due or broker.due())

    def _drain(self, allocation: Allocation, reason: str) -> None:
        self._remove(allocation, "drain", reason)

    def _remove(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        self.world.release(allocation)
        self._broker.displace(allocation, cause, reason)
