"""Allocations and deployments as Nomad describes them, in its lists and in its events alike."""

from collections.abc import Iterator
from functools import lru_cache
from sys import intern
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw, field

from console.clusters.nomad.wire import Record
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import (
    Allocation,
    ClientStatus,
    Deployment,
    DesiredStatus,
    GroupProgress,
    HeldPort,
)
from embedded_agent.model.job import JobKey, Lifecycle
from embedded_agent.model.release import Edition, Version
from embedded_agent.model.rules import Rules, TaskUse

_NULL = Raw(b"null")


class _Port(Record, frozen=True):
    label: str = ""
    value: int = 0
    host_ip: str = ""


class _Network(Record, frozen=True):
    ip: str = ""
    mbits: int = field(default=0, name="MBits")
    reserved_ports: list[_Port] | None = None
    dynamic_ports: list[_Port] | None = None


class _Cpu(Record, frozen=True):
    cpu_shares: int = 0
    reserved_cores: tuple[int, ...] | None = None


class _Memory(Record, frozen=True):
    memory_mb: int = 0


class _Device(Record, frozen=True):
    ids: list[str] | None = field(default=None, name="DeviceIDs")


class _Task(Record, frozen=True):
    cpu: _Cpu = _Cpu()
    memory: _Memory = _Memory()
    devices: list[_Device] | None = None
    networks: list[_Network] | None = None


class _Shared(Record, frozen=True):
    disk_mb: int = 0
    ports: tuple[_Port, ...] | None = None
    networks: Raw = _NULL  # they repeat `ports`, except in allocations from before Nomad 0.12


class _Resources(Record, frozen=True):
    # Left undecoded, since most allocations repeat another's.
    tasks: Raw = _NULL
    task_lifecycles: Raw = _NULL
    shared: _Shared = _Shared()


class _Health(Record, frozen=True):
    healthy: bool | None = None
    canary: bool = False


class _Reschedules(Record, frozen=True):
    last_reschedule: str = ""


class _Transition(Record, frozen=True):
    migrate_disable_placement: bool | None = None


class _Held(NamedTuple):
    cpu_mhz: int
    memory_mb: int
    cores: cpuset.CoreSet
    devices: tuple[str, ...]
    ports: tuple[HeldPort, ...]
    mbits: int
    task_cores: tuple[cpuset.CoreSet, ...]


class AllocationRecord(Record, frozen=True):
    id: str
    name: str
    namespace: str
    job_id: str
    task_group: str
    node_id: str
    desired_status: DesiredStatus
    client_status: ClientStatus
    node_name: str = ""
    job_version: int | None = None  # events lack it
    next_allocation: str | None = None  # lists lack it in old versions
    allocated_resources: _Resources | None = None
    deployment_status: _Health | None = None
    create_time: int = 0
    desired_transition: _Transition | None = None
    followup_eval_id: str = ""
    reschedule_tracker: _Reschedules | None = None

    @property
    def job(self) -> JobKey:
        return _job_key(self.namespace, self.job_id)

    def model(self, rules: Rules) -> Allocation:
        resources = self.allocated_resources or _Resources()
        shared, health = resources.shared, self.deployment_status or _Health()
        held = _held(
            bytes(resources.tasks), bytes(resources.task_lifecycles), rules.version, rules.edition
        )
        if shared.ports:  # Nomad then overlooks the tasks' own networks
            mbits = 0
            ports = tuple(
                [HeldPort(intern(p.host_ip), p.value, intern(p.label)) for p in shared.ports]
            )
        else:
            mbits = held.mbits
            ports = (*_ports(_decode_networks(shared.networks)), *held.ports)
        return Allocation(
            self.id,
            self.name,
            _job_key(self.namespace, self.job_id),
            intern(self.task_group),
            intern(self.node_id),
            self.job_version or 0,
            held.cpu_mhz,
            held.memory_mb,
            shared.disk_mb,
            held.cores,
            ports,
            held.devices,
            self.desired_status,
            self.client_status,
            health.healthy,
            health.canary,
            bool(self.next_allocation),
            self.create_time / 1e9,
            self._reschedule(),
            bool(self.desired_transition and self.desired_transition.migrate_disable_placement),
            mbits=mbits,
            task_cores=held.task_cores,
        )

    def _reschedule(self) -> Literal["", "delayed", "blocked"]:
        if self.client_status != "failed":
            return ""
        if self.reschedule_tracker and self.reschedule_tracker.last_reschedule == "no placement":
            return "blocked"
        return "delayed" if self.followup_eval_id else ""


_job_key = lru_cache(maxsize=1024)(JobKey)
_decode_networks = msgspec.json.Decoder(list[_Network] | None).decode


@lru_cache(maxsize=1024)
def _held(tasks_json: bytes, lifecycles_json: bytes, version: Version, edition: Edition) -> _Held:
    tasks = msgspec.json.decode(tasks_json, type=dict[str, _Task] | None) or {}
    hooks = msgspec.json.decode(lifecycles_json, type=dict[str, Lifecycle | None] | None) or {}
    timed = [(task, hooks.get(name) or Lifecycle()) for name, task in sorted(tasks.items())]
    rules = Rules(version, edition)
    pinned = tuple(cpuset.of(t.cpu.reserved_cores) for t, _ in timed if t.cpu.reserved_cores)
    return _Held(
        rules.peak(TaskUse(t.cpu.cpu_shares, at, bool(t.cpu.reserved_cores)) for t, at in timed),
        rules.peak(TaskUse(task.memory.memory_mb, at) for task, at in timed),
        cpuset.of(core for task, _ in timed for core in task.cpu.reserved_cores or ()),
        tuple(each for task, _ in timed for kind in task.devices or () for each in kind.ids or ()),
        tuple(port for task, _ in timed for port in _ports((task.networks or [])[:1])),
        sum(task.networks[0].mbits for task, _ in timed if task.networks),
        pinned if len(pinned) > 1 else (),
    )


def _ports(networks: list[_Network] | None) -> Iterator[HeldPort]:
    for network in networks or ():
        for port in (*(network.reserved_ports or ()), *(network.dynamic_ports or ())):
            yield HeldPort(network.ip, port.value, port.label)


class _Progress(Record, frozen=True):
    desired_total: int = 0
    placed_allocs: int = 0
    healthy_allocs: int = 0
    unhealthy_allocs: int = 0
    desired_canaries: int = 0
    promoted: bool = False
    auto_promote: bool = False
    placed_canaries: tuple[str, ...] | None = None


class DeploymentRecord(Record, frozen=True):
    id: str
    namespace: str
    job_id: str
    status: str
    job_version: int = 0
    status_description: str = ""
    task_groups: dict[str, _Progress] | None = None
    create_index: int = 0
    modify_index: int = 0

    @property
    def job(self) -> JobKey:
        return JobKey(self.namespace, self.job_id)

    def model(self, before: Deployment | None = None) -> Deployment:
        """`before` is the job's previous deployment, or this one as it last was."""
        groups = {}
        for name, progress in (self.task_groups or {}).items():
            awaits_promotion = progress.desired_canaries and not progress.promoted
            version = before.promoted_version(name) if before and awaits_promotion else None
            groups[name] = GroupProgress(
                wanted=progress.desired_total,
                placed=progress.placed_allocs,
                healthy=progress.healthy_allocs,
                unhealthy=progress.unhealthy_allocs,
                canaries=progress.desired_canaries,
                promoted=progress.promoted,
                auto_promote=progress.auto_promote,
                promoted_version=version,
                canary_ids=progress.placed_canaries or (),
            )
        return Deployment(
            self.id, self.job, self.job_version, self.status, self.status_description, groups
        )
