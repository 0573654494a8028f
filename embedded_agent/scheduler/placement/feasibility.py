"""Which nodes could run a group if they were empty. A new rule is one more `Filter`."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from embedded_agent.jobspec.admission import is_implicit
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Constraint, RequestedDevice
from embedded_agent.model.rules import Rules
from embedded_agent.model.volumes import Volumes
from embedded_agent.scheduler.placement import constraints, devices, ports
from embedded_agent.scheduler.placement.filter import Filter
from embedded_agent.scheduler.placement.volumes.filters import volume_filters


class Candidates(NamedTuple):
    ids: frozenset[str]
    ordered: tuple[str, ...]  # so that a seed gives the same plan every time
    in_scope: int  # ready nodes in the datacenters and pool, which sets how many are compared


class Feasibility:
    """What a group asks of a node, whatever runs there."""

    def __init__(self, job: Job, group: TaskGroup, rules: Rules, volumes: Volumes) -> None:
        self.scope = (_datacenters(job.datacenters), _pool(job.pool))
        self.filters = tuple(_filters(job, group, rules, volumes))
        # Groups that ask the same share their candidates.
        requests = tuple(each for task in group.tasks for each in task.resources.devices)
        labels = tuple(each.constraint or each.label for each in self.filters)
        mounts = (job.namespace, *group.volumes.values()) if group.volumes else ()
        self.key = (job.datacenters, job.pool, labels, requests, mounts)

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


def _filters(job: Job, group: TaskGroup, rules: Rules, volumes: Volumes) -> Iterator[Filter]:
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
    for request in group.volumes.values():
        if not request.per_alloc:  # those depend on the allocation's index: see `VolumeClaims`
            yield from volume_filters(request, request.source, job.namespace, volumes, rules)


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

    def describe(request: RequestedDevice) -> str:
        words = [f"{request.count} {request.name}"]
        if request.count > 1 and request.name.count("/") < 2:
            words.append("of one model")
        return " ".join(words + [f"with {rule}" for rule in request.constraints])

    return Filter(" and ".join(map(describe, requests)), passes, hidden_from_class=True)


def _network_mode(mode: str) -> Filter:
    def passes(node: Node) -> bool:
        return node.simulated or mode in node.network_modes

    return Filter(f"the network mode {mode}", passes, hidden_from_class=True)


def _host_network(name: str) -> Filter:
    def passes(node: Node) -> bool:
        return bool(ports.addresses(node, name))

    return Filter(f"the host network {name}", passes, hidden_from_class=True)
