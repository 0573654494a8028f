"""Why an order found no room, in one sentence."""

from collections import Counter

from embedded_agent.model.resources import Port
from embedded_agent.model.text import plural
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import RESOURCES, Dimension
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Order
from embedded_agent.scheduler.verdict.surprises import why_room_goes_unused


def why_no_candidates(placer: Placer) -> str:
    world = placer.world
    everywhere = {**world.state.nodes, **world.stage.nodes}
    nodes = [node for node in everywhere.values() if node.accepts_work]
    if not nodes:
        return "no node is ready and eligible"
    for each in (*placer.needs.scope, *placer.needs.filters):
        passing = list(filter(each.passes, nodes))
        if not passing:
            verb = "meets" if each.constraint else "has"
            if each in placer.needs.scope:
                verb = "is in"
            narrowed = len(nodes) < len(everywhere)
            kind = "otherwise suitable node" if narrowed else "node"
            return f"no {kind} {verb} {each.label}"
        nodes = passing
    return "no node suits it"


def why_no_room(placer: Placer, orders: list[Order]) -> str:
    if not placer.candidates.ids:
        return why_no_candidates(placer)
    order, world = orders[0], placer.world
    node_ids = [each.node_id for each in orders] if order.node_id else placer.candidates.ordered
    usages = {node_id: world.usage[node_id] for node_id in node_ids}
    old = order.previous if order.kind == "replace" else None
    if old and old.node_id in usages:
        usages[old.node_id] = usages[old.node_id].minus(old)

    barred: Counter[str] = Counter()
    if placer.limits or placer.volumes.may_bar or world.stage.reservation_conflicts:
        for node_id, usage in list(usages.items()):
            if bar := _bar(placer, usage, order):
                barred[bar] += 1
                del usages[node_id]
    where = "other node" if barred else "node"
    if order.node_id:
        where = "such node"
    parts = [f"{bar} rules out {plural(count, 'node')}" for bar, count in barred.items()]
    if left := list(usages.values()):
        parts += [_shortage(placer, left, where), why_room_goes_unused(placer, left)]
    return "; ".join(filter(None, parts))


def _bar(placer: Placer, usage: Usage, order: Order) -> str:
    if placer.has_reservation_conflict(usage):
        return "an allocation on a reserved core or port"
    old = placer.world.node(order.previous.node_id) if order.previous else None
    for limit in placer.limits:
        value = limit.tally.value_of
        own = order.kind == "replace" and old is not None and value(old) == value(usage.node)
        if not limit.allows(usage.node, besides=own):
            return limit.label
    if lacking := placer.volumes.lacking(usage.node, order.index):
        return f"the need for {lacking}"
    return placer.volumes.bar(usage.node, order.index, order.previous)


def _shortage(placer: Placer, usages: list[Usage], where: str) -> str:
    lacking = Counter[Dimension]()
    for dimension, measure in reversed(placer.demand.measures.items()):  # cores before their MHz
        measured = list(map(measure, usages))
        lacking[dimension] = sum([needed > available for needed, available in measured])
        if lacking[dimension] < len(usages) or dimension == "allocations":
            continue
        if dimension == "ports":
            port = placer.demand.assign_ports(usages[0])
            number = port.value if isinstance(port, Port) else 0
            taken = f"port {number}, which is taken" if number else "a dynamic port; none is free"
            return f"needs {taken} on every {where}"
        best = max(range(len(usages)), key=lambda at: measured[at][1] - measured[at][0])
        resource, name = RESOURCES[dimension], usages[best].node.name
        need, has = resource.need(measured[best][0]), resource.amount(measured[best][1])
        if len(usages) == 1:
            return f"needs {need}; {name} has {has}"
        return f"needs {need}; the most on any {where} is {has} ({name})"
    counts = [f"{count:,} with {RESOURCES[name].lack}" for name, count in (+lacking).most_common()]
    return f"no node has room: {', '.join(counts)}" if counts else "the room comes too late"
