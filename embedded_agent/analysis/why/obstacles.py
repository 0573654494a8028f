"""Everything that keeps one allocation of a group off a node, in numbers."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Constraint, Port, RequestedDevice
from embedded_agent.model.text import plural
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import devices, ports
from embedded_agent.scheduler.placement.census import WHOLE_JOB, Limit
from embedded_agent.scheduler.placement.constraints import ALIASES, target
from embedded_agent.scheduler.placement.dimensions import RESOURCES, Dimension
from embedded_agent.scheduler.placement.fit import Shortage
from embedded_agent.scheduler.placement.placer import Placer

READY, OWN_VOLUME = "ready and eligible", "its own volume"
CLAIMS = "no claim or limit on its volumes"
ROOM = {name: resource.enough for name, resource in RESOURCES.items()}
# How far from fitting each leaves a node. A shortage counts for the share that is missing.
_TAKEN, _BARRED, _IDLE, _UNSUITED, _ELSEWHERE = 1.0, 1.5, 2.0, 4.0, 8.0
_LONGEST_VALUE = 60


class Obstacle(NamedTuple):
    step: str  # of the funnel
    gist: str  # the same on like nodes
    distance: float
    detail: Callable[[], str] | None = None  # who has the room; of like nodes, only one is asked

    def __str__(self) -> str:
        return f"{self.gist}; {self.detail()}" if self.detail else self.gist


class Inspector:
    """Asks every stage of a placement, where the scheduler stops at the first that refuses."""

    def __init__(self, placer: Placer, index: int) -> None:
        self._placer, self._index = placer, index

    @property
    def steps(self) -> list[str]:
        """In the scheduler's order."""
        placer = self._placer
        filters = [each.label for each in (*placer.needs.scope, *placer.needs.filters)]
        limits = [each.label for each in placer.limits]
        return list(dict.fromkeys((READY, *filters, *limits, OWN_VOLUME, CLAIMS, *ROOM.values())))

    def obstacles(self, usage: Usage) -> list[Obstacle]:
        placer, node = self._placer, usage.node
        found = [] if node.id in placer.candidates.ids else list(self._unsuited(node))
        found += [self._barred(each, usage) for each in placer.limits if not each.allows(node)]
        if lacking := placer.volumes.lacking(node, self._index):
            found.append(Obstacle(OWN_VOLUME, f"lacks {lacking}", _UNSUITED))
        elif claim := placer.volumes.bar(node, self._index):
            found.append(Obstacle(CLAIMS, f"is ruled out by {claim}", _BARRED))
        if placer.has_reservation_conflict(usage):
            words = "takes no new work while an allocation holds a core or port that it reserves"
            found.append(Obstacle(READY, words, _IDLE))
        for shortage in reversed(placer.demand.shortages(usage)):
            found += self._short(shortage, usage)
        return found

    def _unsuited(self, node: Node) -> Iterator[Obstacle]:
        job, (datacenters, pool) = self._placer.job, self._placer.needs.scope
        if not node.accepts_work:
            idle = "draining" if node.drain else "ineligible"
            yield Obstacle(READY, f"is {idle if node.status == 'ready' else node.status}", _IDLE)
        if not datacenters.passes(node):
            wanted = " or ".join(map(quoted, job.datacenters))
            words = f"its datacenter is {quoted(node.datacenter)}, wanted {wanted}"
            yield Obstacle(datacenters.label, words, _ELSEWHERE)
        if not pool.passes(node):
            words = f"its node pool is {quoted(node.pool)}, wanted {quoted(job.pool)}"
            yield Obstacle(pool.label, words, _ELSEWHERE)
        for each in self._placer.needs.filters:
            if not each.passes(node):
                words = _unmet(each.constraint, node) if each.constraint else f"lacks {each.label}"
                yield Obstacle(each.label, words, _UNSUITED)

    def _barred(self, limit: Limit, usage: Usage) -> Obstacle:
        value = limit.tally.value_of(usage.node)
        if value is None:
            words = f"{limit.attribute} is not set, and distinct_property needs it"
            return Obstacle(limit.label, words, _UNSUITED)
        if limit.tally.by_host:
            own = [
                each
                for each in usage.allocations
                if each.job == self._placer.job.key and limit.tally.group in (WHOLE_JOB, each.group)
            ]
            return Obstacle(limit.label, "distinct_hosts", _BARRED, lambda: f"it has {_names(own)}")
        words = (
            f"distinct_property allows {limit.most:,} where {limit.attribute} is {quoted(value)}"
        )
        there = f"{limit.tally.counts.get(value, 0):,} there already"
        return Obstacle(limit.label, words, _BARRED, lambda: there)

    def _short(self, shortage: Shortage, usage: Usage) -> Iterator[Obstacle]:
        demand, (dimension, needed, available) = self._placer.demand, shortage
        step, missing = ROOM[dimension], min(1, (needed - available) / max(1, needed))
        if dimension == "ports":
            yield from self._no_port(usage)
        elif dimension == "devices":
            yield from self._no_devices(shortage, usage)
        elif dimension == "allocations":
            words = f"it has its limit of {plural(usage.node.max_allocs, 'allocation')}"
            yield Obstacle(step, words, _TAKEN)
        elif dimension == "cores":
            words = _too_few_cores(
                shortage, usage.free_cores.bit_count(), demand.needs_one_numa_node
            )
            yield Obstacle(step, words, missing, partial(_where_the_rest_is, dimension, usage))
        else:
            # The MHz are those of the cores that it would get, and it may not get them all.
            partly = dimension == "cpu" and demand.pin(usage)[0].bit_count() < demand.cores
            words = _too_little(shortage, partly)
            yield Obstacle(step, words, missing, partial(_where_the_rest_is, dimension, usage))

    def _no_port(self, usage: Usage) -> Iterator[Obstacle]:
        """Each port is asked about alone, so that all those that are taken are named."""
        placer, step = self._placer, ROOM["ports"]
        failed = placer.demand.assign_ports(usage)
        assert isinstance(failed, Port)
        rules = placer.world.rules
        static = [each for each in placer.demand.ports if each.value]
        for port in [p for p in static if ports.assign([p], usage, rules) is p] or [failed]:
            addresses = ports.addresses(usage.node, port.host_network)
            spots = {(each.ip, port.value) for each in addresses}
            holders = [a for a in usage.allocations if any(p[:2] in spots for p in a.ports)]
            if not addresses:
                continue  # the lack of the host network has been named
            if not port.value:
                yield Obstacle(step, "no dynamic port is free", _TAKEN)
            elif holders:
                yield Obstacle(step, f"port {port.value} is held by {_names(holders)}", _TAKEN)
            else:
                yield Obstacle(step, f"port {port.value} is reserved by the node", _TAKEN)

    def _no_devices(self, shortage: Shortage, usage: Usage) -> Iterator[Obstacle]:
        request = devices.assign(self._placer.demand.devices, usage)
        assert isinstance(request, RequestedDevice)
        models = [devices.usable_instances(each, request) for each in usage.node.devices]
        if max(map(len, models), default=0) < request.count:
            return  # that it could never have them has been named
        instances = {each for model in models for each in model}
        holders = [each for each in usage.allocations if instances.intersection(each.devices)]
        _, needed, available = shortage
        held = f"{len(instances & devices.held(usage)):,} held by {_names(holders)}"
        words = f"needs {needed:,} free {request.name}, has {available:,}"
        yield Obstacle(
            ROOM["devices"], words, 1 - available / needed, (lambda: held) if holders else None
        )


def quoted(value: str) -> str:
    if len(value) > _LONGEST_VALUE:
        value = f"{value[:_LONGEST_VALUE]}…"
    return f'"{value}"'


@lru_cache(maxsize=1024)  # a fleet has many like nodes
def _too_few_cores(shortage: Shortage, free: int, one_numa_node: bool) -> str:
    in_all = f" ({free:,} in all)" if free > shortage.available else ""
    where = " on one NUMA node" if one_numa_node else ""
    need = RESOURCES["cores"].need(shortage.needed)
    return f"needs {need}{where}, has {shortage.available:,}{in_all}"


@lru_cache(maxsize=1024)
def _too_little(shortage: Shortage, needs_more: bool) -> str:
    dimension, needed, available = shortage
    resource = RESOURCES[dimension]
    has = resource.amount(available)
    if has == resource.amount(needed):  # once rounded
        return f"needs {needed:,} MiB of {dimension}, has {available:,} MiB"
    verb = "needs over" if needs_more else "needs"
    return f"{verb} {resource.need(needed)}, has {has}"


def _unmet(constraint: Constraint, node: Node) -> str:
    left, right = constraint.left, constraint.right
    operator = ALIASES.get(constraint.operator, constraint.operator)

    def fact(text: str) -> str:
        value = target(text)(node)
        return f"{text} is {'not set' if value is None else quoted(value)}"

    if not left.startswith("${") or right.startswith("${"):
        facts = " and ".join(fact(each) for each in (left, right) if each.startswith("${"))
        return f"{facts}, wanted {constraint}" if facts else f"{constraint} is never true"
    wanted = {
        "=": quoted(right),
        "!=": f"anything but {quoted(right)}",
        "is_set": "any value",
        "is_not_set": "none",
    }
    return f"{fact(left)}, wanted {wanted.get(operator) or f'{operator} {quoted(right)}'}"


def _names(holders: Sequence[Allocation]) -> str:
    if len(holders) <= 2:
        return " and ".join(each.name for each in holders) or "one of the job's allocations"
    return f"{holders[0].name} and {len(holders) - 1:,} more"


def _where_the_rest_is(dimension: Dimension, usage: Usage) -> str:
    resource = RESOURCES[dimension]
    holders = sorted(filter(resource.held, usage.allocations), key=resource.held, reverse=True)
    parts = []
    if (reserved := resource.reserved(usage)) > 0:
        verb = "is" if resource.is_amount or reserved == 1 else "are"
        parts.append(f"{resource.amount(reserved)} {verb} reserved")
    if holders:
        held = sum(map(resource.held, holders))
        parts.append(f"{resource.amount(held)} held by {_names(holders)}")
    return " and ".join(parts) or "that is all it has"
