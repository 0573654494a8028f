"""A write, and the evidence by which anyone can later tell whether it was made.

Evidence is kept in the journal, so it holds no secret, and a released kind never changes.
"""

import math
from typing import Any

from msgspec import Struct

from embedded_agent.model.draft import Change, RestartAllocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.scheduler_settings import SchedulerSettings
from embedded_agent.model.variables import VariableKey

Query = str | int | bool | list[str] | None
COLLECTED_AFTER_S = 3600  # the soonest that Nomad, by default, collects what has finished


class _Evidence(Struct, frozen=True, tag_field="kind", tag=True):
    @property
    def lasts_s(self) -> float:
        """For how long finding no trace of the write proves that it was not made."""
        return math.inf


class Registered(_Evidence, frozen=True):
    job: JobKey
    index_before: int  # the job's modify index; 0 if there was no such job
    salt: str
    digest: str  # of the job as the server will store it

    @property
    def lasts_s(self) -> float:
        return math.inf if self.index_before else COLLECTED_AFTER_S  # a new job can end and go


class Stopped(_Evidence, frozen=True):
    job: JobKey
    index_before: int


class Purged(_Evidence, frozen=True):
    job: JobKey
    created_index: int


class Launched(_Evidence, frozen=True):
    job: JobKey
    index_before: int  # of the list of its children
    idempotency_token: str = ""  # a forced run of a periodic job has none

    @property
    def lasts_s(self) -> float:
        return COLLECTED_AFTER_S


class Evaluated(_Evidence, frozen=True):
    job: JobKey
    index_before: int  # of its last evaluation

    @property
    def lasts_s(self) -> float:
        return COLLECTED_AFTER_S


class Promoted(_Evidence, frozen=True):
    job: JobKey
    deployment_id: str
    groups: tuple[str, ...] = ()  # empty for all


class Failed(_Evidence, frozen=True):
    job: JobKey
    deployment_id: str


class Rescheduled(_Evidence, frozen=True):
    job: JobKey
    alloc_id: str


class TaskEvent(_Evidence, frozen=True):
    job: JobKey
    alloc_id: str
    type: str
    after_ns: int  # the time of the allocation's last event, by its node's clock


class NodeSet(_Evidence, frozen=True):
    node_id: str
    index_before: int
    eligible: bool


class Drained(_Evidence, frozen=True):
    """A drain can end before anyone looks, and the node may have been ineligible already."""

    node_id: str
    index_before: int
    mark: str  # random, and sent in the drain's meta


class MetaSet(_Evidence, frozen=True):
    node_id: str
    key: str
    digest: str  # of the value


class VariableChanged(_Evidence, frozen=True):
    """It has no digest of the values, as a short secret could be guessed from one."""

    variable: VariableKey
    index_before: int  # 0 if there was no such variable
    deleted: bool = False


class Configured(_Evidence, frozen=True):
    index_before: int
    settings: SchedulerSettings


class Adopted(_Evidence, frozen=True):
    """A cluster with no server takes a plan's whole outcome in one step."""

    index_before: int
    digest: str  # of that outcome


Evidence = (
    Registered | Stopped | Purged | Launched | Evaluated | Promoted | Failed | Rescheduled
    | TaskEvent | NodeSet | Drained | MetaSet | VariableChanged | Configured | Adopted
)  # fmt: skip


class Request(Struct, frozen=True):
    path: str
    body: Any
    needs: str  # the capability, for the message if the token lacks it
    query: dict[str, Query] = {}
    method: str = "POST"
    guarded: bool = False  # the server carries it out only once, however often it arrives

    def __repr__(self) -> str:
        return f"Request({self.path!r})"  # the body holds secrets

    __rich_repr__ = None  # type: ignore[assignment]


class Write(Struct, frozen=True):
    """One step of a commit. It is made whole or not at all."""

    changes: tuple[Change, ...]
    evidence: Evidence
    request: Request | None = None  # for a server

    @property
    def restart_in_turn(self) -> TaskEvent | None:
        """The write's evidence, if it restarts a task that must run again before the next write."""
        in_turn = any(isinstance(each, RestartAllocation) and each.in_turn for each in self.changes)
        return self.evidence if in_turn and isinstance(self.evidence, TaskEvent) else None


class Sent(Struct, frozen=True):
    """What a cluster says of a write that it has made."""

    index: int
    launched: JobKey | None = None


class FateUnknown(NomadtuiError):
    """The write may or may not have been made."""
