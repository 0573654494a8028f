"""The ways in which a draft that does not fit might be changed. A new one is one more method."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import structs

from embedded_agent.analysis.headroom.slots import Slots
from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.suggestions import constraint_edits
from embedded_agent.analysis.suggestions.shortfall import Kind, Remedy, Shortfall
from embedded_agent.analysis.suggestions.size_estimates import (
    AMOUNTS,
    Estimates,
    amount_of,
    amounts_in,
)
from embedded_agent.analysis.trials import largest
from embedded_agent.analysis.why import misspellings
from embedded_agent.analysis.why.obstacles import quoted
from embedded_agent.jobspec.edits import fields_of, value_of
from embedded_agent.model.draft import AddNode, Edit, FieldValue, JobField
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Network, RequestedDevice
from embedded_agent.model.text import plural
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.constraints import DISTINCT, matcher
from embedded_agent.scheduler.placement.preemption import PRIORITY_GAP
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.staging import MOST_ADDED_NODES

Way = Callable[[], Remedy | None]  # it may be asked again, once `Trials` has learnt more

# What each is taken to cost. A smaller number costs the share of it that is given up.
_COSTS: dict[Kind, float] = {
    "rollout": 0.1,
    "numa": 0.3,
    "ports": 0.6,
    "priority": 0.7,
    "constraint": 0.8,
    "nodes": 0.85,
}
_MOST_TRIED = 4  # of priorities, datacenters, kinds of node, and groups that might give way


def ways(shortfall: Shortfall) -> Iterator[Way]:
    """The searches for a remedy: changes to the group that is to blame, and then more nodes."""
    culprits = shortfall.short[:1]
    if culprits[0].key not in shortfall.staged:  # others suffer for what the draft places
        culprits = [q for q in shortfall.run.queues if q.key in shortfall.staged and q.placements]
    for queue in culprits[:_MOST_TRIED]:
        yield from _GroupRemedies(shortfall, queue).ways()
    searches = [partial(_more_nodes, shortfall, *kind) for kind in _kinds_of_node(shortfall)]
    yield partial(first_of, searches)


def first_of(found: Iterable[Way]) -> Remedy | None:
    return next(filter(None, (way() for way in found)), None)


class _GroupRemedies:
    """Each method looks for the least change of one kind that lets the group fit."""

    def __init__(self, shortfall: Shortfall, queue: Queue) -> None:
        self._shortfall, self._queue, self._run = shortfall, queue, shortfall.staged[queue.key]
        self._job, self._group, self._placer = self._run.job, queue.group, queue.placer
        self._fields = [f for f in fields_of(self._job) if f.group == queue.group.name]
        self._estimates = Estimates(queue.placer)
        self._shrunk = False  # whether a single amount was enough

    def ways(self) -> Iterator[Way]:
        for field in self._lacking(self._queue):
            yield partial(self._smaller, field)
        yield self._all_smaller
        of_fields = {
            "count": self._fewer,
            "canary": self._fewer_canaries,
            "max_parallel": self._more_at_once,
            "numa": self._any_numa_node,
            "devices": self._fewer_devices,
            "networks": self._dynamic_ports,
        }
        yield from (partial(of_fields[f.name], f) for f in self._fields if f.name in of_fields)
        yield self._higher_priority
        for written in constraint_edits.written_constraints(self._run, self._group.name):
            yield partial(self._without, written)
        yield self._another_datacenter

    def _lacking(self, queue: Queue) -> list[JobField]:
        """The amounts of which some suitable node has too little."""
        placer = queue.placer
        usages = [queue.world.usage[each] for each in placer.candidates.ordered]

        def is_short(field: JobField) -> bool:
            measure = placer.demand.measures[AMOUNTS[field.name][0]]
            mhz = placer.demand.measures["cpu"] if field.name == "cores" else measure
            return any(n > free for each in usages for n, free in (measure(each), mhz(each)))

        return list(filter(is_short, amounts_in(self._job, queue.group.name)))

    def _set(self, kind: Kind, field: JobField, value: FieldValue, cost: float = 0) -> Remedy:
        return self._shortfall.edited(kind, self._run, [Edit(field, value)], cost or _COSTS[kind])

    def _less(self, kind: Kind, field: JobField, least: int, guess: int | None) -> Remedy | None:
        now = amount_of(self._job, field)
        return self._shortfall.nearest(
            least, now - 1, lambda value: self._set(kind, field, value, 1 - value / now), guess
        )

    def _smaller(self, field: JobField) -> Remedy | None:
        guess = self._estimates.guess(field, amount_of(self._job, field))
        found = self._less("size", field, AMOUNTS[field.name][1], guess)
        self._shrunk |= found is not None
        return found

    def _all_smaller(self) -> Remedy | None:
        """Every amount that is short by the same share, and then each back up as far as it goes."""
        shortfall = self._shortfall
        queues = [each for each in shortfall.short if each.key == self._job.key] or [self._queue]
        if self._shrunk and len(queues) == 1:
            return None
        now = {field: amount_of(self._job, field) for q in queues for field in self._lacking(q)}

        def scaled(percent: int) -> dict[JobField, int]:
            return {f: max(AMOUNTS[f.name][1], value * percent // 100) for f, value in now.items()}

        def make(values: dict[JobField, int]) -> Remedy:
            changed = [Edit(f, value) for f, value in values.items() if value != now[f]]
            cost = max(1 - value / now[f] for f, value in values.items())
            return shortfall.edited("size", self._run, changed, cost)

        def works(values: dict[JobField, int]) -> bool:
            return bool(shortfall.works(partial(make, values), wholly=True))

        def highest(field: JobField) -> int:
            low = values[field]
            found = shortfall.trials.largest(
                low, now[field], lambda v: works(values | {field: v}), None
            )
            return found or low

        percent = largest(0, 99, lambda p: works(scaled(p)), None) if len(now) > 1 else None
        if percent is None:
            return None
        values = scaled(percent)
        for field in values:
            values[field] = highest(field)
        return make(values)

    def _fewer(self, field: JobField) -> Remedy | None:
        if self._job.on_every_node:
            return None
        unplaced = self._queue.unplaced or sum(each.lost for each in self._shortfall.short)
        return self._less("count", field, 1, self._group.count - unplaced)

    def _fewer_canaries(self, field: JobField) -> Remedy | None:
        now = amount_of(self._job, field)
        least = int(self._queue.update.auto_promote)  # which Nomad refuses without a canary
        return self._shortfall.nearest(least, now - 1, partial(self._set, "rollout", field))

    def _more_at_once(self, field: JobField) -> Remedy | None:
        now = amount_of(self._job, field)
        if not (now and self._queue.outdated):
            return None
        return self._shortfall.nearest(  # negated, as it is the least that is wanted
            -self._queue.wanted, -now - 1, lambda negated: self._set("rollout", field, -negated)
        )

    def _any_numa_node(self, field: JobField) -> Remedy | None:
        if value_of(self._job, field) != "require":
            return None
        return self._shortfall.works(partial(self._set, "numa", field, "prefer"))

    def _blocks(self, field: JobField) -> tuple[object, ...]:
        value = value_of(self._job, field)
        return value if isinstance(value, tuple) else ()

    def _fewer_devices(self, field: JobField) -> Remedy | None:
        requests = [each for each in self._blocks(field) if isinstance(each, RequestedDevice)]
        now = max((each.count for each in requests), default=0)

        def make(most: int) -> Remedy:
            fewer = tuple(structs.replace(each, count=min(each.count, most)) for each in requests)
            return self._set("size", field, fewer, 1 - most / now)

        return self._shortfall.nearest(1, now - 1, make)

    def _dynamic_ports(self, field: JobField) -> Remedy | None:
        networks = [each for each in self._blocks(field) if isinstance(each, Network)]
        if not (networks and (static := networks[0].static_ports)):
            return None

        def make() -> Remedy:
            freed = tuple(structs.replace(p, value=0, ignore_collision=False) for p in static)
            dynamic = networks[0].dynamic_ports + freed
            first = structs.replace(networks[0], static_ports=(), dynamic_ports=dynamic)
            numbers = " and ".join(str(port.value) for port in static)
            words = f"{'dynamic ports' if static[1:] else 'a dynamic port'} for {numbers}"
            return structs.replace(self._set("ports", field, (first, *networks[1:])), words=words)

        return self._shortfall.works(make)

    def _higher_priority(self) -> Remedy | None:
        if not self._placer.preempts:
            return None
        others = {job.priority for job in self._shortfall.trials.state.jobs.values()}
        enough = sorted(p + PRIORITY_GAP for p in others if p + PRIORITY_GAP > self._job.priority)
        field = JobField("priority")
        return self._shortfall.first(
            partial(self._set, "priority", field, each) for each in enough[:_MOST_TRIED]
        )

    def _without(self, written: constraint_edits.Written) -> Remedy | None:
        rule, rules = written.constraint, self._shortfall.rules
        nodes = self._shortfall.trials.state.nodes.values()
        if rule.operator not in DISTINCT and all(map(matcher(rule, rules), nodes)):
            return None

        def make() -> Remedy:
            name = rule.operator if rule.operator == "distinct_hosts" else rule
            run = constraint_edits.without_constraint(self._run, written, rules)
            return Remedy("constraint", f"the constraint {name} dropped", run, _COSTS["constraint"])

        return self._shortfall.works(make)

    def _another_datacenter(self) -> Remedy | None:
        """Adds a datacenter, in the place of any that does not exist. A like name goes first."""
        nodes, inside = self._shortfall.trials.state.nodes.values(), self._placer.needs.scope[0]
        others = sorted({node.datacenter for node in nodes if not inside.passes(node)})
        unknown = misspellings.unknown_datacenters(self._job, nodes)
        meant = [each for name in unknown for each in misspellings.nearest(name, others)]

        def make(name: str) -> Remedy:
            names = [*(each for each in self._job.datacenters if each not in unknown), name]
            run = constraint_edits.in_datacenters(self._run, names, self._shortfall.rules)
            words = f"datacenters = [{', '.join(map(quoted, names))}]"
            return Remedy("constraint", words, run, 0 if name in meant else _COSTS["constraint"])

        tried = list(dict.fromkeys(meant + others))[:_MOST_TRIED]
        return self._shortfall.first(partial(make, name) for name in tried)


def _kinds_of_node(shortfall: Shortfall) -> list[tuple[Node, int]]:
    """A suitable node of each size, and how many allocations an empty one holds, the most first."""
    placer, kinds = shortfall.short[0].placer, dict[object, Node]()
    limits = [limit for limit in placer.limits if not limit.tally.by_host]
    for node in sorted(shortfall.trials.state.nodes.values(), key=by_name):
        kind = node.node_class, len(node.topology.cores), node.memory_mb >> 10
        if kind not in kinds and placer.needs.suits(node) and all(e.allows(node) for e in limits):
            kinds[kind] = node
    slots, alone = Slots(placer.demand, shortfall.rules), len(limits) < len(placer.limits)
    rooms = [(each, slots.on(Usage.of(each, (), shortfall.rules))[0]) for each in kinds.values()]
    rooms.sort(key=lambda pair: -pair[1])
    return [(node, 1 if alone else room) for node, room in rooms[:_MOST_TRIED] if room]


def _more_nodes(shortfall: Shortfall, like: Node, room: int) -> Remedy | None:
    added = [each for each in shortfall.draft.changes if isinstance(each, AddNode)]
    already = sum(each.count for each in added if each.like_id == like.id)

    def make(negated: int) -> Remedy:
        count = -negated
        words = "one more node" if count == 1 else plural(count, "more node")
        change, cost = AddNode(like.id, already + count), _COSTS["nodes"] + count / 1e5
        return Remedy("nodes", f"{words} like {like.name}", change, cost)

    unplaced = sum(max(each.unplaced, each.lost) for each in shortfall.short)
    waiting = sum(map(len, shortfall.run.stage.short.values()))  # they may take new room first
    most = min(unplaced + waiting + 1, MOST_ADDED_NODES - already)
    return shortfall.nearest(-most, -1, make, -math.ceil(unplaced / room))
