"""Which nodes could run a group if they were empty. A new rule is one more `Filter`."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from embedded_agent.jobspec.admission import is_implicit
from embedded_agent.model.job import Job, TaskGroup, VolumeRequest
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Constraint, RequestedDevice
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.placement import constraints, devices, ports


class Filter(NamedTuple):
    label: str  # what it asks for, to follow "has": "the driver docker"
    passes: Callable[[Node], bool]
    constraint: Constraint | None = None  # the one that it stands for, if any
    hidden_from_class: bool = False  # see `verdict.node_classes`


class Candidates(NamedTuple):
    ids: frozenset[str]
    ordered: tuple[str, ...]  # so that a seed gives the same plan every time
    in_scope: int  # ready nodes in the datacenters and pool, which sets how many are compared


class Feasibility:
    """What a group asks of a node, whatever runs there."""

    def __init__(self, job: Job, group: TaskGroup, rules: Rules) -> None:
        self.scope = (_datacenters(job.datacenters), _pool(job.pool))
        self.filters = tuple(_filters(job, group, rules))
        # Groups that ask the same share their candidates.
        requests = tuple(each for task in group.tasks for each in task.resources.devices)
        labels = tuple(each.constraint or each.label for each in self.filters)
        self.key = (job.datacenters, job.pool, labels, requests)

    def in_scope(self, node: Node) -> bool:
        return self.scope[0].passes(node) and self.scope[1].passes(node)

    def suits(self, node: Node) -> bool:
        """Whether it could stay here. To take new work the node must accept work too."""
        return self.in_scope(node) and all(each.passes(node) for each in self.filters)

    def candidates(self, nodes: Iterable[Node]) -> Candidates:
        found = [node for node in nodes if node.accepts_work]
        for each in self.scope:
            found = list(filter(each.passes, found))
        in_scope = len(found)
        for each in self.filters:
            found = list(filter(each.passes, found))
        ordered = tuple([node.id for node in found])
        return Candidates(frozenset(ordered), ordered, in_scope)


def constraints_of(job: Job, group: TaskGroup) -> tuple[Constraint, ...]:
    return sum((task.constraints for task in group.tasks), job.constraints + group.constraints)


def has_volume(node: Node, request: VolumeRequest, source: str) -> bool:
    volume = node.host_volumes.get(source)
    return volume is not None and (request.read_only or not volume.read_only)


def _filters(job: Job, group: TaskGroup, rules: Rules) -> Iterator[Filter]:
    for driver in dict.fromkeys(task.driver for task in group.tasks):
        yield _driver(driver)
    for constraint in dict.fromkeys(constraints_of(job, group)):
        if constraint.operator not in constraints.DISTINCT:
            yield _constraint(constraint, rules)
    if requests := [each for task in group.tasks for each in task.resources.devices]:
        yield _devices(requests)
    if group.networks and group.networks[0].mode != "none":
        yield _network_mode(group.networks[0].mode)
    for host_network in dict.fromkeys(port.host_network for port in ports.requested(group)):
        yield _host_network(host_network)
    for volume in group.volumes.values():
        if volume.type != "csi" and not volume.per_alloc:  # `Placer` knows the allocation's index
            yield _host_volume(volume)


def _datacenters(patterns: tuple[str, ...]) -> Filter:
    known: dict[str, bool] = {}

    def passes(node: Node) -> bool:
        name = node.datacenter
        if name not in known:
            known[name] = any(_wildcard_match(pattern, name) for pattern in patterns)
        return known[name]

    return Filter(f"the datacenter {' or '.join(patterns)}", passes)


def _wildcard_match(pattern: str, name: str) -> bool:
    return fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", pattern))  # only * is special


def _pool(pool: str) -> Filter:
    return Filter(f"the node pool {pool}", lambda node: pool in ("all", node.pool))


def _driver(driver: str) -> Filter:
    def passes(node: Node) -> bool:
        healthy = node.drivers.get(driver)
        if healthy is None:
            healthy = node.attributes.get(f"driver.{driver}") in ("1", "true")
        return healthy or node.simulated

    return Filter(f"a healthy {driver} driver", passes, hidden_from_class=True)


def _constraint(constraint: Constraint, rules: Rules) -> Filter:
    matches = constraints.matcher(constraint, rules)
    if is_implicit(constraint):
        return Filter(str(constraint), lambda node: node.simulated or matches(node), constraint)
    return Filter(str(constraint), matches, constraint)


def _devices(requests: list[RequestedDevice]) -> Filter:
    def passes(node: Node) -> bool:
        return all(
            any(len(devices.usable_instances(own, each)) >= each.count for own in node.devices)
            for each in requests
        )

    wanted = (
        f"{each.count} {each.name}" + "".join(f" with {rule}" for rule in each.constraints)
        for each in requests
    )
    return Filter(" and ".join(wanted), passes, hidden_from_class=True)


def _network_mode(mode: str) -> Filter:
    def passes(node: Node) -> bool:
        return node.simulated or mode in node.network_modes

    return Filter(f"the network mode {mode}", passes, hidden_from_class=True)


def _host_network(name: str) -> Filter:
    def passes(node: Node) -> bool:
        return bool(ports.addresses(node, name))

    return Filter(f"the host network {name}", passes, hidden_from_class=True)


def _host_volume(request: VolumeRequest) -> Filter:
    label = f"the {'' if request.read_only else 'writable '}host volume {request.source}"
    return Filter(label, lambda node: has_volume(node, request, request.source))
