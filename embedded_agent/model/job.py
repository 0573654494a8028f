"""A job: the fields that scheduling reads, beside the whole specification."""

from typing import Any, Literal, NamedTuple

from msgspec import field

from embedded_agent.model.resources import (
    DEFAULT_DISK_MB,
    Affinity,
    ApiStruct,
    Constraint,
    Network,
    Resources,
)

Spec = dict[str, Any]  # a job in the API's JSON form, never changed in place
JobType = Literal["service", "batch", "system", "sysbatch"]


class JobKey(NamedTuple):
    namespace: str
    id: str


class Lifecycle(ApiStruct, frozen=True):
    hook: str = ""  # prestart, poststart, poststop, or empty for a main task
    sidecar: bool = False


class Task(ApiStruct, frozen=True):
    name: str
    driver: str = ""
    resources: Resources = field(default_factory=Resources)
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    constraints: tuple[Constraint, ...] = ()
    affinities: tuple[Affinity, ...] = ()


class SpreadTarget(ApiStruct, frozen=True):
    value: str = ""
    percent: int = 0


class Spread(ApiStruct, frozen=True):
    attribute: str = ""
    weight: int = 50
    targets: tuple[SpreadTarget, ...] = field(default=(), name="SpreadTarget")


class Update(ApiStruct, frozen=True):
    max_parallel: int = 0
    canary: int = 0
    auto_promote: bool = False
    auto_revert: bool = False
    health_check: str = "checks"
    progress_deadline_ns: int = field(default=0, name="ProgressDeadline")


class Migrate(ApiStruct, frozen=True):
    max_parallel: int = 1


class Reschedule(ApiStruct, frozen=True):
    attempts: int = 0
    unlimited: bool = False


class Disconnect(ApiStruct, frozen=True):
    lost_after_ns: int = field(default=0, name="LostAfter")
    replace: bool = True


class EphemeralDisk(ApiStruct, frozen=True):
    size_mb: int = field(default=DEFAULT_DISK_MB, name="SizeMB")
    sticky: bool = False
    migrate: bool = False


class VolumeRequest(ApiStruct, frozen=True):
    type: str = "host"
    source: str = ""
    read_only: bool = False
    per_alloc: bool = False
    sticky: bool = False
    access_mode: str = ""
    attachment_mode: str = ""


class TaskGroup(ApiStruct, frozen=True):
    name: str
    count: int = 1
    tasks: tuple[Task, ...] = ()
    constraints: tuple[Constraint, ...] = ()  # with those that the server adds by itself
    affinities: tuple[Affinity, ...] = ()
    spreads: tuple[Spread, ...] = ()
    networks: tuple[Network, ...] = ()
    volumes: dict[str, VolumeRequest] = {}
    disk: EphemeralDisk = field(default_factory=EphemeralDisk, name="EphemeralDisk")
    update: Update | None = None
    migrate: Migrate | None = None
    reschedule: Reschedule | None = field(default=None, name="ReschedulePolicy")
    disconnect: Disconnect | None = None


class Job(ApiStruct, frozen=True, weakref=True):
    """Made by `jobspec.admission`, from what an operator wrote or what a server has stored.

    An edit to a typed field is written into `spec` by `jobspec.derived`, for previews and commits.
    """

    id: str = field(name="ID")
    namespace: str = "default"
    type: JobType = "service"
    priority: int = 50
    datacenters: tuple[str, ...] = ("*",)
    pool: str = field(default="default", name="NodePool")
    all_at_once: bool = False
    constraints: tuple[Constraint, ...] = ()
    affinities: tuple[Affinity, ...] = ()
    spreads: tuple[Spread, ...] = ()
    groups: tuple[TaskGroup, ...] = field(default=(), name="TaskGroups")
    parent_id: str = field(default="", name="ParentID")
    stopped: bool = field(default=False, name="Stop")
    version: int = 0
    stable: bool = False
    modify_index: int = field(default=0, name="JobModifyIndex")
    spec: Spec = {}  # what a commit sends
    stored: Spec = {}  # what the server keeps of it: defaults and implied parts filled in
    too_new: tuple[str, ...] = ()  # what `spec` sets and the server is too old to keep, in HCL

    def __repr__(self) -> str:
        return f"Job({self.id!r}, version={self.version})"  # the specification holds secrets

    @property
    def key(self) -> JobKey:
        return JobKey(self.namespace, self.id)

    @property
    def on_every_node(self) -> bool:
        return self.type in ("system", "sysbatch")

    @property
    def runs_to_completion(self) -> bool:
        return self.type in ("batch", "sysbatch")

    @property
    def status(self) -> str:
        """Nomad's word: pending, running or dead. Empty where no server has stored the job."""
        return str(self.stored.get("Status") or "")

    @property
    def submitted_at(self) -> float:
        return float(self.stored.get("SubmitTime") or 0) / 1e9

    @property
    def changed_index(self) -> int:
        """Unlike `modify_index`, it also moves with the job's status and stability."""
        return int(self.stored.get("ModifyIndex") or 0)

    @property
    def total_count(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def is_periodic(self) -> bool:
        return bool(self.stored.get("Periodic"))

    @property
    def is_template(self) -> bool:
        """Periodic and parameterized jobs run nothing themselves: they launch children."""
        parameterized = self.stored.get("ParameterizedJob") is not None
        return self.is_periodic or (parameterized and not self.stored.get("Dispatched"))

    def group(self, name: str) -> TaskGroup | None:
        return next((group for group in self.groups if group.name == name), None)
