"""What every cluster offers. Callers ask what it can do, never which one it is.

Every method may block, so screens call them from workers. All failures are `NomadtuiError`s.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, Protocol

from msgspec import Struct

from console.clusters.inventory.protocol import Inventory
from console.clusters.operations import Operations
from console.clusters.run_support import RunSupport
from console.clusters.usage_source import UsageSource
from console.clusters.writes import Evidence, Sent, TaskEvent, Write
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Change, Draft, JobSource
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

Progress = Callable[[str, int, int], None]  # what is being done, how much is done, out of how much
Early = Callable[[ClusterState], None]  # is given the lists before the nodes have been read

INTERRUPTED = "interrupted"  # a receipt's error
# Among a state's caveats:
NO_LEADER = (
    "The servers have no leader. This is what one of them last knew, so it may be out of date, and "
    "nothing can be committed."
)


class Unsupported(NomadtuiError):
    """This cluster, or this token, cannot do that. The message says why."""


class NoServer(Unsupported):
    """Only a Nomad server could tell, and this cluster has none."""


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

    def is_same_cluster(self, other: Identity) -> bool:
        """A context is only a name for an address. A region that is not known yet matches any."""
        same_region = self.region == other.region or not (self.region and other.region)
        return (self.kind, self.address) == (other.kind, other.address) and same_region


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
    """What became of a commit's changes."""

    done: tuple[Change, ...]
    not_done: tuple[Change, ...] = ()
    error: str = ""  # why it stopped early
    unknown: tuple[Change, ...] = ()  # sent, with no answer
    first_index: int = 0  # evaluations and deployments from here on are the commit's
    launched: tuple[JobKey, ...] = ()
    last_restart: TaskEvent | None = None  # of those that go in turn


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

    def load(self, progress: Progress | None = None) -> ClusterState:
        """With the specification of every job."""

    def load_lists(
        self, progress: Progress | None = None, early: Early | None = None
    ) -> ClusterState:
        """As `load`, but a job may be only a `JobOutline`. `specs.py` plans on such a state."""

    def load_node(self, node_id: str) -> ClusterState:
        """In place of `load`, for a change that only this node has a part in. It may be alone."""

    def read_specs(self, keys: Iterable[JobKey], progress: Progress | None = None) -> ClusterState:
        """The state with these jobs whole, read in one batch. Unknown keys are passed over."""

    def watch(self, changed: Callable[[], None]) -> None:
        """Stay current until `close`, and return at once.

        `changed` is called, from any thread, whenever `state` or `freshness` has changed.
        """

    def parse_job(self, source: JobSource) -> Job:
        """Read a job that is too new for our reader with the cluster's, or raise `Unsupported`."""

    def refusal(self, draft: Draft) -> str:
        """Why the draft cannot be committed here, or nothing if it can. This never blocks."""

    def own_plan(self, state: ClusterState, draft: Draft) -> Plan:
        """The cluster's own plan, for a state whose nodes cannot be seen."""

    def review(self, draft: Draft, plan: Plan) -> Review: ...

    def prepare(self, draft: Draft, plan: Plan) -> list[Write]:
        """The writes that make the changes, in order. Only the commit service sends them.

        Raises `Conflict` if `plan.state` is too old to write on, and `Unsupported` on a refusal.
        """

    def send(self, write: Write, plan: Plan) -> Sent:
        """Raises `FateUnknown` if it may have been made. After any other error it has not."""

    def verify(self, write: Write) -> None:
        """Raises if a write that was made has raced with someone else's."""

    def has_landed(self, evidence: Evidence) -> bool | None:
        """Whether a write was made, or None if the cluster does not tell."""

    def follow(self, receipt: Receipt, plan: Plan) -> Iterator[RolloutStatus]:
        """Report at least once a second, and end after a status other than `running`."""

    def run_support(self) -> RunSupport | None:
        """None where nothing really runs. This never blocks."""

    def operations(self) -> Operations:
        """Logs, events, stats and the like. Raises `Unsupported` where nothing really runs."""

    def usage_source(self) -> UsageSource | None:
        """Where its tasks' usage is on record, if it has been told of such a place."""

    def inventory(self) -> Inventory:
        """Variables, volumes, servers and the like. This never blocks."""

    def environment(self) -> dict[str, str]:
        """The `NOMAD_*` variables that lead another program to this cluster, token included."""

    def core_load(self, node_id: str) -> dict[int, float]:
        """How busy each core is now, from 0 to 1. Raises `Unsupported` if that is unknown."""

    def close(self) -> None: ...
