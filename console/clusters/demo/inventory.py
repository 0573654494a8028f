"""The demo's variables, volumes, servers and scaling policies."""

import time
from collections.abc import Callable, Iterable
from uuid import NAMESPACE_OID, uuid5

from msgspec import structs

from console.clusters.demo.machines import GIB
from console.clusters.inventory.local import LocalInventory
from console.clusters.inventory.records import (
    Claim,
    Namespace,
    NodePool,
    ScalingEvent,
    ScalingPolicy,
    SchedulerConfiguration,
    Server,
    Variable,
    VariableStub,
    Volume,
)
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import (
    Change,
    ConfigureScheduler,
    DeleteVariable,
    IndexedChange,
    PutVariable,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.model.variables import VariableKey

HOUR, DAY = 3600, 86400
_VARIABLES = {
    ("default", "nomad/jobs/api"): {"db_password": "made-up-1", "signing_key": "made-up-2"},
    ("default", "nomad/jobs/auth"): {"client_id": "shop", "client_secret": "made-up-3"},
    ("default", "nomad/jobs/db/db/pg"): {"superuser": "postgres", "password": "made-up-4"},
    ("default", "nomad/jobs/ingress"): {"certificate": "-----BEGIN-----\nmade-up\n-----END-----"},
    ("default", "shared/smtp"): {"host": "mail.example.com", "password": "made-up-5"},
    ("analytics", "nomad/jobs/reports"): {"warehouse_token": "made-up-6"},
}
_CSI_GIB = {"db": 500, "kafka": 2048}  # the jobs whose allocations each have a volume
_SCALING = {"frontend": "requests", "api": "cpu", "worker": "queue_depth"}  # what each follows
_DESCRIPTIONS = {"default": "The shop", "analytics": "Nightly reports"}


class DemoInventory(LocalInventory):
    def __init__(self, title: str, state: Callable[[], ClusterState]) -> None:
        super().__init__(title, state)
        self._began = time.time()
        self._settings: SchedulerConfiguration | None = None  # once they have been changed
        self._variables: dict[VariableKey, Variable] = {}
        for number, (key, items) in enumerate(_VARIABLES.items(), 1):
            created_at, modified_at = self._began - 90 * DAY, self._began - number**3 * HOUR
            stub = VariableStub(VariableKey(*key), 1, created_at, modified_at)
            self._variables[stub.key] = Variable(stub, items)

    def require_unchanged(self, changes: Iterable[Change]) -> None:
        """Refuse a change whose index is out of date, as Nomad would."""
        for change in changes:
            if isinstance(change, IndexedChange) and change.index != self._index_of(change):
                raise NomadtuiError(change.conflict)

    def _index_of(self, change: IndexedChange) -> int:
        if isinstance(change, ConfigureScheduler):
            return self.scheduler().modify_index
        known = self._variables.get(change.variable)
        return known.stub.index if known else 0

    def take(self, changes: Iterable[Change]) -> None:
        index, now = self._state().index, time.time()
        for change in changes:
            match change:
                case PutVariable(key, items):
                    known = self._variables.get(key)
                    stub = VariableStub(key, index, known.stub.created_at if known else now, now)
                    self._variables = self._variables | {key: Variable(stub, items)}
                case DeleteVariable(key):
                    self._variables = {k: v for k, v in self._variables.items() if k != key}
                case ConfigureScheduler(settings):
                    self._settings = SchedulerConfiguration(settings, index)

    def variables(self, namespace: str) -> list[VariableStub]:
        return [v.stub for key, v in self._variables.items() if namespace in ("*", key.namespace)]

    def variable(self, key: VariableKey) -> Variable:
        if key not in self._variables:
            raise NomadtuiError(f"there is no variable {key}")
        return self._variables[key]

    def csi_volumes(self, namespace: str) -> list[Volume]:
        volumes = [_csi_volume("backups", "dc1", 4096, writers=0)]
        for job_id, gib in _CSI_GIB.items():
            for each in self._live(job_id):
                datacenter = self._state().nodes[each.node_id].datacenter
                volumes.append(_csi_volume(_volume_of(each), datacenter, gib, writers=1))
        return volumes if namespace in ("*", "default") else []

    def csi_claims(self, volume: Volume) -> list[Claim]:
        live = (each for job_id in _CSI_GIB for each in self._live(job_id))
        return [Claim(a.job, a.group, a.id, "write") for a in live if _volume_of(a) == volume.id]

    def dynamic_host_volumes(self, namespace: str) -> list[Volume]:
        return [
            Volume(
                "dynamic host",
                str(uuid5(NAMESPACE_OID, each.id)),
                "search-index",
                "ready",
                "default",
                "mkdir",
                each.node_id,
                capacity_mb=200 * GIB,
                sticky_claims=(Claim(each.job, each.group, each.id, "sticky"),),
            )
            for each in {each.node_id: each for each in self._live("search")}.values()
            if namespace in ("*", "default")
        ]

    def servers(self) -> list[Server]:
        return [
            Server(
                f"server-{number}",
                "global",
                datacenter,
                f"10.0.255.{number}:4647",
                "1.11.3",
                "healthy",
                is_leader=number == 2,
                is_voter=True,
                last_contact=last_contact,
                stable_since=self._began - (20 + number) * DAY,
            )
            for number, datacenter, last_contact in (
                (1, "dc1", "12ms"),
                (2, "dc1", ""),
                (3, "dc2", "31ms"),
            )
        ]

    def pools(self) -> list[NodePool]:
        return [NodePool("all", "Every node"), NodePool("default", "Nodes that name no pool")]

    def namespaces(self) -> list[Namespace]:
        return [
            structs.replace(each, description=_DESCRIPTIONS.get(each.name, ""))
            for each in super().namespaces()
        ]

    def scaling_policies(self, namespace: str) -> list[ScalingPolicy]:
        policies = {(each.job, each.group): each for each in super().scaling_policies(namespace)}
        for job_id, metric in _SCALING.items():
            job = self._state().jobs.get(JobKey("default", job_id))
            if job and namespace in ("*", "default"):
                group, terms = job.groups[0], {"cooldown": "2m", "check": {"query": metric}}
                policy = ScalingPolicy(job.key, group.name, 2, max(40, group.count), policy=terms)
                policies.setdefault((job.key, group.name), policy)
        return list(policies.values())

    def scaling_events(self, policy: ScalingPolicy) -> list[ScalingEvent]:
        if policy.job.id not in _SCALING:
            return []
        count, metric = len(self._live(policy.job.id)), _SCALING[policy.job.id]
        low, high = max(2, count - 3), count + 2
        return [
            ScalingEvent(self._began - HOUR, low, count, f"scaling up, as {metric} is high"),
            ScalingEvent(self._began - 5 * HOUR, low, None, "the query timed out", is_error=True),
            ScalingEvent(self._began - 11 * HOUR, high, low, f"scaling down, as {metric} is low"),
        ]

    def scheduler(self) -> SchedulerConfiguration:
        return self._settings or super().scheduler()

    def _live(self, job_id: str) -> list[Allocation]:
        allocations = self._state().allocations_of(JobKey("default", job_id))
        return [each for each in allocations if each.live]


def _volume_of(allocation: Allocation) -> str:
    """The name of the allocation's volume, with the index that `per_alloc` adds."""
    return f"{allocation.job.id}-data{allocation.name[allocation.name.rindex('[') :]}"


def _csi_volume(name: str, zone: str, gib: int, writers: int) -> Volume:
    return Volume(
        "csi",
        name,
        name,
        "ready",
        "default",
        "block-store",
        location=f"zone={zone}",
        access="single-node-writer" if writers else "",
        capacity_mb=gib * GIB,
        writers=writers,
    )
