"""Who holds each of a node's cores, now and once a plan has been carried out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from string import ascii_letters
from typing import Literal

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.pinning import Problem, problems_on
from embedded_agent.model.plan import Plan
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.model.usage import Usage
from themes.palette import owner_role

Status = Literal["free", "reserved", "disabled", "held", "gained", "lost", "passed", "conflict"]
LETTERS = [letter for letter in ascii_letters if letter not in "Rx"]  # those two mark states


@dataclass(eq=False)
class Owner:
    """An allocation with cores of its own, together with its replacement on this node."""

    name: str
    letter: str
    role: str
    alloc_ids: list[str]
    before: CoreSet = 0
    after: CoreSet = 0

    @property
    def cores(self) -> CoreSet:
        return self.after or self.before


class Occupancy:
    def __init__(
        self,
        node: Node,
        allocations: Iterable[Allocation] = (),
        gained: Iterable[Allocation] = (),
        lost: Iterable[Allocation] = (),
        rules: Rules = EMBEDDED_RULES,
    ) -> None:
        self.node, self.hardware = node, hardware_of(node)
        self.topology = self.hardware.topology
        self.now = Usage.of(node, allocations, rules)
        gone = {each.id for each in lost}
        kept = [each for each in self.now.allocations if each.id not in gone]
        self.then = Usage.of(node, [*kept, *gained], rules)
        self._owners: dict[tuple[JobKey, str], Owner] = {}
        self.before: dict[int, Owner] = {}
        self.after: dict[int, Owner] = {}
        # Newcomers come last, so that editing a job leaves everyone's letter as it was.
        for allocation in _pinned(self.now):
            owner = self._owner(allocation)
            owner.before |= allocation.cores
            self.before |= dict.fromkeys(cpuset.ids(allocation.cores), owner)
        for allocation in _pinned(self.then):
            owner = self._owner(allocation)
            owner.after |= allocation.cores
            self.after |= dict.fromkeys(cpuset.ids(allocation.cores), owner)
        self.owners = list(self._owners.values())

    def _owner(self, allocation: Allocation) -> Owner:
        key, number = (allocation.job, allocation.name), len(self._owners)
        newcomer = Owner(allocation.name, LETTERS[number % len(LETTERS)], owner_role(number), [])
        owner = self._owners.setdefault(key, newcomer)
        owner.alloc_ids.append(allocation.id)
        return owner

    def owner_of(self, allocation: Allocation) -> Owner | None:
        return self._owners.get((allocation.job, allocation.name))

    def owner_on(self, core_id: int) -> Owner | None:
        return self.after.get(core_id) or self.before.get(core_id)

    def status(self, core_id: int) -> Status:
        before, after = self.before.get(core_id), self.after.get(core_id)
        state = self.topology.by_id[core_id].state
        if after and state != "usable":
            return "conflict"
        if before and after:
            return "held" if before is after else "passed"
        if before or after:
            return "lost" if before else "gained"
        if state == "usable":
            return "free"
        return "reserved" if state == "reserved" else "disabled"

    def barred(self, owner: Owner) -> CoreSet:
        """Its cores that have gone away or been reserved since it was placed."""
        return owner.cores & ~self.topology.usable

    @cached_property
    def problems(self) -> list[Problem]:
        """Those that there are once the plan has been carried out."""
        return problems_on(self.node, self.then.allocations)

    def problems_of(self, owner: Owner) -> list[Problem]:
        return [
            problem
            for problem in self.problems
            if any(each.id in owner.alloc_ids for each in problem.allocations)
        ]


def _pinned(usage: Usage) -> list[Allocation]:
    return sorted((each for each in usage.allocations if each.cores), key=in_order)


def in_order(allocation: Allocation) -> tuple[object, ...]:
    """A key that puts `web[2]` before `web[10]`."""
    return allocation.job, allocation.group, len(allocation.name), allocation.name


def changes_on(plan: Plan | None, node_id: str) -> tuple[list[Allocation], list[Allocation]]:
    """What a node gains and loses. One that comes and goes within the plan is in neither."""
    if not plan:
        return [], []
    gained: dict[str, Allocation] = {}
    lost = []
    for action in plan.actions:
        if action.old and action.old.node_id == node_id and not gained.pop(action.old.id, None):
            lost.append(action.old)
        if action.new and action.new.node_id == node_id:
            gained[action.new.id] = action.new
    return list(gained.values()), lost
