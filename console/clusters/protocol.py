"""What every cluster offers. Callers ask what it can do, never which one it is.

Every method may block, so screens call them from workers. All failures are `NomadtuiError`s.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Change, Draft, JobSource
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

if TYPE_CHECKING:
    from console.clusters.operations import Operations

Progress = Callable[[str, int, int], None]  # what is being done, how much is done, out of how much


class Unsupported(NomadtuiError):
    """This cluster, or this token, cannot do that. The message says why."""


class Conflict(NomadtuiError):
    """Someone else got there first and nothing was written. `Cluster.state` shows their change."""


class Identity(Struct, frozen=True):
    kind: Literal["embedded", "nomad", "snapshot", "demo"]
    name: str
    region: str = ""
    address: str = ""  # with no credentials in it
    namespace: str = "default"  # of jobs that name none
    colour: str = ""  # a context's, to mark production
    read_only: bool = False  # no draft at all can be committed


class Freshness(Struct, frozen=True):
    status: Literal["live", "stale", "reconnecting", "fixed"] = "live"
    since: float = 0  # when the state was last known to be current, unless it is live
    detail: str = ""


class Review(Struct, frozen=True):
    """The cluster's own opinion of a plan, to show before it is committed."""

    diff: tuple[str, ...] = ()  # with no secret values in it
    warnings: tuple[str, ...] = ()
    disagreements: tuple[str, ...] = ()  # where it differs from our first wave
    note: str = ""  # what a commit means here, such as that it starts no processes


class Receipt(Struct, frozen=True):
    done: tuple[Change, ...]
    not_done: tuple[Change, ...] = ()  # the one that failed comes first
    error: str = ""
    index: int = 0  # of the last write


class RolloutStatus(Struct, frozen=True):
    """What has really happened since a commit."""

    status: Literal["running", "successful", "awaiting-promotion", "blocked", "failed"]
    summary: str
    landed: tuple[Allocation, ...] = ()  # created or updated by it


class Cluster(Protocol):
    @property
    def identity(self) -> Identity: ...

    @property
    def state(self) -> ClusterState:
        """The newest state known. This never blocks, and is empty before `load`."""

    @property
    def freshness(self) -> Freshness: ...

    def load(self, progress: Progress | None = None) -> ClusterState: ...

    def watch(self, changed: Callable[[], None]) -> None:
        """Stay current until `close`, and return at once.

        `changed` is called, from any thread, whenever `state` or `freshness` has changed.
        """

    def parse_job(self, source: JobSource) -> Job:
        """Read a job that is too new for our reader with the cluster's, or raise `Unsupported`."""

    def refusal(self, draft: Draft) -> str:
        """Why the draft cannot be committed here, or nothing if it can. This never blocks."""

    def review(self, draft: Draft, plan: Plan) -> Review: ...

    def commit(self, draft: Draft, plan: Plan) -> Receipt:
        """Make the changes in order, up to the first that fails.

        Raises `Conflict` if `plan.state` is too old to write on, and `Unsupported` on a refusal.
        """

    def follow(self, receipt: Receipt, plan: Plan) -> Iterator[RolloutStatus]:
        """Report at least once a second, and end after a status other than `running`."""

    def operations(self) -> Operations:
        """Logs, events, stats and the like. Raises `Unsupported` where nothing really runs."""

    def core_load(self, node_id: str) -> dict[int, float]:
        """How busy each core is now, from 0 to 1. Raises `Unsupported` if that is unknown."""

    def close(self) -> None: ...
