"""The work that one group has waiting, whatever the type of its job."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct, structs

from embedded_agent.model.allocation import Allocation, GroupProgress
from embedded_agent.model.job import Job, TaskGroup, Update
from embedded_agent.model.plan import Action
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.rollout.reconcile import Outdated
from embedded_agent.scheduler.world import World

Cause = Literal["drain", "loss", "eviction", "request"]  # why an allocation had to leave its node


class Order(Struct, gc=False):
    """One allocation to place."""

    index: int
    reason: str
    kind: Literal["place", "replace", "migrate"] = "place"
    # A replacement frees it first. For a migration it has left; for a placement it has ended.
    previous: Allocation | None = None
    canary: bool = False
    node_id: str = ""  # for a system job


class Placement(Struct, gc=False):
    order: Order
    choice: Choice
    allocation: Allocation
    action: Action | None = None  # once the plan is accepted
    evictions: tuple[Action, ...] = ()


class Queue(ABC):
    """Each attempt of an evaluation calls `prepare`, takes the orders, and calls `finish`.

    The orders are its `replacements`, and then its `unopposed` and `new_orders`.
    """

    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        self.world, self.job, self.group, self.key = world, job, group, job.key
        self.update = group.update or Update()
        self.census = world.census(self.key)
        self.live = self.census.of(group.name)
        self.outdated: deque[Outdated] = deque()
        self.placements: list[Placement] = []
        self.placers: dict[int, Placer] = {}  # by job version, those that have been asked
        self.first_wave = 0
        self.failed_in = 0  # the wave since which it has found no room
        self.displaced = False  # whether the draft took an allocation from it
        self.unordered = False  # whether Nomad may take its orders in another order
        self.may_rename = False  # whether Nomad may give what it places other indexes
        self.rules_out_old_nodes = False  # see `downgrade.py`
        self.given_up = ""  # why Nomad does not even try to place what is missing
        self.failed_for_good = 0  # allocations that keep their place in the count, and never run
        self.disconnected = 0  # allocations whose node may or may not come back
        self.canaries_wanted = 0  # while they are not promoted
        self.ended_canaries = 0  # of this version, that had turned healthy
        self.failed_canaries = 0  # those of them that keep their place
        self._placed_before = 0  # this evaluation

        deployment = world.state.deployments.get(self.key)
        if deployment and self.key in world.stage.abandoned:
            deployment = structs.replace(deployment, status="failed")
        # From before the draft. It holds the allocations of groups with no update block too.
        self.has_open_deployment = False
        self.progress: GroupProgress | None = None  # the group's, in that deployment
        self.halted = ""  # the status of that deployment, if it lets nothing more happen
        is_current = deployment and deployment.job_version == job.version
        if deployment and is_current and deployment.status not in ("successful", "cancelled"):
            self.has_open_deployment = True
            self.progress = deployment.groups.get(group.name)
            self.halted = "" if deployment.status == "running" else deployment.status

    @property
    def in_deployment(self) -> bool:
        """Whether an allocation that turns healthy brings another evaluation."""
        if self.halted or self.job.runs_to_completion or not self.update.max_parallel:
            return False
        return self.progress is not None or self.job is not self.world.state.jobs.get(self.key)

    def begin_evaluation(self) -> None:
        self._placed_before = len(self.placements)

    @property
    def starting(self) -> int:
        """How many allocations the latest evaluation has placed."""
        return len(self.placements) - self._placed_before

    @cached_property
    def placer(self) -> Placer:
        return Placer(self.world, self.job, self.group)

    def name_of(self, index: int) -> str:
        return f"{self.job.id}.{self.group.name}[{index}]"

    def ask(self, placer: Placer) -> Placer:
        """Note that this placer competes for room."""
        self.placers[placer.job.version] = placer
        self.first_wave = self.first_wave or self.world.wave
        return placer

    def note_failure(self) -> None:
        last = self.placements[-1].action if self.placements else None
        if not self.failed_in or (last and last.wave > self.failed_in):
            self.failed_in = self.world.wave

    def begin_canaries(self, wanted: int) -> None:
        progress = self.progress or GroupProgress()
        if not progress.promoted:
            self.canaries_wanted = progress.canaries or (wanted if self.outdated else 0)

    @property
    def canaries(self) -> list[Allocation]:
        found = self.census.canaries[self.group.name].values()
        return [each for each in found if each.job_version == self.job.version]

    def history(self) -> Iterable[Allocation]:
        """The group's allocations that were not live to begin with."""
        if self.key not in self.world.state.jobs:
            return []  # they are left from a job that was purged
        return [each for each in self.census.roll.ended if each.group == self.group.name]

    def still_counts(self, allocation: Allocation) -> bool:
        return allocation.id in self.live

    def predecessors(self) -> list[Allocation]:
        """Those that this attempt stops before it places their successors."""
        return []

    def next_outdated(self) -> Outdated | None:
        """Evictions and drains may have taken some since the queue was made."""
        while self.outdated and not self.still_counts(self.outdated[0].allocation):
            self.outdated.popleft()
        return self.outdated[0] if self.outdated else None

    @abstractmethod
    def open(self) -> None:
        """Compare what runs with the job: stop, update in place, and queue the rest."""

    def look_again(self) -> None:  # noqa: B027
        """A later evaluation may update in place what the first could not."""

    @abstractmethod
    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        """It has been released. Its end has been recorded only if it was evicted."""

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def replacements(self) -> Iterator[Order]: ...

    def unopposed(self) -> list[tuple[Order, Choice]]:
        """Takes out the placements that cannot affect one another, to be landed together."""
        return []

    @abstractmethod
    def new_orders(self) -> Iterator[Order]: ...

    @abstractmethod
    def choose(self, order: Order) -> tuple[Placer, Choice | None]: ...

    @abstractmethod
    def fail(self, order: Order) -> None:
        """It found no room. A replacement's predecessor has been released."""

    @abstractmethod
    def retry(self, order: Order) -> None:
        """Its placement was rejected and undone."""

    @abstractmethod
    def give_up(self, order: Order) -> None:
        """Its placement was rejected in the evaluation's last attempt."""

    @abstractmethod
    def note_successor(self, previous: Allocation, successor: Allocation) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    @property
    @abstractmethod
    def has_more(self) -> bool:
        """Whether another wave would do something even with no more room."""

    @property
    @abstractmethod
    def blocked(self) -> Collection[Order]:
        """The orders that found no room, and wait for some."""

    @property
    @abstractmethod
    def wanted(self) -> int: ...

    @property
    @abstractmethod
    def unplaced(self) -> int:
        """How many allocations of this version should run by now, and do not."""

    @property
    @abstractmethod
    def lost(self) -> int:
        """How many ran before, are still wanted, and have ended with no successor."""
