"""Looking on the server whether a write was made."""

import hashlib
import json
from typing import Any, TypeVar

from console.clusters import writes
from console.clusters.nomad import reads
from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.evaluations import EvaluationRecord
from console.clusters.nomad.failures import NotFound
from console.clusters.nomad.inventory.scheduler import was_configured
from console.clusters.nomad.inventory.variables import was_variable_changed
from console.clusters.nomad.reads import job_path
from console.clusters.nomad.wire import Record
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.model.diff import BOOKKEEPING
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey, Spec

METADATA = "/v1/client/metadata"
# The server adds workload identities from its own configuration.
_NOT_FORESEEN = BOOKKEEPING | {"Identity", "Identities"}
RESTART_SIGNALED, SIGNALING = "Restart Signaled", "Signaling"  # types of task events
DRAIN_MARK = "nomadtui-write"  # a key of a drain's meta

T = TypeVar("T")


class _Event(Record, frozen=True):
    type: str
    time: int


class TaskState(Record, frozen=True):
    state: str = "pending"
    failed: bool = False
    events: list[_Event] | None = None  # the last ten


class _Transition(Record, frozen=True):
    migrate: bool | None = None
    reschedule: bool | None = None


class _Allocation(Record, frozen=True):
    desired_status: str
    desired_transition: _Transition = _Transition()
    task_states: dict[str, TaskState] | None = None


class _Drain(Record, frozen=True):
    meta: dict[str, str] | None = None


class _Node(Record, frozen=True):
    modify_index: int
    last_drain: _Drain | None = None


class _Metadata(Record, frozen=True):
    meta: dict[str, str] | None = None


class _Versions(Record, frozen=True):
    versions: list[Spec]


def has_landed(
    api: Api, evidence: writes.Evidence, sent: writes.Request | None = None
) -> bool | None:
    """None where the cluster does not tell, as when someone else has changed the same thing.

    Raises if the token may not look: what is hidden from it is not thereby gone.
    """
    match evidence:
        case writes.Registered():
            return _was_registered(api, evidence)
        case writes.Stopped(job=key):
            job = _job(api, key)
            if job and job.stopped:
                return True
            return False if job and job.modify_index == evidence.index_before else None
        case writes.Purged(job=key):
            job = _job(api, key)
            return not job or job.stored["CreateIndex"] != evidence.created_index
        case writes.Launched():
            return _was_launched(api, evidence)
        case writes.Evaluated(job=key):
            found = _read(api, job_path(key, "/evaluations"), list[EvaluationRecord], key)
            return any(
                each.triggered_by == "job-register" and each.create_index > evidence.index_before
                for each in found or ()
            )
        case writes.Promoted() | writes.Failed():
            return _has_deployment_changed(api, evidence)
        case writes.Rescheduled(job=key, alloc_id=alloc_id):
            if not (now := allocation(api, key, alloc_id)):
                return None
            return now.desired_status != "run" or now.desired_transition != _Transition()
        case writes.TaskEvent(job=key, alloc_id=alloc_id):
            # A client reports late and keeps few events, so none proves nothing.
            later = [e for e in task_events(api, key, alloc_id) if e.time > evidence.after_ns]
            return True if any(each.type == evidence.type for each in later) else None
        case writes.MetaSet():
            return _is_meta_set(api, evidence)
        case writes.NodeSet(node_id=node_id):
            node = reads.node(api, node_id)
            if node and node.modify_index == evidence.index_before:
                return False
            return True if node and node.eligible == evidence.eligible else None
        case writes.Drained():
            return _was_drained(api, evidence)
        case writes.VariableChanged():
            return was_variable_changed(api, evidence, sent)
        case writes.Configured():
            return was_configured(api, evidence)
    return None


def _read(api: Api, path: str, shape: type[T], key: JobKey) -> T | None:
    """None only if there is no such thing."""
    try:
        return api.get(path, shape, needs="read-job", namespace=key.namespace)
    except NotFound:
        return None


def _job(api: Api, key: JobKey) -> Job | None:
    job = reads.job(api, key)
    if job is None and _read(api, job_path(key), object, key) is not None:
        raise NomadtuiError(f'the job "{key.id}" cannot be read back')
    return job


def _is_meta_set(api: Api, evidence: writes.MetaSet) -> bool | None:
    """The client is asked, as the servers hear of it some seconds later."""
    try:
        found = api.get(METADATA, _Metadata, needs="node:read", node_id=evidence.node_id)
    except NotFound:
        return None
    return text_digest((found.meta or {}).get(evidence.key, "")) == evidence.digest


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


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
    found = _read(api, job_path(key, "/versions"), _Versions, key) or _Versions([])
    return [stored_job(each) for each in found.versions[::-1] if each["JobModifyIndex"] > index]


def _was_registered(api: Api, evidence: writes.Registered) -> bool | None:
    now = _job(api, evidence.job)
    if (now.modify_index if now else 0) == evidence.index_before:
        return False
    newer = versions_since(api, evidence.job, evidence.index_before)
    return True if any(digest(each, evidence.salt) == evidence.digest for each in newer) else None


def children(api: Api, parent: JobKey) -> list[reads.Stub]:
    return api.get("/v1/jobs", list[reads.Stub], namespace=parent.namespace, prefix=f"{parent.id}/")


def child_of(api: Api, launch: writes.Launched) -> JobKey | None:
    for stub in children(api, launch.job):
        key = JobKey(stub.namespace, stub.id)
        child = _job(api, key) if stub.create_index > launch.index_before else None
        if child and child.stored.get("DispatchIdempotencyToken", "") == launch.idempotency_token:
            return key
    return None


def _was_launched(api: Api, launch: writes.Launched) -> bool | None:
    """A periodic child is named after its time. One on a whole minute may be the cron's own."""
    child = child_of(api, launch)
    if child is None:
        return False
    seconds = child.id.rpartition("/periodic-")[2]
    may_be_scheduled = seconds.isdecimal() and int(seconds) % 60 == 0
    return None if may_be_scheduled else True


def _was_drained(api: Api, evidence: writes.Drained) -> bool | None:
    try:
        node = api.get(f"/v1/node/{segment(evidence.node_id)}", _Node, needs="node:read")
    except NotFound:
        return None
    if node.last_drain is None or node.modify_index == evidence.index_before:
        return False
    return True if (node.last_drain.meta or {}).get(DRAIN_MARK) == evidence.mark else None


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
    found = allocation(api, key, alloc_id)
    states = found.task_states if found else None
    return [event for state in (states or {}).values() for event in state.events or ()]


def allocation(api: Api, key: JobKey, alloc_id: str) -> _Allocation | None:
    return _read(api, f"/v1/allocation/{segment(alloc_id)}", _Allocation, key)
