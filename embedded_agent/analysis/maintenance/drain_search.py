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


class Batch(NamedTuple):
    nodes: tuple[Node, ...] = ()
    moves: int = 0  # allocations that migrate
    evictions: int = 0

    @classmethod
    def of(cls, nodes: Iterable[Node], plan: Plan) -> "Batch":
        kinds = Counter([each.kind for each in plan.actions])
        return cls(tuple(sorted(nodes, key=by_name)), kinds["migrate"], kinds["evict"])


def drains(nodes: Iterable[Node]) -> Draft:
    """In the order of their names, so that one set of nodes is always the same draft."""
    return Draft(tuple(DrainNode(node.id) for node in sorted(nodes, key=by_name)))


def drainable(
    trials: Trials, nodes: Sequence[Node], at_most: int = 0, more_than: int = 0
) -> tuple[Batch, Plan] | None:
    """Some of the nodes, the earlier ones by preference, and the final plan in which they fit.

    None if it finds no set of `more_than` that many. With 0, no node can be drained even alone.
    """
    among, most = list(nodes), at_most or len(nodes)
    while True:
        chosen = _topped_up(trials, _reduced(trials, among[:most]), among, most)
        if len(chosen) <= more_than:
            return None
        share = _FIRST_SHARE_GIVEN_UP
        while not (plan := trials.proof(drains(chosen))):
            if hopeless := _hopeless(trials, chosen):
                among = _without(among, hopeless)
                break
            fewer = _fewer(trials, chosen, math.ceil(len(chosen) * share))
            chosen, share = _reduced(trials, fewer) or chosen[:1], min(0.5, 2 * share)
            if len(chosen) <= more_than:
                return None
        if plan:
            return Batch.of(chosen, plan), plan


def _reduced(trials: Trials, chosen: list[Node]) -> list[Node]:
    """As many of the nodes as pass the quick look."""
    while chosen and (failure := trials.failure(drains(chosen))):
        chosen = _without(chosen, _to_keep(trials, chosen, failure))
    return chosen


def _to_keep(trials: Trials, chosen: list[Node], failure: Trial) -> list[Node]:
    """The last of the nodes that run what is short: enough to hold half of what is missing.

    Half, because a node that stays also lends its free room to the rest.
    """
    missing = Counter[GroupKey]()
    for queue, unplaced in failure.short.items():
        missing[queue.key, queue.group.name] = math.ceil(unplaced / 2)
    kept = []
    for node in reversed(chosen):
        here = _groups_on(trials, node)
        if any(missing[group] > 0 for group in here):
            kept.append(node)
            missing.subtract(here)
    return kept or chosen[-1:]  # what is short was evicted from nodes that stay


def _topped_up(trials: Trials, chosen: list[Node], among: list[Node], most: int) -> list[Node]:
    """With the other nodes that pass the quick look, added one at a time.

    Those that run a group which a try has left short wait until the others have been tried.
    """
    others, drained = _without(among, chosen), 0
    while others and len(chosen) < most and drained + len(chosen) <= _DRAINS_FOR_TOPPING_UP:
        node = others.pop(0)
        drained += len(chosen)
        if failure := trials.failure(drains([*chosen, node])):
            short = {(queue.key, queue.group.name) for queue in failure.short}
            others.sort(key=lambda each: not short.isdisjoint(_groups_on(trials, each)))
        else:
            chosen = [*chosen, node]
    return chosen


def _hopeless(trials: Trials, chosen: list[Node]) -> list[Node]:
    """Of a set whose proof has failed, the nodes that no smaller set could hold either."""
    if len(chosen) == 1:
        return chosen
    if trials.worth_another_attempt:  # it failed for want of room
        return []
    plans = (planner.plan(trials.state, drains([n]), 0, trials.should_stop) for n in chosen)
    pairs = zip(chosen, plans, strict=True)
    return [node for node, plan in pairs if any(each.decides for each in plan.notices)]


def _fewer(trials: Trials, chosen: list[Node], count: int) -> list[Node]:
    """Less the nodes that the failed run points to, and less at least `count`."""
    most = len(chosen) - count
    if failure := trials.failure(drains(chosen)):
        chosen = _without(chosen, _to_keep(trials, chosen, failure))
    return chosen[:most]


def _groups_on(trials: Trials, node: Node) -> list[GroupKey]:
    return [(each.job, each.group) for each in trials.state.usage(node.id).allocations]


def _without(nodes: list[Node], unwanted: Iterable[Node]) -> list[Node]:
    ids = {node.id for node in unwanted}
    return [node for node in nodes if node.id not in ids]
