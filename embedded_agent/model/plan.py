"""What a draft would do."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from msgspec import Struct

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.notice import OUTAGE, Notice
from embedded_agent.model.state import ClusterState

# "unverified": the nodes cannot be seen, and Nomad's own plan finds nothing against it.
Verdict = Literal["fits", "may-not-fit", "does-not-fit", "unverified"]
ActionKind = Literal["place", "update", "replace", "migrate", "stop", "evict"]


class Score(Struct, frozen=True, gc=False):
    """A node's score for one placement: the mean of its parts, which bear Nomad's names."""

    total: float
    node: Node
    several: tuple[tuple[str, float], ...] = ()  # most scores are their binpack part alone

    @property
    def parts(self) -> tuple[tuple[str, float], ...]:
        return self.several or (("binpack", self.total),)


class Action(Struct, gc=False):
    """`old` ends and `new` begins; an update in place has both, with one ID."""

    kind: ActionKind
    wave: int
    old: Allocation | None
    new: Allocation | None
    from_node: Node | None
    node: Node | None
    reason: str
    certain: bool = False
    scores: tuple[Score, ...] = ()  # of the chosen node, then of the runners-up

    @property
    def allocation(self) -> Allocation:
        allocation = self.new or self.old
        assert allocation is not None
        return allocation

    @property
    def cores(self) -> CoreSet:
        return self.allocation.cores

    @property
    def numa_nodes(self) -> tuple[int, ...]:
        node = self.node or self.from_node
        return hardware_of(node).topology.numa_nodes_of(self.cores) if node else ()


class Failure(Struct, frozen=True):
    job: JobKey
    group: str
    unplaced: int
    reason: str
    wave: int = 1
    name: str = ""  # the first allocation that found no room
    lost: int = 0  # how many of the unplaced were running before, and now are not
    once_promoted: bool = False  # it comes only after canaries that still wait are promoted


class GroupOutcome(Struct, frozen=True):
    job: JobKey
    group: str
    wanted: int
    running: int
    outdated: int = 0  # of those running
    before: int = 0  # how many were running
    awaiting_promotion: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    state: ClusterState  # what it was planned on
    verdict: Verdict
    headline: str  # a sentence to follow the verdict: "The rollout stalls at 3 of 4"
    actions: tuple[Action, ...] = ()  # in the order that they happen
    failures: tuple[Failure, ...] = ()
    warnings: tuple[str, ...] = ()
    outcome: tuple[GroupOutcome, ...] = ()
    # The verdict rests on simulated runs that are still to be made: see `scheduler.check`.
    checking: bool = False
    runs: int = 1
    failed_runs: int = 0
    settle: Callable[[], ClusterState] | None = field(default=None, compare=False)
    notices: tuple[Notice, ...] = ()  # the warnings again, with their codes and subjects
    failing_seed: int | None = None  # of the first simulated run that failed
    seed: int = 0  # of the simulated run that it shows
    has_unlisted_actions: bool = False  # with no nodes, most cannot be put in `actions`

    @property
    def may_go_ahead(self) -> bool:
        """Whether committing it takes no force."""
        return self.verdict in ("fits", "unverified")

    def with_notice(self, notice: Notice) -> "Plan":
        return replace(
            self, warnings=(*self.warnings, notice.text), notices=(*self.notices, notice)
        )

    @cached_property
    def after(self) -> ClusterState:
        """The cluster once it has settled. Allocations that ended are gone from it."""
        return self.settle() if self.settle else self.state

    @property
    def waves(self) -> int:
        last_action = self.actions[-1].wave if self.actions else 0
        return max([last_action, *(failure.wave for failure in self.immediate_failures)])

    @property
    def immediate_failures(self) -> tuple[Failure, ...]:
        """Those that committing the draft brings about, with no promotion by the operator."""
        return tuple(each for each in self.failures if not each.once_promoted)

    @property
    def creates_or_destroys(self) -> bool:
        return self.has_unlisted_actions or any(action.kind != "update" for action in self.actions)

    @property
    def restarts(self) -> int:
        """How many running allocations are stopped in order to start again."""
        return sum(action.kind in ("replace", "migrate") for action in self.actions)

    @property
    def outages(self) -> tuple[Notice, ...]:
        """One for each service whose last instance the draft stops on purpose."""
        return tuple(each for each in self.notices if each.code == OUTAGE)

    @property
    def lost(self) -> int:
        """How many allocations that run now, and are still wanted, end up with nowhere to run."""
        return sum(failure.lost for failure in self.failures)
