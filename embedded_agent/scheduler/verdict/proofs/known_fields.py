"""The fields of a job whose bearing on scheduling is known. Any other could decide the fit.

To list a field here is to say that the scheduler models it, or that Nomad's ignores it. If it
changes how one placement affects another, it also needs a name in `features.py`.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from embedded_agent.model.job import Job, Spec
from embedded_agent.model.state import ClusterState


class Block(NamedTuple):
    fields: frozenset[str]  # all of them, those below included
    inner: dict[str, "Block"]  # those that hold blocks which scheduling reads
    by_name: bool = False  # several of it come as a map, and not as a list


def _block(fields: str, **inner: Block) -> Block:
    return Block(frozenset((*fields.split(), *inner)), inner)


_PLACEMENT_RULES = {
    "Constraints": _block("LTarget Operand RTarget"),
    "Affinities": _block("LTarget Operand RTarget Weight"),
}
_SPREAD = _block("Attribute Weight", SpreadTarget=_block("Value Percent"))
_UPDATE = _block(
    "MaxParallel Canary AutoPromote AutoRevert HealthCheck Stagger MinHealthyTime HealthyDeadline"
    " ProgressDeadline"
)
_MIGRATE = _block("MaxParallel HealthCheck MinHealthyTime HealthyDeadline")
_RESCHEDULE = _block("Attempts Unlimited Interval Delay DelayFunction MaxDelay")
_PORT = _block("Label Value To HostNetwork IgnoreCollision")
_NETWORK = _block(
    "Mode MBits Device CIDR IP DNS Hostname CNI", ReservedPorts=_PORT, DynamicPorts=_PORT
)
_RESOURCES = _block(
    "CPU Cores MemoryMB MemoryMaxMB SecretsMB DiskMB IOPS",
    Networks=_NETWORK,
    Devices=_block("Name Count", **_PLACEMENT_RULES),
    NUMA=_block("Affinity Devices"),
)
_TASK = _block(
    "Name Driver User Config Env Meta Services RestartPolicy KillTimeout KillSignal LogConfig"
    " Artifacts Vault Consul Templates DispatchPayload VolumeMounts CSIPluginConfig Leader"
    " ShutdownDelay Kind ScalingPolicies Secrets Identity Identities Actions Schedule",
    Resources=_RESOURCES,
    Lifecycle=_block("Hook Sidecar"),
    **_PLACEMENT_RULES,
)
_GROUP = _block(
    "Name Count Meta Services RestartPolicy ShutdownDelay Scaling Consul MaxRunDuration"
    " MaxClientDisconnect StopAfterClientDisconnect PreventRescheduleOnLost",
    Tasks=_TASK,
    Networks=_NETWORK,
    Volumes=_block(
        "Name Type Source ReadOnly Sticky PerAlloc AccessMode AttachmentMode MountOptions"
    )._replace(by_name=True),
    EphemeralDisk=_block("SizeMB Sticky Migrate"),
    Disconnect=_block("LostAfter Replace StopOnClientAfter Reconcile"),
    Spreads=_SPREAD,
    Update=_UPDATE,
    Migrate=_MIGRATE,
    ReschedulePolicy=_RESCHEDULE,
    **_PLACEMENT_RULES,
)
JOB = _block(
    "ID Name Namespace Region Type Priority AllAtOnce Datacenters NodePool Multiregion Periodic"
    " ParameterizedJob Dispatched DispatchIdempotencyToken Payload ParentID Stop Meta UI"
    " ConsulNamespace ConsulToken VaultNamespace VaultToken NomadTokenID Status StatusDescription"
    " Stable Version VersionTag SubmitTime CreateIndex ModifyIndex JobModifyIndex",
    TaskGroups=_GROUP,
    Spreads=_SPREAD,
    Update=_UPDATE,
    Migrate=_MIGRATE,
    Reschedule=_RESCHEDULE,
    **_PLACEMENT_RULES,
)


def unknown_fields(state: ClusterState, job: Job) -> tuple[str, ...]:
    """The unknown fields that are set and that the server keeps.

    They are spelt like `TaskGroups.Tasks.Resources.Name`.
    """
    if job is state.jobs.get(job.key):
        return state.from_job(job.key, "unknown fields", partial(_unknown_in_job, job))
    return _unknown_in_job(job)


def _unknown_in_job(job: Job) -> tuple[str, ...]:
    return tuple(sorted(set(_unknown(job.stored, JOB))))


def _unknown(values: Spec, block: Block) -> Iterator[str]:
    yield from (name for name in values.keys() - block.fields if values[name])
    for name, inner in block.inner.items():
        found = values.get(name)
        if not found:
            continue
        if isinstance(found, dict):
            found = found.values() if inner.by_name else [found]
        for each in filter(None, found):
            yield from (f"{name}.{path}" for path in _unknown(each, inner))
