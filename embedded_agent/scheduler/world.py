"""The cluster during one simulated run: a state, and whatever the run has changed in it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import count, filterfalse
from random import Random
from typing import TypeVar

from msgspec import structs

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Action, ActionKind, Score
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.census import Census, Roll
from embedded_agent.scheduler.placement.feasibility import Candidates, Feasibility
from embedded_agent.scheduler.placement.handovers import has_handed_over
from embedded_agent.scheduler.staging import Stage

T = TypeVar("T")


class Usages(dict[str, Usage]):
    """What is left on each node, by its ID, starting from before the first wave."""

    def __init__(self, stage: Stage) -> None:
        state = stage.state
        self._unchanged = state.usage
        self.update(state.usages_so_far())
        for node in stage.nodes.values():
            self[node.id] = Usage.of(node, state.allocations_on(node.id), state.rules)

    def __missing__(self, node_id: str) -> Usage:
        usage = self[node_id] = self._unchanged(node_id)
        return usage


def _ids(stem: int) -> Iterator[str]:
    """Shaped like Nomad's, whose first eight digits tell allocations apart."""
    head, digits = stem & 0xFFFFFFFF, f"{stem:024x}"
    tail = f"-{digits[:4]}-{digits[4:8]}-{digits[8:12]}-{digits[12:]}"
    while True:
        head = (head + 0x9E3779B1) & 0xFFFFFFFF
        yield head.to_bytes(4).hex() + tail


class World:
    def __init__(self, stage: Stage, seed: int = 0) -> None:
        self.stage, self.state, self.rules = stage, stage.state, stage.state.rules
        self.rng, self._seed = Random(seed), seed
        self.wave = 1
        self.usage = Usages(stage)
        self.actions: list[Action] = []
        self.added: dict[str, Allocation] = {}
        self.removed: dict[str, Allocation] = {}
        self.freed: list[str] = []  # every node on which room has appeared, in order
        self.stops = 0  # grows whenever room has appeared for good
        self.reported_on: list[str] = []  # the node of each allocation that has ended, in order
        self.by_lot = False  # whether chance decided more than which fitting node was taken
        self.next_index = count(stage.state.index + 1).__next__
        self._censuses: dict[JobKey, Census] = {}
        self._just_stopped: list[Allocation] = []
        self._stopping: list[Allocation] = []
        self.handovers: set[str] = set()  # the nodes on which one may be under way
        for each in stage.stopping:
            self._begin_stopping(each, self.usage[each.node_id].allocations)
        self.new_id = _ids(Random(f"{stage.state.index}/{seed}").getrandbits(96)).__next__

    def node(self, node_id: str) -> Node:
        return self.stage.nodes.get(node_id) or self.state.nodes[node_id]

    def job(self, key: JobKey) -> Job | None:
        return self.stage.jobs.get(key) or self.state.jobs.get(key)

    def job_of(self, allocation: Allocation) -> Job | None:
        """The version that an allocation runs, or failing that the job as it is now."""
        job = self.job(allocation.job)
        if job and job.version == allocation.job_version:
            return job
        return self.state.job_of(allocation) or job

    def census(self, key: JobKey) -> Census:
        census = self._censuses.get(key)
        if census is None:
            roll = self.state.from_job(key, Roll, lambda: Roll(self.state, key))
            census = self._censuses[key] = Census(roll, self.stage.node)
        return census

    def candidates(self, feasibility: Feasibility) -> Candidates:
        """Worked out once for the state's nodes, then mended for the few that the draft changes."""
        found, changed = self._candidates_before(feasibility), self.stage.nodes
        if not changed:
            return found
        if feasibility.key not in self.stage.candidates:
            was = feasibility.candidates(filter(None, map(self.state.nodes.get, changed)))
            now = feasibility.candidates(changed.values())
            kept = tuple(filterfalse(was.ids.__contains__, found.ordered))
            self.stage.candidates[feasibility.key] = Candidates(
                found.ids - was.ids | now.ids,
                kept + now.ordered,
                found.in_scope - was.in_scope + now.in_scope,
            )
        return self.stage.candidates[feasibility.key]

    def _candidates_before(self, feasibility: Feasibility) -> Candidates:
        nodes = self.state.nodes.values()
        return self.state.from_nodes(feasibility.key, lambda: feasibility.candidates(nodes))

    def sift(
        self, feasibility: Feasibility, question: Hashable, passes: Callable[[Usage], bool]
    ) -> set[str]:
        """The candidates that pass a test which no node begins to pass unless room is freed.

        The many runs that drain or lose nodes of one state share those that passed at first.
        """
        state, usages, possible = self.state, self.usage, self.candidates(feasibility).ids

        def at_first() -> list[str]:
            candidates = self._candidates_before(feasibility).ordered
            return [each for each in candidates if passes(state.usage(each))]

        if not self.stage.jobs:  # a new version could make the test another
            passed = state.from_usage((feasibility.key, question), at_first)
            possible &= {*passed, *self.freed, *self.stage.nodes}
        return {each for each in possible if passes(usages[each])}

    def add(self, allocations: list[Allocation], census: Census) -> None:
        """Put new allocations of one job on their nodes."""
        usages, added = self.usage, self.added
        for each in allocations:
            usages[each.node_id] = usages[each.node_id].plus(each)
            added[each.id] = each
        census.add(allocations)

    def hold(self, allocation: Allocation) -> None:
        """Put back one that was released, as it was or changed."""
        if not allocation.live:  # it is on its way out in any case
            self.usage[allocation.node_id] = self.usage[allocation.node_id].plus(allocation)
            return
        self.add([allocation], self.census(allocation.job))
        if self.removed.get(allocation.id) is allocation:
            del self.removed[allocation.id], self.added[allocation.id]

    def release(self, allocation: Allocation) -> None:
        self._free(allocation)
        if not allocation.live:
            return
        self.census(allocation.job).remove(allocation)
        if not self.added.pop(allocation.id, None):
            self.removed[allocation.id] = allocation

    def update(self, old: Allocation, new: Allocation, without: Usage) -> None:
        """Put a live allocation's next version in its place. `without` is `usage_without(old)`."""
        self.usage[old.node_id] = without.plus(new)
        self.freed.append(old.node_id)
        self.census(old.job).update(new)
        if not self.added.pop(old.id, None):
            self.removed[old.id] = old
        self.added[new.id] = new

    def usage_without(self, allocation: Allocation) -> Usage:
        usage = self.usage[allocation.node_id].minus(allocation)
        if cores := allocation.cores:
            for each in usage.allocations:
                if each.cores & cores:  # it has been given the same ones already
                    return Usage.of(usage.node, usage.allocations, self.rules)
        return usage

    def _free(self, allocation: Allocation) -> None:
        self.usage[allocation.node_id] = self.usage_without(allocation)
        self.freed.append(allocation.node_id)

    def record(
        self,
        kind: ActionKind,
        old: Allocation | None,
        new: Allocation | None,
        reason: str,
        certain: bool = False,
        scores: tuple[Score, ...] = (),
    ) -> Action:
        from_node = self.usage[old.node_id].node if old else None
        node = self.usage[new.node_id].node if new else None
        action = Action(kind, self.wave, old, new, from_node, node, reason, certain, scores)
        self.actions.append(action)
        if old and kind != "update":
            self._just_stopped.append(old)
            self.stops += 1
        return action

    def stop(self, allocation: Allocation, reason: str, certain: bool = True) -> None:
        self.release(allocation)
        self.record("stop", allocation, None, reason, certain)

    def take_back(self, action: Action) -> None:
        """Undo a stop or an update in place."""
        assert action.old
        self.actions = [each for each in self.actions if each is not action]
        if action.new:
            self.release(action.new)
        else:
            self._just_stopped.remove(action.old)
            self.stops -= 1
        self.hold(action.old)

    def in_any_order(self, items: list[T]) -> list[T]:
        """The first run keeps their order, which is the easiest to read."""
        return self.rng.sample(items, len(items)) if self._seed else items

    def toss(self) -> bool:
        """A matter of chance that falls the same way throughout a run."""
        self.by_lot = True
        return self._seed // 4 % 2 == 0

    def draw(self, allocations: list[Allocation], wanted: int) -> list[Allocation]:
        """So many of them, for where Nomad takes them in no set order."""
        if not 0 < wanted < len(allocations):
            return allocations[:wanted]
        self.by_lot = True
        return self.rng.sample(allocations, wanted)

    def let_stop_slowly(self, but_on: Collection[str] = ()) -> None:
        """Tasks take a while to end, so only the plan that stops them has their room."""
        stopped, self._just_stopped = self._just_stopped, []
        for each in stopped:
            if each.node_id in but_on:
                self._just_stopped.append(each)
            elif self.rules.quirks:
                stopping = structs.replace(each, desired="stop")
                usage = self.usage[each.node_id]
                self.usage[each.node_id] = usage.plus(stopping)
                self._begin_stopping(stopping, [a for a in usage.allocations if a.id in self.added])
                self.freed.append(each.node_id)  # to a job that evicts, it is room again

    def _begin_stopping(self, allocation: Allocation, heirs: Iterable[Allocation]) -> None:
        self._stopping.append(allocation)
        if self.rules.quirks and has_handed_over(allocation, heirs, self.job_of):
            self.handovers.add(allocation.node_id)

    def finish_stopping_some(self) -> bool:
        """Tasks end at different times. False if too few are stopping for that to matter."""
        self.let_stop_slowly()
        if len(self._stopping) < 2:
            return False
        self.rng.shuffle(self._stopping)
        for _ in range(self.rng.choice((1, self.rng.randrange(1, len(self._stopping))))):
            ended = self._stopping.pop()
            self._free(ended)
            self.reported_on.append(ended.node_id)
            self.stops += 1
        return True

    def finish_stopping(self) -> None:
        """Clients report the ends, which wakes blocked evaluations: those of the same job too."""
        for each in self._stopping:
            self._free(each)
        self.reported_on += [each.node_id for each in (*self._stopping, *self._just_stopped)]
        self.stops += len(self._stopping) + len(self._just_stopped)
        self._stopping.clear()
        self.handovers.clear()
        self._just_stopped.clear()

    def end_wave(self) -> None:
        if self.actions and self.actions[-1].wave == self.wave:
            self.wave += 1
