"""What a running cluster can tell beyond its `ClusterState`. These decode from Nomad's API form."""

from datetime import datetime

from msgspec import Struct, field

from embedded_agent.model.job import JobKey
from embedded_agent.model.resources import ApiStruct


class Use(Struct, frozen=True):
    """What a task or a node really uses at one moment."""

    cpu_mhz: float
    memory_mb: float


class OfJob(ApiStruct, frozen=True):
    id: str = field(name="ID")
    namespace: str = "default"
    job_id: str = field(default="", name="JobID")

    @property
    def job(self) -> JobKey:
        return JobKey(self.namespace, self.job_id)


class TaskEvent(ApiStruct, frozen=True):
    type: str = ""
    time_ns: int = field(default=0, name="Time")
    message: str = field(default="", name="DisplayMessage")
    details: dict[str, str] = {}

    @property
    def oom_killed(self) -> bool:
        return self.details.get("oom_killed") == "true"


class TaskState(ApiStruct, frozen=True):
    state: str = "pending"
    failed: bool = False
    restarts: int = 0
    events: tuple[TaskEvent, ...] = ()  # the last ten, oldest first


class TaskReport(OfJob, frozen=True):
    """What an allocation's client last said of its tasks."""

    name: str = ""
    tasks: dict[str, TaskState] = field(default={}, name="TaskStates")


class Check(ApiStruct, frozen=True):
    name: str = field(default="", name="Check")
    service: str = ""
    status: str = "pending"
    output: str = ""


class Shortfall(ApiStruct, frozen=True):
    """Why the scheduler found no node for a group. Each map counts nodes."""

    nodes_evaluated: int = 0
    nodes_available: dict[str, int] = {}  # by datacenter
    constraint_filtered: dict[str, int] = {}
    dimension_exhausted: dict[str, int] = {}
    quota_exhausted: tuple[str, ...] = ()
    coalesced_failures: int = 0  # further allocations that failed for the same reason


class Evaluation(OfJob, frozen=True):
    status: str = ""
    description: str = field(default="", name="StatusDescription")
    triggered_by: str = ""
    priority: int = 0
    created_ns: int = field(default=0, name="CreateTime")
    failures: dict[str, Shortfall] = field(default={}, name="FailedTGAllocs")


class Service(OfJob, frozen=True):
    """One instance of a service in Nomad's own catalogue."""

    name: str = field(default="", name="ServiceName")
    alloc_id: str = field(default="", name="AllocID")
    node_id: str = field(default="", name="NodeID")
    address: str = ""
    port: int = 0
    tags: tuple[str, ...] = ()


class NodeEvent(ApiStruct, frozen=True):
    timestamp: datetime
    subsystem: str = ""
    message: str = ""


class File(ApiStruct, frozen=True):
    name: str
    modified: datetime = field(name="ModTime")
    is_dir: bool = False
    size: int = 0
    mode: str = field(default="", name="FileMode")


class Event(Struct, frozen=True):
    """One entry of the cluster's event stream."""

    index: int
    topic: str
    type: str
    key: str  # the ID of what it is about
    job: JobKey  # empty for a node
    subject: str
    status: str = ""
    description: str = ""
    time: float = 0  # 0 if it is unknown
    payload: bytes = b"{}"  # JSON, which is far smaller than what it decodes to

    def __repr__(self) -> str:
        return f"Event({self.index}, {self.type!r})"  # a job's payload holds its secrets
