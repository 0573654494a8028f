"""The request that carries out each kind of change, and how to tell whether it has."""

import base64
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from console.clusters.nomad import reads
from console.clusters.nomad.api import Api, Query, segment
from console.clusters.nomad.diff import changed_lines
from console.clusters.nomad.reads import job_path
from console.clusters.nomad.review import ask_for_plan
from console.clusters.nomad.submission import job_to_send, submission
from console.clusters.nomad.wire import Record
from console.clusters.protocol import Unsupported
from embedded_agent.model import draft
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState


class Write(NamedTuple):
    path: str
    body: Any
    needs: str
    has_landed: Callable[[], bool]
    query: dict[str, Query] = {}
    method: str = "POST"
    guarded: bool = False  # the server would carry it out only once, however often it came

    def __repr__(self) -> str:
        return f"Write({self.path!r})"  # the body holds secrets


class _Transition(Record, frozen=True):
    migrate: bool | None = None
    reschedule: bool | None = None


class _Wanted(Record, frozen=True):
    desired_status: str
    desired_transition: _Transition = _Transition()


def expected_index(key: JobKey, previewed: ClusterState) -> int:
    """0 says that there must be no such job."""
    job = previewed.jobs.get(key)
    return job.modify_index if job else 0


def writes_for(change: draft.Change, api: Api, region: str, previewed: ClusterState) -> list[Write]:
    match change:
        case draft.RunJob():
            return [_register(change, api, region, previewed)]
        case draft.StopJob():
            return [_stop(change, api)]
        case draft.LaunchJob():
            return [_launch(change, api, previewed)]
        case draft.PromoteJob():
            return [_promote(change.job, api, previewed)]
        case draft.FailDeployment():
            return [_fail(change, api)]
        case draft.EvaluateJob():
            return [_evaluate(change.job, api)]
        case draft.RescheduleAllocation():
            found = [a for a in previewed.allocations_of(change.job) if a.id == change.alloc_id]
            if not found:
                raise NomadtuiError(f"there is no allocation {change.alloc_id}")
            return [_move(found[0], api, previewed)]
        case draft.RepairNode():
            usable = previewed.nodes[change.node_id].topology.usable
            placed = previewed.allocations_on(change.node_id)
            return [_move(a, api, previewed) for a in placed if a.live and a.cores & ~usable]
        case draft.DrainNode() | draft.CancelDrain() | draft.SetEligibility():
            return [_change_node(change, api)]
    raise Unsupported("a what-if cannot be committed")


def _needs(capability: str, key: JobKey) -> str:
    return f'{capability} in the namespace "{key.namespace}"'


def _register(run: draft.RunJob, api: Api, region: str, previewed: ClusterState) -> Write:
    key, index = run.job.key, expected_index(run.job.key, previewed)

    def has_landed() -> bool:
        now = reads.job(api, key)
        is_new = now is not None and now.modify_index != index
        return is_new and not changed_lines(ask_for_plan(api, region, run.job).diff)

    body = {
        "Job": job_to_send(run.job),
        "EnforceIndex": True,
        "JobModifyIndex": index,
        "Submission": submission(run),
    }
    needs = _needs("submit-job (and the right to mount any volumes of the job)", key)
    query: dict[str, Query] = {"namespace": key.namespace, "region": region}
    return Write("/v1/jobs", body, needs, has_landed, query, guarded=True)


def _stop(stop: draft.StopJob, api: Api) -> Write:
    def has_landed() -> bool:
        now = reads.job(api, stop.job)
        return now is None or (now.stopped and not stop.purge)

    query: dict[str, Query] = {"namespace": stop.job.namespace, "purge": stop.purge}
    needs = _needs("submit-job", stop.job)
    return Write(job_path(stop.job), None, needs, has_landed, query, "DELETE")


def _launch(launch: draft.LaunchJob, api: Api, previewed: ClusterState) -> Write:
    key, parent = launch.job, previewed.jobs.get(launch.job)
    query: dict[str, Query] = {"namespace": key.namespace}
    if parent and parent.stored.get("ParameterizedJob") is not None and not parent.parent_id:
        body = {"Meta": launch.meta, "Payload": base64.b64encode(launch.payload).decode()}
        # Given the same token again, Nomad answers with the child that it has made already.
        query["idempotency_token"] = str(uuid.uuid4())
        needs = _needs("dispatch-job", key)
        return Write(job_path(key, "/dispatch"), body, needs, lambda: False, query, guarded=True)

    def children() -> set[str]:
        found = api.get("/v1/jobs", list[reads.Stub], namespace=key.namespace, prefix=f"{key.id}/")
        return {each.id for each in found}

    before, needs = children(), _needs("submit-job", key)
    path = job_path(key, "/periodic/force")
    return Write(path, None, needs, lambda: bool(children() - before), query)


def _promote(key: JobKey, api: Api, previewed: ClusterState) -> Write:
    if key not in previewed.deployments:
        raise NomadtuiError(f'the job "{key.id}" has no deployment to promote')
    deployment_id = previewed.deployments[key].id

    def has_landed() -> bool:
        ours = [each.model() for each in reads.deployments_of(api, key) if each.id == deployment_id]
        return any(group.promoted for each in ours for group in each.groups.values())

    path, body = f"/v1/deployment/promote/{segment(deployment_id)}", {"DeploymentID": deployment_id}
    needs = _needs("submit-job", key)
    return Write(path, body | {"All": True}, needs, has_landed, {"namespace": key.namespace})


def _fail(fail: draft.FailDeployment, api: Api) -> Write:
    def has_landed() -> bool:
        found = reads.deployments_of(api, fail.job)
        return any((each.id, each.status) == (fail.deployment_id, "failed") for each in found)

    path, needs = (
        f"/v1/deployment/fail/{segment(fail.deployment_id)}",
        _needs("submit-job", fail.job),
    )
    return Write(path, None, needs, has_landed, {"namespace": fail.job.namespace})


def _evaluate(key: JobKey, api: Api) -> Write:
    def latest() -> int:
        asked = [e for e in reads.evaluations(api, key) if e.triggered_by == "job-register"]
        return asked[-1].create_index if asked else 0

    before, path, needs = latest(), job_path(key, "/evaluate"), _needs("submit-job", key)
    query: dict[str, Query] = {"namespace": key.namespace}
    return Write(path, {"JobID": key.id}, needs, lambda: latest() > before, query)


def _move(allocation: Allocation, api: Api, previewed: ClusterState) -> Write:
    path, key = f"/v1/allocation/{segment(allocation.id)}", allocation.job

    def has_landed() -> bool:
        now = api.get(path, _Wanted, namespace=key.namespace)
        return now.desired_status != "run" or now.desired_transition != _Transition()

    query: dict[str, Query] = {"namespace": key.namespace}
    if key in previewed.jobs and previewed.jobs[key].type == "batch":
        query["reschedule"] = True  # or, from Nomad 1.11, nothing would replace it
    return Write(f"{path}/stop", None, _needs("alloc-lifecycle", key), has_landed, query)


def _change_node(
    change: draft.DrainNode | draft.CancelDrain | draft.SetEligibility, api: Api
) -> Write:
    def write(action: str, body: dict[str, Any], is_so: Callable[[Node], bool]) -> Write:
        def has_landed() -> bool:
            node = reads.node(api, change.node_id)
            return node is not None and is_so(node)

        path = f"/v1/node/{segment(change.node_id)}/{action}"
        return Write(path, body | {"NodeID": change.node_id}, "node:write", has_landed)

    match change:
        case draft.SetEligibility(eligible=eligible):
            body = {"Eligibility": "eligible" if eligible else "ineligible"}
            return write("eligibility", body, lambda node: node.eligible == eligible)
        case draft.CancelDrain():
            cancel = {"DrainSpec": None, "MarkEligible": True}
            return write("drain", cancel, lambda node: node.eligible and not node.drain)
        case draft.DrainNode(drain=drain):
            before = reads.node(api, change.node_id)
            index = before.modify_index if before else 0
            spec = {
                "Deadline": round(drain.deadline_s * 1e9),
                "IgnoreSystemJobs": drain.ignore_system,
            }
            # The drain of a node with nothing to move is over at once.
            return write(
                "drain",
                {"DrainSpec": spec},
                lambda n: n.modify_index > index and not n.eligible and n.drain in (drain, None),
            )
