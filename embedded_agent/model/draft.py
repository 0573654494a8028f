"""Staged changes. A draft is a value, so undo and redo only move between drafts."""

from typing import Literal

from msgspec import Struct, field, structs

from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Drain
from embedded_agent.model.notice import Notice
from embedded_agent.model.resources import Network, RequestedDevice
from embedded_agent.model.rules import Rules
from embedded_agent.model.scheduler_settings import SchedulerSettings
from embedded_agent.model.variables import VariableKey

FieldName = Literal[
    "priority", "pool", "datacenters",  # of the job
    "count", "disk", "networks", "max_parallel", "canary",  # of a group
    "cpu", "cores", "memory", "memory_max", "numa", "devices", "image", "env",  # of a task
]  # fmt: skip
FieldValue = int | str | tuple[Network, ...] | tuple[RequestedDevice, ...]

Preserved = Literal["counts", "resources", "pack-meta"]


class JobField(Struct, frozen=True):
    name: FieldName
    group: str = ""
    task: str = ""
    key: str = ""  # which variable of `env`

    def __str__(self) -> str:
        """As `--set` spells it."""
        owner = f"{self.group}/{self.task}" if self.task else self.group
        return ".".join(filter(None, (owner, self.name, self.key)))


class Edit(Struct, frozen=True):
    field: JobField
    value: FieldValue

    def __repr__(self) -> str:
        return f"Edit({str(self.field)!r})"  # the value may be a secret


class JobSource(Struct, frozen=True):
    """The text that a job was read from, and the variables that it was read with."""

    path: str  # "-" for standard input
    text: str  # exactly as saved: byte-order mark and line ends too
    format: Literal["hcl2", "json"] = "hcl2"
    variables: dict[str, str] = {}  # --var
    variable_files: dict[str, str] = {}  # each --var-file's text by its path, in order
    environment: dict[str, str] = {}  # NOMAD_VAR_name by name
    readable: tuple[str, ...] = ()  # folders that file() may read, besides the default ones
    shared_files: tuple[str, ...] = ()  # the variable files that may set other jobs' variables too
    within: str = ""  # the output of Terraform or Nomad Pack that holds it; `path` is then a label
    namespace: str = ""  # for a job that names none, in place of the operator's
    preserved: tuple[Preserved, ...] = ()  # what the cluster's copy of the job decides

    def __repr__(self) -> str:
        return f"JobSource({self.path!r})"  # variables hold secrets


class RunJob(Struct, frozen=True):
    job: Job  # `base` with `edits` applied
    base: Job | None = None  # as read from the file or the cluster; None if there are no edits
    edits: tuple[Edit, ...] = ()
    source: JobSource | None = None  # None for the cluster's own copy


class StopJob(Struct, frozen=True):
    job: JobKey
    purge: bool = False


class ScaleGroup(Struct, frozen=True):
    """Change one group's count and nothing else, so that Nomad keeps the job's source."""

    job: JobKey
    group: str
    count: int


class RevertJob(Struct, frozen=True):
    """Have Nomad register one of the job's earlier versions again, with that version's source."""

    job: JobKey
    back_to: Job


class LaunchJob(Struct, frozen=True):
    """Dispatch a parameterized job, or force a run of a periodic one."""

    job: JobKey
    meta: dict[str, str] = {}
    payload: bytes = b""


class PromoteJob(Struct, frozen=True):
    """Promote the canaries of the job's deployment."""

    job: JobKey
    groups: tuple[str, ...] = ()  # empty for all


class FailDeployment(Struct, frozen=True):
    job: JobKey
    deployment_id: str
    back_to: Job | None = None  # the stable version that auto_revert then registers again


class EvaluateJob(Struct, frozen=True):
    """Change nothing, and have the scheduler look at the job again."""

    job: JobKey


class RescheduleAllocation(Struct, frozen=True):
    """Stop one allocation, so that its job replaces it."""

    job: JobKey
    alloc_id: str


class RestartAllocation(Struct, frozen=True):
    """Restart tasks where they are. The scheduler has no part in it."""

    job: JobKey
    alloc_id: str
    task: str = ""  # empty for all that are running
    in_turn: bool = False  # the commit goes no further until they run again


class SignalAllocation(Struct, frozen=True):
    job: JobKey
    alloc_id: str
    signal: str  # such as SIGHUP
    task: str = ""  # empty for all


class DrainNode(Struct, frozen=True):
    node_id: str
    drain: Drain = field(default_factory=Drain)


class CancelDrain(Struct, frozen=True):
    node_id: str
    eligible: bool = True  # whether the node takes work again


class SetEligibility(Struct, frozen=True):
    node_id: str
    eligible: bool


class RepairNode(Struct, frozen=True):
    """Move the allocations whose cores have gone away or become reserved."""

    node_id: str


class PublishHardware(Struct, frozen=True):
    """Store a hardware record in the node's dynamic metadata. The scheduler has no part in it."""

    node_id: str
    record: str


class PutVariable(Struct, frozen=True):
    """Create a variable, or replace all its items."""

    variable: VariableKey
    items: dict[str, str]
    index: int = 0  # the modify index at which it was read; 0 if it must not exist yet
    changed: tuple[str, ...] = ()  # the keys that are added, set or removed

    @property
    def conflict(self) -> str:
        """What to say if its index is no longer the variable's."""
        if not self.index:
            return f"the variable {self.variable} exists already"
        return f"the variable {self.variable} has changed since it was read, or is locked"

    def __repr__(self) -> str:
        return f"PutVariable({str(self.variable)!r})"  # its values are secrets

    __rich_repr__ = None  # type: ignore[assignment]


class DeleteVariable(Struct, frozen=True):
    variable: VariableKey
    index: int  # the modify index at which it was listed

    @property
    def conflict(self) -> str:
        return f"the variable {self.variable} has changed since it was listed, or is locked"


class ConfigureScheduler(Struct, frozen=True):
    settings: SchedulerSettings
    was: SchedulerSettings
    index: int  # the modify index at which `was` was read

    @property
    def conflict(self) -> str:
        return "the scheduler's settings have changed since they were read"

    @property
    def affects_placement(self) -> bool:
        return self.settings.applied_to(Rules()) != self.was.applied_to(Rules())


class LoseNode(Struct, frozen=True):
    node_id: str


class AddNode(Struct, frozen=True):
    like_id: str
    count: int = 1


class ReserveCores(Struct, frozen=True):
    """Suppose that the node's `reserved.cores` were exactly these."""

    node_id: str
    cores: CoreSet


# These only suppose something, so a draft that holds one cannot be committed.
WhatIf = LoseNode | AddNode | ReserveCores
NewVersion = RunJob | StopJob | ScaleGroup | RevertJob
JobChange = (
    NewVersion | LaunchJob | PromoteJob | FailDeployment | EvaluateJob | RescheduleAllocation
)
InPlace = RestartAllocation | SignalAllocation
# Each of these names the index that it may replace, so it fails if someone else was first.
IndexedChange = PutVariable | DeleteVariable | ConfigureScheduler
Change = (
    JobChange
    | InPlace
    | DrainNode
    | CancelDrain
    | SetEligibility
    | RepairNode
    | PublishHardware
    | IndexedChange
    | WhatIf
)
_Preparation = (
    StopJob | DrainNode | CancelDrain | SetEligibility | PutVariable | ConfigureScheduler | WhatIf
)


def job_changed_by(change: JobChange) -> JobKey:
    return change.job.key if isinstance(change, RunJob) else change.job


def subject(change: Change) -> tuple[str, object]:
    """What a change decides. A draft holds one change for each subject."""
    match change:
        case RunJob() | StopJob() | RevertJob():
            return "job", job_changed_by(change)
        case ScaleGroup():
            return "group", (change.job, change.group)
        case DrainNode() | CancelDrain() | SetEligibility() | LoseNode():
            return "node", change.node_id
        case RepairNode() | ReserveCores() | PublishHardware():
            return type(change).__name__, change.node_id
        case AddNode():
            return "like", change.like_id
        case RescheduleAllocation():
            return "allocation", change.alloc_id
        case RestartAllocation() | SignalAllocation():
            return "task", (change.alloc_id, change.task)
        case PutVariable() | DeleteVariable():
            return "variable", change.variable
        case ConfigureScheduler():
            return "scheduler", None
        case _:
            return type(change).__name__, change.job


FileState = Literal["new", "changed", "unchanged", "stopped", "untouched", "deleted"]


class JobFile(Struct, frozen=True):
    """How a job of a repository stood to the cluster when a draft was made of it."""

    job: JobKey
    path: str
    state: FileState  # "stopped" is in the cluster only, and "untouched" was not compared


class Draft(Struct, frozen=True):
    changes: tuple[Change, ...] = ()
    promote: bool = False  # preview past canaries that wait for the operator
    notices: tuple[Notice, ...] = ()  # found in making it; `preview` adds them to the plan's
    job_files: tuple[JobFile, ...] | None = None  # if it is a repository's: staged or not, all

    def stage(self, change: Change) -> "Draft":
        """Add a change, in the place of an earlier one on the same subject if there is one.

        What opens or closes room goes first, or a job could land on a node about to be drained.
        """
        changes = {subject(each): each for each in (*self.changes, change)}.values()
        ordered = sorted(changes, key=lambda each: not isinstance(each, _Preparation))
        return structs.replace(self, changes=tuple(ordered))

    def unstage(self, change: Change) -> "Draft":
        rest = tuple(each for each in self.changes if subject(each) != subject(change))
        return structs.replace(self, changes=rest)

    @property
    def jobs(self) -> tuple[RunJob, ...]:
        return tuple(each for each in self.changes if isinstance(each, RunJob))

    @property
    def hypothetical(self) -> bool:
        return any(isinstance(each, WhatIf) for each in self.changes)
