"""What new nodes can do for a group that a run leaves short. It steers the search, and no more."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from embedded_agent.analysis.capacity.losses import Loss
from embedded_agent.analysis.capacity.offers import Offer
from embedded_agent.analysis.headroom.slots import Slots
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import RESOURCES
from embedded_agent.scheduler.rollout.queue import Queue

_RANKS: dict[str, int] = {name: rank for rank, name in enumerate(RESOURCES)}


class Shortfall(NamedTuple):
    queue: Queue
    unplaced: int
    offers: tuple[Offer, ...]  # those that would take some of it


def offers_for(queue: Queue, offers: Sequence[Offer], lost: Loss) -> list[Offer]:
    if not queue.blocked:  # it is not room that it lacks
        return []
    group = queue.key, queue.group.name
    return [
        each
        for each in offers
        if group in each.takes and each.within not in lost and not _rule_against(queue, each.idle)
    ]


def nodes_needed(offer: Offer, shortfalls: Sequence[Shortfall]) -> float:
    """A first guess, by the resource of which the groups together would take the most."""
    shares: dict[str, float] = dict.fromkeys(RESOURCES, 0.0)
    most_alone = 0.0
    for queue, unplaced, _ in shortfalls:
        placer = queue.placer
        bounds = Slots(placer.demand, placer.world.rules).bounds(offer.idle)
        for name, slots in bounds.items():
            shares[name] += unplaced / max(1, slots)
        for limit in placer.limits:
            most_alone = max(most_alone, unplaced / limit.most)
    return max(most_alone, *shares.values())


def what_binds(queue: Queue, node_ids: Collection[str]) -> str:
    """What keeps the group off most of these nodes, or if none suits it, off most that do."""
    placer = queue.placer
    suitable = placer.candidates.ordered
    counts = Counter[str]()
    for node_id in [each for each in suitable if each in node_ids] or suitable:
        usage = placer.world.usage[node_id]
        if rule := _rule_against(queue, usage):
            counts[rule] += 1
        else:
            counts.update(each.dimension for each in placer.demand.shortages(usage))
    return min(counts, key=lambda name: (-counts[name], _RANKS.get(name, -1)), default="nodes")


def why_none_helps(queue: Queue, offers: Sequence[Offer], lost: Loss) -> str:
    if queue.job.on_every_node:
        return "a system job needs its room on the nodes that there are"
    if not offers:
        return "no node is on offer"
    placer, left = queue.placer, list(offers)
    for rule in (*placer.needs.scope, *placer.needs.filters):
        left = [each for each in left if rule.passes(each.idle.node)]
        if not left:
            verb = "meet" if rule.constraint else "have"
            if rule in placer.needs.scope:
                verb = "be in"
            return f"no new node would {verb} {rule.label}"
    left = [each for each in left if each.within not in lost]
    if not left:
        return "every new node that suits it would be lost as well"
    roomy = [each for each in left if placer.demand.fits(each.idle)]
    if not roomy:
        return _too_large(queue, left)
    rules = [_rule_against(queue, each.idle) for each in roomy]
    if all(rules):
        return f"no new node would pass its {rules[0]} rule"
    return "it stays short even beside an empty node"


def _too_large(queue: Queue, offers: Sequence[Offer]) -> str:
    nearest = [(queue.placer.demand.shortages(each.idle)[-1], each) for each in offers]
    (dimension, needed, available), offer = max(
        nearest, key=lambda pair: pair[0].available / pair[0].needed
    )
    if dimension == "ports":
        return "a port that it needs is reserved, or held by a system job, on every new node"
    need, has = RESOURCES[dimension].need(needed), RESOURCES[dimension].amount(available)
    return f"it needs {need}, and an empty new node has at most {has} ({offer.name})"


def _rule_against(queue: Queue, usage: Usage) -> str:
    placer = queue.placer
    for limit in placer.limits:
        if not limit.allows(usage.node):
            return limit.label.partition(" ")[0]
    if all(placer.volumes.bar(usage.node, each.index, each.previous) for each in queue.blocked):
        return "volumes"
    return ""
