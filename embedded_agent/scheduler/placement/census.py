"""Where a job's allocations run, counted by whatever a rule cares about."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Constraint
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.placement.constraints import target

HOST = "host"  # in the place of an attribute: each node by itself
WHOLE_JOB = None
_OFF = ("false", "f", "0")


class Tally:
    """How many allocations are on nodes with each value of one attribute."""

    def __init__(self, attribute: str, group: str | None) -> None:
        self.by_host, self.group = attribute == HOST, group
        self.value_of = target("${node.unique.id}" if self.by_host else attribute)
        self.counts: dict[str | None, int] = {}  # with no zeros
        self.total = self.changes = 0

    def add(self, node: Node, amount: int) -> None:
        self.add_to(self.value_of(node), amount)

    def add_to(self, value: str | None, amount: int) -> None:
        if count := self.counts.pop(value, 0) + amount:
            self.counts[value] = count
        self.total += amount
        self.changes += 1


class Roll:
    """One job's allocations before any change. Every run on a state starts from the same one."""

    def __init__(self, state: ClusterState, key: JobKey) -> None:
        self.live: dict[str, dict[str, Allocation]] = {}  # by group and ID
        self.ended: list[Allocation] = []
        for each in state.allocations_of(key):
            if not each.live:
                self.ended.append(each)
            elif each.node_id in state.nodes:
                self.live.setdefault(each.group, {})[each.id] = each
        everyone = [each for group in self.live.values() for each in group.values()]
        self.canaries = [each for each in everyone if each.canary]
        self.versions = {each.job_version for each in everyone}
        self._hosts: dict[str | None, Counter[str]] = {}

    def hosts(self, group: str | None) -> Counter[str]:
        if group not in self._hosts:
            groups = [live for name, live in self.live.items() if group in (WHOLE_JOB, name)]
            self._hosts[group] = Counter(each.node_id for live in groups for each in live.values())
        return self._hosts[group]


class Census:
    """One job's live allocations, by group and ID. Its tallies stay current as they change."""

    def __init__(self, roll: Roll, node: Callable[[str], Node]) -> None:
        self.roll, self._node = roll, node
        self._tallies: dict[tuple[str, str | None], Tally] = {}
        self._changes: list[tuple[list[Allocation], int]] = []  # since the roll
        self._doubles: list[Allocation] = []
        self._versions = set(roll.versions)
        self.groups = defaultdict(dict, {name: live.copy() for name, live in roll.live.items()})
        self.canaries: defaultdict[str, dict[str, Allocation]] = defaultdict(dict)  # among those
        for each in roll.canaries:
            self.canaries[each.group][each.id] = each
        self.at_first = {name: len(live) for name, live in self.groups.items()}

    def of(self, group: str) -> dict[str, Allocation]:
        return self.groups[group]

    def not_of_version(self, group: str, version: int) -> list[Allocation]:
        if self._versions <= {version}:
            return []
        return [each for each in self.groups[group].values() if each.job_version != version]

    def tally(self, attribute: str, group: str | None) -> Tally:
        if (attribute, group) not in self._tallies:
            tally = self._tallies[attribute, group] = Tally(attribute, group)
            hosts = self.roll.hosts(group)
            if tally.by_host:
                tally.counts.update(hosts)
                tally.total = hosts.total()
            else:
                for node_id, count in hosts.items():
                    tally.add(self._node(node_id), count)
            for allocations, amount in self._changes:
                self._count([tally], allocations, amount)
            if self._doubles:
                self._count_doubles([tally], self._doubles, 1)
        return self._tallies[attribute, group]

    def add(self, allocations: list[Allocation]) -> None:
        for each in allocations:
            self.groups[each.group][each.id] = each
            self._versions.add(each.job_version)
            if each.canary:
                self.canaries[each.group][each.id] = each
        self._changes.append((allocations, 1))
        self._count(self._tallies.values(), allocations, 1)

    def remove(self, allocation: Allocation) -> None:
        if self.groups[allocation.group].pop(allocation.id, None):
            if allocation.canary:
                del self.canaries[allocation.group][allocation.id]
            self._changes.append(([allocation], -1))
            self._count(self._tallies.values(), [allocation], -1)

    def update(self, allocation: Allocation) -> None:
        """Its next version is no canary, and stays on its node, so no tally changes."""
        live = self.groups[allocation.group]
        if live.pop(allocation.id).canary:
            del self.canaries[allocation.group][allocation.id]
        live[allocation.id] = allocation
        self._versions.add(allocation.job_version)

    def count_twice(self, updated: list[Allocation]) -> None:
        """By attribute, Nomad counts one that it updates in place as both existing and proposed."""
        self._doubles += updated
        self._count_doubles(self._tallies.values(), updated, 1)

    def count_once_again(self) -> bool:
        """For the end of the evaluation. Whether any was counted twice."""
        if not self._doubles:
            return False
        self._count_doubles(self._tallies.values(), self._doubles, -1)
        self._doubles = []
        return True

    def _count_doubles(
        self, tallies: Iterable[Tally], doubles: list[Allocation], amount: int
    ) -> None:
        self._count([tally for tally in tallies if not tally.by_host], doubles, amount)

    def _count(self, tallies: Iterable[Tally], allocations: list[Allocation], amount: int) -> None:
        for tally in tallies:
            for each in allocations:
                if tally.group not in (WHOLE_JOB, each.group):
                    continue
                if tally.by_host:
                    tally.add_to(each.node_id, amount)
                else:
                    tally.add(self._node(each.node_id), amount)


class Limit(NamedTuple):
    """`distinct_hosts` or `distinct_property`: at most so many on nodes that share a value."""

    attribute: str
    most: int
    tally: Tally

    @property
    def label(self) -> str:
        return "distinct_hosts" if self.attribute == HOST else f"distinct_property {self.attribute}"

    def allows(self, node: Node, besides: int = 0) -> bool:
        value = self.tally.value_of(node)
        return value is not None and self.tally.counts.get(value, 0) - besides < self.most


def _is_distinct_hosts(constraint: Constraint) -> bool:
    return constraint.operator == "distinct_hosts" and constraint.right.lower() not in _OFF


def one_per_host(job: Job, group: TaskGroup) -> bool:
    return any(map(_is_distinct_hosts, (*job.constraints, *group.constraints)))


def limits(job: Job, group: TaskGroup, census: Census) -> tuple[Limit, ...]:
    found = []
    for owner, among in ((job, WHOLE_JOB), (group, group.name)):
        for each in owner.constraints:
            if each.operator == "distinct_property":
                most = int(each.right) if each.right.isdecimal() else 1
                found.append(Limit(each.left, most, census.tally(each.left, among)))
            elif job.on_every_node:
                continue  # Nomad's system scheduler does not check distinct_hosts
            elif _is_distinct_hosts(each):
                found.append(Limit(HOST, 1, census.tally(HOST, among)))
    return tuple(found)
