"""The lists and the single objects that a cluster's state is made of."""

import json
from collections.abc import Iterator
from typing import Any, Literal, TypeVar

import msgspec

from console.clusters.nomad.allocations import AllocationRecord, DeploymentRecord
from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.evaluations import EvaluationRecord
from console.clusters.nomad.failures import (
    BadToken,
    Barred,
    Denied,
    NotFound,
    NotNomad,
    Refused,
    ServerError,
)
from console.clusters.nomad.job_list import JobStatus, JobStub
from console.clusters.nomad.nodes import NodeRecord
from console.clusters.nomad.wire import Record
from console.clusters.writes import Query
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey, Spec
from embedded_agent.model.node import Node

T = TypeVar("T")
Table = Literal["nodes", "jobs", "allocations", "deployments", "evaluations"]

TABLES: tuple[Table, ...] = ("nodes", "jobs", "allocations", "deployments", "evaluations")
PROBE_PATIENCE_S = 5.0
_NEEDS = {
    "nodes": "node:read",
    "jobs": "list-jobs in any namespace",
    "allocations": "read-job in any namespace",
    "deployments": "read-job in any namespace",
    "evaluations": "read-job in any namespace",
}


class Stub(Record, frozen=True):
    """An entry of a list: enough to tell whether the object has changed."""

    id: str
    modify_index: int
    create_index: int = 0
    namespace: str = "default"
    job_version: int = 0


class _WithJob(Record, frozen=True):
    job: Spec | None = None


class _Versions(Record, frozen=True):
    versions: list[Spec] | None = None


def job_path(job: JobKey, below: str = "") -> str:
    return f"/v1/job/{segment(job.id)}{below}"


def table_index(api: Api, table: Table, after: int = 0, wait_s: int = 0) -> int:
    """When the list last changed, at the cost of one entry. It waits for a change `after` that."""
    blocking: dict[str, Query] = {"index": after, "wait": f"{wait_s}s"} if wait_s else {}
    return api.get_indexed(
        f"/v1/{table}",
        list[Record],
        needs=_NEEDS[table],
        patience_s=PROBE_PATIENCE_S + wait_s,
        namespace="*",
        per_page=1,
        task_states=False,
        **blocking,
    )[1]


def _list(api: Api, table: Table, shape: type[T], **query: Any) -> tuple[T, int]:
    return api.get_indexed(f"/v1/{table}", shape, needs=_NEEDS[table], namespace="*", **query)


def stubs(api: Api, table: Table, **query: Any) -> tuple[list[Stub], int]:
    return _list(api, table, list[Stub], **query)


def nodes(api: Api) -> tuple[list[Stub], int]:
    return stubs(api, "nodes")


def jobs(api: Api) -> tuple[list[JobStub], int]:
    return _list(api, "jobs", list[JobStub])


def job_statuses(api: Api) -> dict[JobKey, JobStatus]:
    """Of the jobs whose specification can be read when it is needed."""
    path, shape = "/v1/jobs/statuses", list[JobStatus]
    try:
        found = _find(api, path, shape, namespace="*", include_children=True)
    except (Barred, NotNomad):  # a gateway's rules, or a server whose version we may not read
        return {}
    return {each.key: each for each in found or () if not _is_bent(each.key)}


def deployments(api: Api) -> tuple[list[DeploymentRecord], int]:
    return _list(api, "deployments", list[DeploymentRecord])


def blocked_evaluations(api: Api) -> tuple[list[EvaluationRecord], int] | None:
    """None if they may not be read, as behind a gateway that lets only some paths through."""
    try:
        return _list(api, "evaluations", list[EvaluationRecord], status="blocked")
    except BadToken:
        raise
    except (NotFound, Denied, Barred):
        return None


def allocations(api: Api) -> tuple[Iterator[AllocationRecord], int]:
    """Decoded one by one: all at once, they would stall the screen and bloat the heap."""
    entries, index = _list(api, "allocations", list[msgspec.Raw], resources=True, task_states=False)
    found = (api.decode(each, AllocationRecord) for each in entries)
    if entries and api.decode(entries[0], AllocationRecord).next_allocation is None:
        # An old server's list leaves successors out, but its filter sees them.
        listed, _ = stubs(api, "allocations", task_states=False, filter='NextAllocation != ""')
        replaced = {each.id for each in listed}
        found = (
            msgspec.structs.replace(each, next_allocation="some") if each.id in replaced else each
            for each in found
        )
    return found, index


def _find(api: Api, path: str, shape: type[T], **query: Query) -> T | None:
    """None for what has gone since it was listed, or may be listed but not read."""
    try:
        return api.get(path, shape, **query)  # type: ignore[arg-type]
    except BadToken:
        raise
    except (NotFound, Denied):
        return None


def node(api: Api, node_id: str) -> Node | None:
    try:
        return api.get(f"/v1/node/{segment(node_id)}", NodeRecord, needs="node:read").model()
    except NotFound:
        return None


def job(api: Api, key: JobKey) -> Job | None:
    """None too for an ID such as `a//b` or `a/plan`, which Nomad takes for some other path."""
    if _is_bent(key):
        return None
    try:
        spec = _find(api, job_path(key), object, namespace=key.namespace)
    except Refused as refusal:
        if isinstance(refusal, ServerError) or "/" not in key.id:
            raise
        return None
    return _typed(spec) if isinstance(spec, dict) and spec.get("ID") == key.id else None


def job_of(api: Api, allocation: Allocation) -> Job | None:
    """From the allocation itself, as a job's history keeps only its last few versions."""
    path = f"/v1/allocation/{segment(allocation.id)}"
    found = _find(api, path, _WithJob, namespace=allocation.job.namespace)
    return _typed(found.job) if found else None


def job_version(api: Api, wanted: tuple[JobKey, int]) -> Job | None:
    key, version = wanted
    if _is_bent(key):
        return None
    history = _find(api, job_path(key, "/versions"), _Versions, namespace=key.namespace)
    specs = (history and history.versions) or ()
    return _typed(next((each for each in specs if each["Version"] == version), None))


def allocation_versions(api: Api, key: JobKey) -> dict[str, int]:
    if _is_bent(key):
        selection = f"JobID == {json.dumps(key.id)}"
        found = _find(api, "/v1/allocations", list[Stub], namespace=key.namespace, filter=selection)
    else:
        path = job_path(key, "/allocations")
        found = _find(api, path, list[Stub], namespace=key.namespace, all=True)
    return {each.id: each.job_version for each in found or ()}


def evaluations(api: Api, key: JobKey) -> list[EvaluationRecord]:
    found = _find(
        api, job_path(key, "/evaluations"), list[EvaluationRecord], namespace=key.namespace
    )
    return sorted(found or (), key=lambda each: each.create_index)


def deployments_of(api: Api, key: JobKey) -> list[DeploymentRecord]:
    path = job_path(key, "/deployments")
    found = _find(api, path, list[DeploymentRecord], namespace=key.namespace)
    return sorted(found or (), key=lambda each: each.create_index)


def _is_bent(key: JobKey) -> bool:
    """Whether the server would tidy the ID away as part of a path."""
    return not {"", ".", ".."}.isdisjoint(key.id.split("/"))


def _typed(spec: Spec | None) -> Job | None:
    return stored_job(spec) if spec else None
