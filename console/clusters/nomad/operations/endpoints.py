"""`Operations` over Nomad's HTTP API."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from console.clusters.nomad import failures
from console.clusters.nomad.allocations import DeploymentRecord
from console.clusters.nomad.api import READ_ONLY, Api, segment
from console.clusters.nomad.inventory.rights import READ_JOBS, unless_hidden
from console.clusters.nomad.operations.events import EventStream
from console.clusters.operations import LogKind, ObjectKind, Session, Stream, Submission
from console.clusters.protocol import Unsupported
from console.clusters.records import (
    Check,
    Evaluation,
    Event,
    File,
    NodeEvent,
    Service,
    TaskReport,
    Use,
)
from console.clusters.writes import Query
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey

T = TypeVar("T")

MIB = 1 << 20
RECENT_EVALUATIONS = 500
WANTED = 'DesiredStatus == "run" and ClientStatus != "complete" and NextAllocation == ""'
TROUBLED = "any TaskStates as _, task { task.Restarts != 0 or task.Failed == true }"


class NomadOperations:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._filters_tasks = True

    def usage(self, allocation: Allocation) -> dict[str, Use]:
        path = f"/v1/client/allocation/{segment(allocation.id)}/stats"
        stats = self._of_client(path, "read-job", namespace=allocation.job.namespace)
        uses = {}
        for name, task in stats.get("Tasks", {}).items():
            cpu, memory = (task["ResourceUsage"][each] for each in ("CpuStats", "MemoryStats"))
            # Under cgroups v2 some drivers have no RSS to report.
            uses[name] = Use(cpu["TotalTicks"], (memory["RSS"] or memory.get("Usage", 0)) / MIB)
        return uses

    def node_usage(self, node_id: str) -> Use:
        stats = self._of_client("/v1/client/stats", "node:read", node_id=node_id)
        return Use(stats.get("CPUTicksConsumed", 0), stats.get("Memory", {}).get("Used", 0) / MIB)

    def tasks(self, allocation: Allocation) -> TaskReport:
        return _record(self.raw("allocation", allocation.id, allocation.job.namespace), TaskReport)

    def troubled_tasks(self, namespace: str) -> list[TaskReport]:
        def listed(where: str) -> list[TaskReport]:
            return self._get("/v1/allocations", list[TaskReport], namespace=namespace, filter=where)

        if self._filters_tasks:
            try:
                return listed(f"{WANTED} and ({TROUBLED})")
            except NomadtuiError as error:
                if "filter expression" not in str(error):
                    raise
                self._filters_tasks = False  # older servers lack `any`
        return [
            report
            for report in listed(WANTED)
            if any(task.restarts or task.failed for task in report.tasks.values())
        ]

    def checks(self, allocation: Allocation) -> list[Check]:
        path = f"/v1/client/allocation/{segment(allocation.id)}/checks"
        found = self._of_client(path, "read-job", namespace=allocation.job.namespace)
        return _record(list((found or {}).values()), list[Check])

    def versions(self, job: JobKey) -> list[Job]:
        path = f"/v1/job/{segment(job.id)}/versions"
        found = self._api.get(path, dict[str, Any], needs="read-job", namespace=job.namespace)
        return [stored_job(spec) for spec in found["Versions"]]

    def submission(self, job: JobKey, version: int) -> Submission:
        path = f"/v1/job/{segment(job.id)}/submission"
        try:
            found = self._get(path, dict[str, Any], namespace=job.namespace, version=version)
        except failures.NotFound:
            raise Unsupported(
                f"Nomad kept no source for version {version} of {job.id}: it was submitted "
                "without one, was too large, or the servers are older than 1.6"
            ) from None
        return Submission(found["Source"], tuple(found.get("VariableFlags", ())))

    def scaled_counts(self, job: JobKey) -> dict[str, int]:
        found = self._get(
            f"/v1/job/{segment(job.id)}/scale", dict[str, Any], namespace=job.namespace
        )
        counts: dict[str, int] = {}
        for name, group in found.get("TaskGroups", {}).items():
            for event in group.get("Events", ()):  # the latest first; some only carry a message
                if "Count" in event:
                    counts.setdefault(name, event["Count"])
        return counts

    def deployments(self, job: JobKey) -> list[Deployment]:
        path = f"/v1/job/{segment(job.id)}/deployments"
        found = self._get(path, list[DeploymentRecord], namespace=job.namespace)
        return [each.model() for each in found]

    def evaluations(self, namespace: str, job_id: str = "", status: str = "") -> list[Evaluation]:
        return self._get(
            "/v1/evaluations",
            list[Evaluation],
            namespace=namespace,
            job=job_id or None,
            status=status or None,
            reverse=True,
            per_page=RECENT_EVALUATIONS,
        )

    def services(self, namespace: str) -> list[Service]:
        catalogues = self._get("/v1/services", list[dict[str, Any]], namespace=namespace)
        return [
            instance
            for catalogue in unless_hidden(self._api, READ_JOBS, catalogues)
            for service in catalogue.get("Services", ())
            for instance in self._get(
                f"/v1/service/{segment(service['ServiceName'])}",
                list[Service],
                namespace=catalogue["Namespace"],
            )
        ]

    def node_events(self, node_id: str) -> list[NodeEvent]:
        return _record(self.raw("node", node_id).get("Events") or [], list[NodeEvent])

    def raw(self, kind: ObjectKind, object_id: str, namespace: str = "") -> dict[str, Any]:
        path, needs = f"/v1/{kind}/{segment(object_id)}", "read-job"
        if kind == "node":
            needs = "node:read"
        return self._api.get(path, dict[str, Any], needs=needs, namespace=namespace or None)

    def events(self, namespace: str, after: int = 0) -> Stream[Event]:
        return EventStream(self._api, namespace, after)

    def logs(self, allocation: Allocation, task: str, kind: LogKind, tail: int) -> Stream[bytes]:
        return self._api.stream(
            f"/v1/client/fs/logs/{segment(allocation.id)}",
            needs="read-logs",
            namespace=allocation.job.namespace,
            task=task,
            type=kind,
            follow=allocation.holds_resources,
            plain=True,
            origin="end",
            offset=tail,
        )

    def files(self, allocation: Allocation, path: str) -> list[File]:
        url = f"/v1/client/fs/ls/{segment(allocation.id)}"
        with _through_a_server():
            data = self._api.get_bytes(
                url, needs="read-fs", namespace=allocation.job.namespace, path=path
            )
        return _record(_json(data) or [], list[File])

    def read_file(self, allocation: Allocation, path: str, offset: int, limit: int) -> bytes:
        with _through_a_server():
            return self._api.get_bytes(
                f"/v1/client/fs/readat/{segment(allocation.id)}",
                needs="read-fs",
                namespace=allocation.job.namespace,
                path=path,
                offset=offset,
                limit=limit,
            )

    def write_refusal(self) -> str:
        return READ_ONLY if self._api.connection.read_only else ""

    def execute(self, allocation: Allocation, task: str, command: Sequence[str]) -> Session:
        from console.clusters.nomad.operations.session import ExecSession  # it loads websockets

        self._api.require_writable()
        return ExecSession(self._api, allocation, task, command)

    def _get(self, path: str, shape: type[T], **query: Query) -> T:
        return _record(self._api.get(path, object, needs="read-job", **query), shape)

    def _of_client(self, url: str, needs: str, **query: Query) -> Any:
        """Asked once: the next poll comes soon enough."""
        with _through_a_server():
            return _without_nulls(_json(self._api.get_bytes(url, needs=needs, **query)))


@contextmanager
def _through_a_server() -> Iterator[None]:
    """A server that cannot reach the client may just hang up."""
    try:
        yield
    except failures.NoAnswer as error:
        raise failures.NoAnswer(f"the node's client did not answer ({error})") from None


def _json(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise NomadtuiError(f"the answer is not what Nomad would send: {error}") from None


def _record(data: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(_without_nulls(data), shape)
    except msgspec.ValidationError as error:
        raise NomadtuiError(f"the answer is not what Nomad would send: {error}") from None


def _without_nulls(data: Any) -> Any:
    """Go writes an empty map or list as null."""
    if isinstance(data, dict):
        return {key: _without_nulls(each) for key, each in data.items() if each is not None}
    return list(map(_without_nulls, data)) if isinstance(data, list) else data
