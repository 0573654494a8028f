"""The search for a large set of nodes that can be drained at once.

It starts from too many. A run that fails names the groups that are left short, so the nodes to
keep in service are those that run them, and a few runs lead to a set that fits.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.trials import GroupKey, Trials
from embedded_agent.model.draft import Draft, DrainNode
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.scheduler import planner
from embedded_agent.scheduler.planner import Trial

# Trying one more node drains the whole set again, so a large set gets fewer such tries.
_DRAINS_FOR_TOPPING_UP = 200
# A set that fails by chance is full to the brim. It gives up this share, and then twice as much.
_FIRST_SHARE_GIVEN_UP = 1 / 32
_LARGE_SET = 200
_SMALL_SHARE = 1 / 8  # of a set: keeping up to so many nodes needlessly beats several more runs


class Batch(NamedTuple):
    nodes: tuple[Node, ...] = ()
    moves: int = 0  # allocations that migrate
    evictions: int = 0

    @classmethod
    def of(cls, nodes: Iterable[Node], plan: Plan) -> "Batch":
        kinds = Counter([each.kind for each in plan.actions])
        return cls(tuple(sorted(nodes, key=by_name)), kinds["migrate"], kinds["evict"])


def drains(nodes: Iterable[Node]) -> Draft:
    """A draft that drains the nodes in order of name, so that one set always gives one draft."""
    return Draft(tuple(DrainNode(node.id) for node in sorted(nodes, key=by_name)))


def drainable(
    trials: Trials, nodes: Sequence[Node], at_most: int = 0, more_than: int = 0
) -> tuple[Batch, Plan] | None:
    """Some of the nodes, the earlier ones by preference, and the final plan in which they fit.

    None if it finds no set of `more_than` that many. With 0, no node can be drained even alone.
    """
    return _Search(trials, list(nodes), at_most or len(nodes)).run(more_than)


class _Search:
    def __init__(self, trials: Trials, nodes: list[Node], most: int) -> None:
        self._trials, self._nodes, self._most = trials, nodes, most
        self._drains_left = _DRAINS_FOR_TOPPING_UP

    def run(self, more_than: int) -> tuple[Batch, Plan] | None:
        chosen, share = self._first_set(), _FIRST_SHARE_GIVEN_UP
        while len(chosen := self._topped_up(chosen)) > more_than:
            if plan := self._trials.proof(drains(chosen)):
                return Batch.of(chosen, plan), plan
            if hopeless := self._hopeless(chosen):
                self._nodes = _without(self._nodes, hopeless)
                chosen = self._first_set()
            else:
                most = len(chosen) - math.ceil(len(chosen) * share)
                chosen, share = self._reduced(self._reduced(chosen)[:most]), min(0.5, 2 * share)
        return None

    def _first_set(self) -> list[Node]:
        """On a large fleet, a run that drains far too many nodes is slow.

        So the first try is of as many nodes as the free room adds up to.
        """
        state, everyone = self._trials.state, self._nodes[: self._most]
        open_nodes = (node for node in state.nodes.values() if node.accepts_work)
        free = math.ceil(sum(1 - state.usage(node.id).fullness for node in open_nodes))
        if _LARGE_SET < free < len(everyone):
            chosen = self._reduced(everyone[:free])
            if len(chosen) < free:
                return chosen
        return self._reduced(everyone)

    def _reduced(self, chosen: list[Node]) -> list[Node]:
        """As many of the nodes as pass the quick look."""
        while chosen and (failure := self._trials.failure(drains(chosen))):
            chosen = _without(chosen, self._to_keep(chosen, failure))
        return chosen

    def _to_keep(self, chosen: list[Node], failure: Trial) -> list[Node]:
        """The last of the nodes that run what is short: enough to hold what is missing.

        Where much is missing, half is enough for a step: a node that stays also lends its room.
        """
        is_little = sum(failure.short.values()) <= len(chosen) * _SMALL_SHARE
        missing = Counter[GroupKey]()
        for queue, unplaced in failure.short.items():
            missing[queue.key, queue.group.name] = (
                unplaced if is_little else math.ceil(unplaced / 2)
            )
        kept = []
        for node in reversed(chosen):
            here = self._groups_on(node)
            if any(missing[group] > 0 for group in here):
                kept.append(node)
                missing.subtract(here)
        return kept or chosen[-1:]  # what is short was evicted from nodes that stay

    def _topped_up(self, chosen: list[Node]) -> list[Node]:
        """With the other nodes that pass the quick look, added one at a time.

        Those that run a group which a try has left short wait until the others have been tried.
        """
        others = _without(self._nodes, chosen)
        while others and len(chosen) < self._most and len(chosen) <= self._drains_left:
            node = others.pop(0)
            self._drains_left -= len(chosen)
            if failure := self._trials.failure(drains([*chosen, node])):
                short = {(queue.key, queue.group.name) for queue in failure.short}
                others.sort(key=lambda each: not short.isdisjoint(self._groups_on(each)))
            else:
                chosen = [*chosen, node]
        return chosen

    def _hopeless(self, chosen: list[Node]) -> list[Node]:
        """The nodes, of a set whose proof has failed, that no smaller set could hold either."""
        trials = self._trials
        if len(chosen) == 1:
            return chosen
        if trials.worth_another_attempt:  # it failed for want of room
            return []
        plans = (planner.plan(trials.state, drains([n]), 0, trials.should_stop) for n in chosen)
        pairs = zip(chosen, plans, strict=True)
        return [node for node, plan in pairs if any(each.decides for each in plan.notices)]

    def _groups_on(self, node: Node) -> list[GroupKey]:
        return [(each.job, each.group) for each in self._trials.state.usage(node.id).allocations]


def _without(nodes: list[Node], unwanted: Iterable[Node]) -> list[Node]:
    ids = {node.id for node in unwanted}
    return [node for node in nodes if node.id not in ids]
