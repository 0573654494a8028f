"""The stages of one placement, in order: feasibility, limits, fit, score, and then preemption."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter

from msgspec import Struct

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Score
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import census
from embedded_agent.scheduler.placement.fit import Grant
from embedded_agent.scheduler.placement.handovers import is_handing_over
from embedded_agent.scheduler.placement.preemption import Eviction, Preemptor
from embedded_agent.scheduler.placement.scoring import Scorer
from embedded_agent.scheduler.placement.volumes.claims import VolumeClaims
from embedded_agent.scheduler.placement.walk import Sieve, Walk
from embedded_agent.scheduler.world import World

_SCORES_KEPT = 5
_total = attrgetter("total")


class Choice(Struct, gc=False):
    node: Node
    grant: Grant
    scores: tuple[Score, ...]
    forced: bool  # no other node could have taken it
    eviction: Eviction | None = None


class Placer:
    """Finds nodes for one version of one group. It changes nothing in the world."""

    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        self.world, self.job, self.group = world, job, group
        self.needs, self.demand = world.stage.asks(job, group)
        self.candidates = world.candidates(self.needs)
        own = world.census(job.key)
        self.limits = census.limits(job, group, own)
        self.limits_by_property = sum(not limit.tally.by_host for limit in self.limits)
        self.preempts = job.type in world.rules.preempting
        self._scorer = Scorer(job, group, self.demand, own, world.rules)
        self.volumes = VolumeClaims(world, job, group, self.candidates.ordered)
        # Whether a node with room can still be ruled out; see `allows`.
        self._has_bars = bool(self.limits or self.volumes.may_bar)
        self._walks: dict[str, Walk] = {}
        self._scored: dict[str, tuple[Usage, Score]] = {}  # by node, as it was when last judged
        self._evictions: dict[str, tuple[Usage, Choice]] = {}  # likewise, within one evaluation
        self._index = 0  # of the allocation that is being placed
        self._previous: Allocation | None = None  # and its predecessor

    @property
    def fits(self) -> Callable[[Usage], bool]:
        """The test for room, which is the plain one while no node can be in conflict."""
        if self.world.handovers or self.world.stage.reservation_conflicts:
            return self._fits_unless_in_conflict
        return self.demand.fits

    @property
    def steps(self) -> int:
        """How many nodes it has looked at."""
        return sum(walk.steps for walk in self._walks.values())

    @property
    def forgot_devices(self) -> bool:
        """Whether it found no room somewhere only as Nomad overlooks devices that it has freed."""
        return "_preemptor" in vars(self) and self._preemptor.forgot_devices

    def begin_evaluation(self) -> None:
        for walk in self._walks.values():
            walk.reshuffle()
        self.volumes.begin_evaluation()
        if "_preemptor" in vars(self):
            self._preemptor.evicted.clear()
            self._evictions.clear()

    def choose(self, index: int, previous: Allocation | None = None) -> Choice | None:
        self._index, self._previous = index, previous
        failed_on = previous.node_id if previous and previous.status == "failed" else ""
        if failed_on != self._scorer.failed_on:
            self._scorer.failed_on = failed_on
            self._scored.clear()
            self._evictions.clear()
        home = self._home(previous)
        if self.volumes.may_bar:
            return self._choose_with_volumes(home)
        return self._choose(home)

    def choose_on(self, node_id: str) -> Choice | None:
        """For system jobs, which have no choice of node."""
        choice = self._with_room_on(node_id)
        return choice if choice or not self.preempts else self._by_evicting_on(node_id)

    def choose_on_each(self, node_ids: Iterable[str]) -> list[Choice | None]:
        """A choice on each node at once; None where it must evict, or the order may matter."""
        fits, grant, score = self.fits, self.demand.grant, self._scorer.score
        return [
            Choice(usage.node, grant(usage), (score(usage),), True)
            if not self._has_bars and fits(usage)
            else None
            for usage in map(self.world.usage.__getitem__, node_ids)
        ]

    def could_stay(self, allocation: Allocation) -> bool:
        """Whether the allocation's node would take it as this version of the group."""
        usage = self.world.usage[allocation.node_id]
        return (
            (usage.node.id in self.candidates.ids or self.needs.suits(usage.node))
            and not (self._has_bars and self._bars_from_staying(usage.node, allocation))
            and self.fits(usage.minus(allocation))
        )

    def _bars_from_staying(self, node: Node, allocation: Allocation) -> bool:
        if self.volumes.bar(node, allocation.index, allocation):
            return True
        return not all(limit.allows(node, besides=1) for limit in self.limits)

    def would_take(self, node_id: str, previous: Allocation) -> bool:
        """Whether a stopped allocation's successor could go to this node, with no eviction."""
        if node_id not in self.candidates.ids or not self.fits(self.world.usage[node_id]):
            return False
        if not self._has_bars:
            return True
        self._index, self._previous = previous.index, previous
        self.volumes.begin_evaluation()
        return self.allows(node_id)

    def has_reservation_conflict(self, usage: Usage) -> bool:
        holders = self.world.stage.reservation_conflicts.get(usage.node.id)
        return holders is not None and any(each.id in holders for each in usage.allocations)

    def _is_in_conflict(self, usage: Usage) -> bool:
        if usage.node.id in self.world.handovers and is_handing_over(usage, self.world.job_of):
            return True
        return self.has_reservation_conflict(usage)

    def _fits_unless_in_conflict(self, usage: Usage) -> bool:
        return self.demand.fits(usage) and not self._is_in_conflict(usage)

    def shares_nodes_with(self, job: Job, group_name: str) -> bool:
        group = job.group(group_name)
        theirs = group and self.world.candidates(self.world.stage.asks(job, group)[0])
        return bool(theirs and not theirs.ids.isdisjoint(self.candidates.ids))

    def allows(self, node_id: str) -> bool:
        """Whether the distinct limits and the claims on volumes let this allocation be there."""
        node = self.world.usage[node_id].node
        for limit in self.limits:
            if not limit.allows(node):
                return False
        return not self.volumes.bar(node, self._index, self._previous)

    def _choose(self, home: str) -> Choice | None:
        choice = self._with_room_near(home)
        if choice or not self.preempts:
            return choice
        return (home and self._by_evicting_on(home)) or self._by_evicting()

    def _choose_with_volumes(self, home: str) -> Choice | None:
        csi, sticky = self.volumes.csi, self.volumes.sticky
        strays = sticky.draw_strays() if sticky else None
        choice = None
        if sticky and strays:  # the claimed nodes come first, as the likeliest
            choice = self._with_room_near(home)
            sticky.strays_to = strays
        choice = choice or self._choose(home)
        if sticky:
            sticky.strays_to = frozenset()
        if choice and (strays is not None or (csi and csi.took_over)):
            choice.forced = False
        return choice

    def _with_room_near(self, home: str) -> Choice | None:
        return (home and self._with_room_on(home)) or self._with_room()

    def _home(self, previous: Allocation | None) -> str:
        """A sticky or migrating disk draws an allocation to its predecessor's node."""
        disk = self.group.disk
        if not (previous and (disk.sticky or disk.migrate)):
            return ""
        node = self.world.node(previous.node_id)
        if self.world.rules.sticky_disks_stay_in_scope:
            old = self.world.job_of(previous)
            if old and (old.pool, old.datacenters) != (self.job.pool, self.job.datacenters):
                return ""
        # Before 1.11 the old node wins even from outside the job's datacenters and pool.
        suits = all(each.passes(node) for each in self.needs.filters)
        return node.id if node.accepts_work and suits else ""

    def _with_room_on(self, node_id: str) -> Choice | None:
        usage = self.world.usage[node_id]
        if not self.fits(usage) or (self._has_bars and not self.allows(node_id)):
            return None
        return Choice(usage.node, self.demand.grant(usage), (self._scorer.score(usage),), True)

    def _with_room(self) -> Choice | None:
        usages, fits, scorer, scored = self.world.usage, self.fits, self._scorer, self._scored

        def judge(node_id: str) -> Score | None:
            usage, known = usages[node_id], scored.get(node_id)
            if known and known[0] is usage:
                return known[1]
            if not fits(usage):
                return None
            score = scorer.score(usage)
            if scorer.is_local:
                scored[node_id] = usage, score
            return score

        scores, met = self._sample("room", judge, self._nodes_with_room)
        if not scores:
            return None
        node = scores[0].node
        return Choice(node, self.demand.grant(usages[node.id]), scores, forced=met == 1)

    def _nodes_with_room(self) -> set[str]:
        return self.world.sift(self.needs, ("room", self.demand), self.demand.fits)

    def _by_evicting_on(self, node_id: str) -> Choice | None:
        choice = self._eviction_on(node_id) if self.allows(node_id) else None
        return choice and self._take(choice)

    def _by_evicting(self) -> Choice | None:
        usages, choices = self.world.usage, self._evictions

        def judge(node_id: str) -> Score | None:
            known = choices.get(node_id)
            if known and known[0] is usages[node_id]:
                return known[1].scores[0]
            if not (choice := self._eviction_on(node_id)):
                return None
            choices[node_id] = usages[node_id], choice
            return choice.scores[0]

        if self._preemptor.evicted or not self._scorer.is_local:
            choices.clear()
        scores, met = self._sample("eviction", judge, self._nodes_to_evict_from)
        if not scores:
            return None
        _, best = choices.pop(scores[0].node.id)
        best.scores, best.forced = scores, met == 1
        return self._take(best)

    def _nodes_to_evict_from(self) -> set[str]:
        return self.world.sift(self.needs, ("eviction", self.demand), self._preemptor.might_clear)

    def _eviction_on(self, node_id: str) -> Choice | None:
        usage = self.world.usage[node_id]
        if self._is_in_conflict(usage) or not (eviction := self._preemptor.clear(usage)):
            return None
        score = self._scorer.score(usage, eviction.priorities)
        return Choice(usage.node, eviction.grant, (score,), True, eviction)

    def _take(self, choice: Choice) -> Choice:
        """Later evictions in this evaluation spare the groups that have already lost some.

        Nomad means to as well, but its plan does not record the groups of its victims.
        """
        assert choice.eviction
        if not self.world.rules.quirks:
            for each in choice.eviction.victims:
                self._preemptor.evicted[each.job, each.group] += 1
        return choice

    def _sample(
        self, purpose: str, judge: Callable[[str], Score | None], sieve: Sieve
    ) -> tuple[tuple[Score, ...], int]:
        if purpose not in self._walks:
            self._walks[purpose] = Walk(self.candidates.ordered, self.world.rng, self.world.freed)
        allowed = self.allows if self._has_bars else None
        scores, met = self._walks[purpose].sample(self._nodes_compared, judge, allowed, sieve)
        scores.sort(key=_total, reverse=True)
        return tuple(scores[:_SCORES_KEPT]), met

    @cached_property
    def _nodes_compared(self) -> int:
        if self._scorer.looks_widely:
            return max(self.world.rules.node_limit, self.group.count)
        if self.job.type == "batch":
            return 2
        return max(2, math.ceil(math.log2(self.candidates.in_scope or 1)))

    @cached_property
    def _preemptor(self) -> Preemptor:
        world = self.world
        return Preemptor(self.job, self.demand, world.job_of, world.rules, world.rng)
