"""Looking on the server whether a write was made."""

import hashlib
import json
from typing import Any

from console.clusters import writes
from console.clusters.nomad import reads
from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.failures import NotFound
from console.clusters.nomad.reads import job_path
from console.clusters.nomad.wire import Record
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.model.diff import BOOKKEEPING
from embedded_agent.model.job import Job, JobKey, Spec

# The server adds workload identities from its own configuration.
_NOT_FORESEEN = BOOKKEEPING | {"Identity", "Identities"}


class _Event(Record, frozen=True):
    type: str
    time: int


class _TaskState(Record, frozen=True):
    events: list[_Event] | None = None


class _Transition(Record, frozen=True):
    migrate: bool | None = None
    reschedule: bool | None = None


class _Allocation(Record, frozen=True):
    desired_status: str
    desired_transition: _Transition = _Transition()
    task_states: dict[str, _TaskState] | None = None


class _Versions(Record, frozen=True):
    versions: list[Spec]


def has_landed(api: Api, evidence: writes.Evidence) -> bool | None:
    """None where the cluster does not tell, as when someone else has changed the same thing."""
    match evidence:
        case writes.Registered():
            return _was_registered(api, evidence)
        case writes.Stopped(job=key):
            job = reads.job(api, key)
            if job and job.stopped:
                return True
            return False if job and job.modify_index == evidence.index_before else None
        case writes.Purged(job=key):
            job = reads.job(api, key)
            return not job or job.stored["CreateIndex"] != evidence.created_index
        case writes.Launched():
            return child_of(api, evidence) is not None
        case writes.Evaluated(job=key):
            return any(
                each.triggered_by == "job-register" and each.create_index > evidence.index_before
                for each in reads.evaluations(api, key)
            )
        case writes.Promoted() | writes.Failed():
            return _has_deployment_changed(api, evidence)
        case writes.Rescheduled(job=key, alloc_id=alloc_id):
            if not (now := _allocation(api, key, alloc_id)):
                return None
            return now.desired_status != "run" or now.desired_transition != _Transition()
        case writes.TaskEvent(job=key, alloc_id=alloc_id):
            # A client reports late and keeps few events, so none proves nothing.
            later = [e for e in task_events(api, key, alloc_id) if e.time > evidence.after_ns]
            return True if any(each.type == evidence.type for each in later) else None
        case writes.NodeSet(node_id=node_id):
            node = reads.node(api, node_id)
            if node and node.modify_index == evidence.index_before:
                return False
            return True if node and node.eligible == evidence.eligible else None
    return None


def digest(job: Job, salt: str) -> str:
    """The same for a job that is sent and for the version that the server makes of it."""
    return hashlib.sha256(f"{salt}{_canonical(job.stored)}".encode()).hexdigest()


def _canonical(value: Any) -> str:
    """Empty for what Go leaves out or takes as unset."""
    if isinstance(value, dict):
        fields = ((key, _canonical(each)) for key, each in value.items())
        parts = [f"{key}={text}" for key, text in fields if text and key not in _NOT_FORESEEN]
        return f"{{{','.join(sorted(parts))}}}" if parts else ""
    if isinstance(value, list):
        parts = list(map(_canonical, value))
        if value and isinstance(value[0], dict):
            parts.sort()  # the server adds implied blocks in an order of its own
        return f"[{','.join(parts)}]" if parts else ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value) if value else ""


def versions_since(api: Api, key: JobKey, index: int) -> list[Job]:
    """Oldest first."""
    try:
        found = api.get(job_path(key, "/versions"), _Versions, namespace=key.namespace)
    except NotFound:
        return []
    return [stored_job(each) for each in found.versions[::-1] if each["JobModifyIndex"] > index]


def _was_registered(api: Api, evidence: writes.Registered) -> bool | None:
    now = reads.job(api, evidence.job)
    if (now.modify_index if now else 0) == evidence.index_before:
        return False
    newer = versions_since(api, evidence.job, evidence.index_before)
    return True if any(digest(each, evidence.salt) == evidence.digest for each in newer) else None


def children(api: Api, parent: JobKey) -> list[reads.Stub]:
    return api.get("/v1/jobs", list[reads.Stub], namespace=parent.namespace, prefix=f"{parent.id}/")


def child_of(api: Api, launch: writes.Launched) -> JobKey | None:
    for stub in children(api, launch.job):
        key = JobKey(stub.namespace, stub.id)
        child = reads.job(api, key) if stub.create_index > launch.index_before else None
        if child and child.stored.get("DispatchIdempotencyToken", "") == launch.idempotency_token:
            return key
    return None


def _has_deployment_changed(api: Api, evidence: writes.Promoted | writes.Failed) -> bool | None:
    for record in reads.deployments_of(api, evidence.job):
        if record.id == evidence.deployment_id:
            if isinstance(evidence, writes.Failed):
                return record.status == "failed"
            groups = record.model().groups
            gated = [name for name, group in groups.items() if group.canaries]
            return all(groups[name].promoted for name in evidence.groups or gated if name in groups)
    return None


def task_events(api: Api, key: JobKey, alloc_id: str) -> list[_Event]:
    allocation = _allocation(api, key, alloc_id)
    states = allocation.task_states if allocation else None
    return [event for state in (states or {}).values() for event in state.events or ()]


def _allocation(api: Api, key: JobKey, alloc_id: str) -> _Allocation | None:
    path = f"/v1/allocation/{segment(alloc_id)}"
    try:
        return api.get(path, _Allocation, needs="read-job", namespace=key.namespace)
    except NotFound:
        return None
