"""The things that an `Inventory` lists."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from embedded_agent.model.job import JobKey
from embedded_agent.model.rules import Pool
from embedded_agent.model.scheduler_settings import SchedulerSettings
from embedded_agent.model.variables import VariableKey


class VariableStub(Struct, frozen=True):
    """A variable as a list gives it, with none of its items."""

    key: VariableKey
    index: int
    created_at: float = 0
    modified_at: float = 0


class Variable(Struct, frozen=True):
    stub: VariableStub
    items: dict[str, str]

    def __repr__(self) -> str:
        return f"Variable({str(self.stub.key)!r})"  # its values are secrets

    __rich_repr__ = None  # type: ignore[assignment]


class Claim(Struct, frozen=True):
    job: JobKey
    group: str
    alloc_id: str
    mode: Literal["write", "read", "sticky"]


class Volume(Struct, frozen=True):
    kind: Literal["csi", "dynamic host", "static host"]
    id: str
    name: str  # what a job's `source` calls it
    status: str
    namespace: str = ""  # a static host volume is in none
    plugin: str = ""
    node_id: str = ""  # of a host volume
    location: str = ""  # a CSI volume's topologies, or a host volume's path
    access: str = ""
    capacity_mb: int = 0
    readers: int = 0  # of a CSI volume
    writers: int = 0
    sticky_claims: tuple[Claim, ...] = ()  # on a dynamic host volume


class Server(Struct, frozen=True):
    name: str
    region: str
    datacenter: str
    address: str  # for RPC
    version: str
    status: str
    is_leader: bool = False
    # Autopilot tells these of the open region's servers, to a token with operator:read.
    is_voter: bool | None = None
    last_contact: str = ""  # with the leader
    stable_since: float = 0


class NodePool(Struct, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    overrides: Pool = Pool()


class Namespace(Struct, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    quota: str = ""


class ScalingPolicy(Struct, frozen=True):
    job: JobKey
    group: str
    least: int
    most: int
    enabled: bool = True
    type: str = "horizontal"
    task: str = ""  # of a vertical policy
    policy: dict[str, Any] = {}  # only the autoscaler understands it


class ScalingEvent(Struct, frozen=True):
    time: float
    previous: int
    count: int | None  # None if it only carries a message
    message: str = ""
    is_error: bool = False
    meta: dict[str, Any] = {}


class SchedulerConfiguration(NamedTuple):
    settings: SchedulerSettings
    modify_index: int
