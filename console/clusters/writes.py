"""A write, and the evidence by which anyone can later tell whether it was made.

Evidence is kept in the journal, so it holds no secret, and a released kind never changes.
"""

from typing import Any, ClassVar

from msgspec import Struct

from embedded_agent.model.draft import Change
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey

Query = str | int | bool | list[str] | None


class _Evidence(Struct, frozen=True, tag_field="kind", tag=True):
    # Nomad collects evaluations and finished children, and then their absence proves nothing.
    lasts_s: ClassVar[float] = float("inf")


class Registered(_Evidence, frozen=True):
    job: JobKey
    index_before: int  # the job's modify index; 0 if there was no such job
    salt: str
    digest: str  # of the job as the server will store it


class Stopped(_Evidence, frozen=True):
    job: JobKey
    index_before: int


class Purged(_Evidence, frozen=True):
    job: JobKey
    created_index: int


class Launched(_Evidence, frozen=True):
    lasts_s = 3600
    job: JobKey
    index_before: int  # of the list of its children
    idempotency_token: str = ""  # a forced run of a periodic job has none


class Evaluated(_Evidence, frozen=True):
    lasts_s = 3600
    job: JobKey
    index_before: int  # of its last evaluation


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


class Adopted(_Evidence, frozen=True):
    """A cluster with no server takes a plan's whole outcome in one step."""

    index_before: int
    digest: str  # of that outcome


Evidence = (
    Registered | Stopped | Purged | Launched | Evaluated | Promoted | Failed | Rescheduled
    | TaskEvent | NodeSet | Adopted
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


class Write(Struct, frozen=True):
    """One step of a commit. It is made whole or not at all."""

    changes: tuple[Change, ...]
    evidence: Evidence
    request: Request | None = None  # for a server


class Sent(Struct, frozen=True):
    """What a cluster says of a write that it has made."""

    index: int
    launched: JobKey | None = None


class FateUnknown(NomadtuiError):
    """The write may or may not have been made."""
