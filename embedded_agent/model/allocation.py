"""Allocations, the deployments that roll them out, and the evaluations that wait for room."""

from typing import Literal, NamedTuple

from msgspec import Struct

from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.job import JobKey

DesiredStatus = Literal["run", "stop", "evict"]
ClientStatus = Literal["pending", "running", "unknown", "complete", "failed", "lost"]


class HeldPort(NamedTuple):
    ip: str
    number: int
    label: str = ""


class Allocation(Struct, frozen=True, gc=False, omit_defaults=True):
    id: str
    name: str  # job.group[index]
    job: JobKey
    group: str
    node_id: str
    job_version: int = 0
    cpu_mhz: int = 0  # with its cores' MHz; see Rules.peak
    memory_mb: int = 0
    disk_mb: int = 0
    cores: CoreSet = 0
    ports: tuple[HeldPort, ...] = ()
    devices: tuple[str, ...] = ()  # instance IDs
    desired: DesiredStatus = "run"
    status: ClientStatus = "running"
    healthy: bool | None = True  # None while its deployment has no verdict on it
    canary: bool = False  # and not yet promoted
    replaced: bool = False  # it has a successor
    created_at: float = 0  # seconds since the epoch
    # Set if it has failed, and its successor waits for the delay to pass or for room.
    reschedule: Literal["", "delayed", "blocked"] = ""
    drained: bool = False  # batch work that a drain has stopped
    mbits: int = 0  # only a task's own network block takes bandwidth
    task_cores: tuple[CoreSet, ...] = ()  # only where several of its tasks have cores

    @property
    def cores_by_task(self) -> list[CoreSet]:
        return [each & self.cores for each in self.task_cores] or [self.cores]

    @property
    def index(self) -> int:
        return int(self.name.rpartition("[")[2][:-1])

    @property
    def holds_resources(self) -> bool:
        """Even one told to stop does, until its client says that it has."""
        return self.status in ("running", "pending", "unknown")

    @property
    def live(self) -> bool:
        return self.desired == "run" and self.status in ("running", "pending")


class GroupProgress(Struct, frozen=True, gc=False, omit_defaults=True):
    wanted: int = 0
    placed: int = 0
    healthy: int = 0
    unhealthy: int = 0
    canaries: int = 0  # how many are wanted
    promoted: bool = False
    auto_promote: bool = False
    # While canaries wait: the last job version before them that was promoted, or needed none.
    promoted_version: int | None = None
    canary_ids: tuple[str, ...] = ()  # of all that it has placed, promoted or not


class Deployment(Struct, frozen=True, omit_defaults=True):
    id: str
    job: JobKey
    job_version: int
    status: str  # Nomad's word: running, paused, failed, successful, cancelled, ...
    description: str = ""
    groups: dict[str, GroupProgress] = {}

    @property
    def has_ended(self) -> bool:
        return self.status in ("successful", "failed", "cancelled")

    @property
    def awaits_promotion(self) -> bool:
        waiting = (each.canaries and not each.promoted for each in self.groups.values())
        return self.status == "running" and any(waiting)

    @property
    def has_nothing_left(self) -> bool:
        """Whether it has ended, or all is healthy. Nomad can take seconds to notice that."""
        healthy = [each.healthy >= each.wanted for each in self.groups.values()]
        is_through = self.status == "running" and not self.awaits_promotion
        return self.has_ended or (is_through and bool(healthy) and all(healthy))

    def promoted_version(self, group: str) -> int | None:
        """The group's last job version, up to this one, that was promoted or needed no canaries."""
        progress = self.groups.get(group)
        if progress is None:
            return None
        if progress.canaries and not progress.promoted:
            return progress.promoted_version
        return self.job_version


class BlockedEvaluation(Struct, frozen=True, gc=False):
    """A job's wait for room. Of those that wake together, priority and then age go first."""

    job: JobKey
    priority: int
    create_index: int
    rejected: bool = False  # the leader turned its plans down, so a mere retry may succeed
    groups: tuple[str, ...] = ()  # those that found no room; empty if that is unknown
