"""Whether a cluster still survives the loss of some nodes. The planner simulates each loss.

Losses can be too many to try, so the hardest go first and the work is bounded.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from itertools import chain, combinations, islice, zip_longest
from typing import NamedTuple

from embedded_agent.analysis.node_sets import NODE, domains, kind_of
from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.analysis.trials import GroupKey, Progress, telling_trial
from embedded_agent.model.draft import Draft, LoseNode
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import ShouldStop

_MOST_DISPLACED = 12_000  # allocations, over all the losses that are tried
_FEWEST_TRIED, _MOST_TRIED = 8, 1000
# A final verdict can take 200 runs. Up to so many losses all get one; of more, the hardest do.
_ALL_PROVED, _HARDEST_PROVED = 16, 8
_NODES_PROVED = 2000  # the nodes of the cluster, times the losses proved
_EARLIER_LOSSES_COMPARED = 3

Lost = tuple[str, ...]  # domains, as `node_sets.domains` names them


class Weakness(NamedTuple):
    lost: Lost
    name: str  # of what is lost, for people
    short: dict[Queue, int]  # how many allocations each group is left short of

    @property
    def unplaced(self) -> int:
        return sum(self.short.values())


class Coverage(NamedTuple):
    possible: int  # losses
    tried: int  # with a simulated run
    proved: int  # with a final verdict


class Losses:
    def __init__(
        self,
        state: ClusterState,
        count: int,
        by: str,
        should_stop: ShouldStop | None,
        whole: ClusterState | None = None,
    ) -> None:
        """`whole` is the cluster with the nodes that have gone, which may be all that have `by`."""
        self._state, self._by, self._should_stop = state, by, should_stop
        self._domains = {
            name: left
            for name, nodes in domains(whole or state, by).items()
            if (left := [node for node in nodes if node.id in state.nodes])
        }
        self._count = min(count, len(self._domains))
        self._known: dict[tuple[Lost, bool], Weakness] = {}
        share_lost = self._count / max(1, len(self._domains))
        affordable = int(_MOST_DISPLACED / max(1, share_lost * len(list(state.allocations()))))
        most = max(_FEWEST_TRIED, min(_MOST_TRIED, affordable))
        unique = dict.fromkeys(tuple(sorted(each)) for each in self._hardest_first(most))
        self.hardest = list(unique)[:most]
        proved = len(self.hardest)
        if proved > _ALL_PROVED or len(state.nodes) * proved > _NODES_PROVED:
            proved = max(1, min(_HARDEST_PROVED, _NODES_PROVED // len(state.nodes)))
        possible = math.comb(len(self._domains), self._count)
        self.coverage = Coverage(possible, len(self.hardest), proved)

    def of(self, lost: Lost, thorough: bool = False) -> Weakness:
        """What a loss leaves unplaced in one run.

        If `thorough`, that is the first of a final verdict's runs that fails.
        """
        if (lost, thorough) not in self._known:
            names = [self._domains[each][0].name if self._by == NODE else each for each in lost]
            short = self._short(Draft(tuple(LoseNode(n.id) for n in self._nodes(lost))), thorough)
            self._known[lost, thorough] = Weakness(lost, " and ".join(names), short)
        return self._known[lost, thorough]

    def hitting(self, group: GroupKey) -> Iterator[Lost]:
        hosts = {a.node_id for a in self._state.allocations_of(group[0]) if a.group == group[1]}
        return (lost for lost in self.hardest if any(n.id in hosts for n in self._nodes(lost)))

    def _short(self, draft: Draft, thorough: bool) -> dict[Queue, int]:
        state, should_stop = self._state, self._should_stop
        if not thorough:
            return planner.trial(staging.stage(state, draft), 0, should_stop).short
        plan = planner.plan(state, draft, should_stop=should_stop)
        if not plan.failed_runs:
            plan = planner.check(plan, draft, should_stop, most_failures=1)
        return telling_trial(plan, draft, should_stop).short if plan.failed_runs else {}

    def _nodes(self, lost: Lost) -> list[Node]:
        return [node for each in lost for node in self._domains[each]]

    def _hardest_first(self, most: int) -> Iterator[Lost]:
        """The largest and fullest of each kind of node, in turns."""
        kinds = defaultdict[Hashable, list[str]](list)
        for name in sorted(self._domains, key=self._weight, reverse=True):
            kinds[kind_of(self._domains[name][0])].append(name)
        in_turns = list(filter(None, chain.from_iterable(zip_longest(*kinds.values()))))
        if not kinds:
            return
        for alike in kinds.values():
            yield tuple(list(dict.fromkeys(alike + in_turns))[: self._count])
        yield from islice(combinations(in_turns, self._count), most)

    def _weight(self, name: str) -> tuple[int, float]:
        usages = [self._state.usage(node.id) for node in self._domains[name]]
        return sum(each.capacity_mhz for each in usages), sum(each.fullness for each in usages)


class Survival:
    """Compares outcomes with the state that they came from.

    What a loss left unplaced there, such as a group tied to one node, it may leave so afterwards.
    """

    def __init__(
        self, before: ClusterState, terms: Terms, progress: Progress, should_stop: ShouldStop | None
    ) -> None:
        self._terms, self._progress, self._should_stop = terms, progress, should_stop
        self._whole = before
        self._before = Losses(before, terms.survive, terms.by, should_stop)
        self._have_failed: set[Lost] = set()
        # Of the last outcome:
        self.coverage = Coverage(0, 0, 0)
        self.exposed: set[GroupKey] = set()  # left short by some loss, before as well as after

    def weakness(self, after: ClusterState) -> Weakness | None:
        """A loss that leaves more unplaced than it would have before."""
        losses = Losses(after, self._terms.survive, self._terms.by, self._should_stop, self._whole)
        self.coverage, self.exposed = losses.coverage, set()
        proved = losses.hardest[: losses.coverage.proved]
        suspects = sorted(losses.hardest, key=lambda lost: lost not in self._have_failed)
        for done, lost in enumerate(suspects):
            self._progress("trying each loss", done, len(suspects))
            thorough = lost in proved or lost in self._have_failed
            found = losses.of(lost, thorough)
            if found.short and self._is_worse(found):
                self._have_failed.add(lost)
                return found
            self.exposed.update(_by_group(found))
        return None

    def _is_worse(self, found: Weakness) -> bool:
        was = self._before.of(found.lost, thorough=True)
        if found.unplaced <= was.unplaced:
            return False
        for group, unplaced in _by_group(found).items():
            others = islice(self._before.hitting(group), _EARLIER_LOSSES_COMPARED)
            earlier = chain([was], map(self._before.of, others))
            if all(_by_group(each)[group] < unplaced for each in earlier):
                return True
        return False


def _by_group(found: Weakness) -> Counter[GroupKey]:
    return Counter({(queue.key, queue.group.name): n for queue, n in found.short.items()})


def without(state: ClusterState, node_ids: Collection[str]) -> ClusterState:
    """The cluster once these empty nodes have gone for good."""
    system_work = [each for node_id in node_ids for each in state.allocations_on(node_id)]
    return state.derive(without_nodes=node_ids, without_allocations=system_work)
