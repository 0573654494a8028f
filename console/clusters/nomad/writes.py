"""The requests that carry out each kind of change, each with its evidence."""

import base64
import secrets
import uuid
from typing import Any

from console.clusters.nomad import evidence, reads
from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.inventory.scheduler import configuration_write
from console.clusters.nomad.inventory.variables import variable_write
from console.clusters.nomad.reads import job_path
from console.clusters.nomad.submission import job_to_send, submission
from console.clusters.protocol import Conflict, Unsupported
from console.clusters.writes import (
    Drained,
    Evaluated,
    Evidence,
    Failed,
    Launched,
    MetaSet,
    NodeSet,
    Promoted,
    Purged,
    Query,
    Registered,
    Request,
    Rescheduled,
    Stopped,
    TaskEvent,
    Write,
)
from embedded_agent.jobspec.scaling import scaled
from embedded_agent.model import draft
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.hardware_record import META_KEY
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState


class Preparer:
    """Turns changes into writes. It only reads from the server."""

    def __init__(self, api: Api, region: str, previewed: ClusterState) -> None:
        self._api, self._region, self._previewed = api, region, previewed

    def writes(self, change: draft.Change) -> list[Write]:
        """Raises `Conflict` if the change's job is no longer the one that was previewed."""
        if isinstance(change, draft.NewVersion | draft.LaunchJob):
            self._require_unchanged(draft.job_changed_by(change))
        return [Write((step,), *self._request(step)) for step in self._steps(change)]

    def _require_unchanged(self, key: JobKey) -> None:
        """Nomad guards a registration, but not a stop or a launch, nor always a scale."""
        now = reads.job(self._api, key)
        if (now.modify_index if now else 0) != self._index_of(key):
            raise Conflict(f'the job "{key.id}" has changed since the preview')

    def _index_of(self, key: JobKey) -> int:
        """0 says that there must be no such job."""
        job = self._previewed.jobs.get(key)
        return job.modify_index if job else 0

    def _steps(self, change: draft.Change) -> list[draft.Change]:
        """Changes that take one request each."""
        state = self._previewed
        match change:
            case draft.StopJob(job=key, purge=True) if not state.jobs[key].stopped:
                return [draft.StopJob(key), change]  # see `sending._wait_until_quiet`
            case draft.RepairNode(node_id=node_id):
                unusable = ~state.nodes[node_id].topology.usable
                stranded = [
                    a for a in state.allocations_on(node_id) if a.live and a.cores & unusable
                ]
                return [draft.RescheduleAllocation(each.job, each.id) for each in stranded]
        return [change]

    def _request(self, change: draft.Change) -> tuple[Evidence, Request]:
        match change:
            case draft.RunJob():
                return self._register(change)
            case draft.StopJob():
                return self._stop(change)
            case draft.ScaleGroup():
                return self._scale(change)
            case draft.RevertJob():
                return self._revert(change)
            case draft.LaunchJob():
                return self._launch(change)
            case draft.PromoteJob():
                return self._promote(change)
            case draft.FailDeployment(job=key, deployment_id=deployment_id):
                path = f"/v1/deployment/fail/{segment(deployment_id)}"
                return Failed(key, deployment_id), _about(
                    key, path, None, self._right("fail-deployment")
                )
            case draft.EvaluateJob(job=key):
                request = _about(key, job_path(key, "/evaluate"), {"JobID": key.id}, "submit-job")
                return self._evaluated(key), request
            case draft.RescheduleAllocation():
                return self._reschedule(change)
            case draft.RestartAllocation(task=task):
                body = {"TaskName": task}
                return self._tell_client(change, "restart", body, evidence.RESTART_SIGNALED)
            case draft.SignalAllocation(signal=signal, task=task):
                body = {"Signal": signal, "Task": task}
                return self._tell_client(change, "signal", body, evidence.SIGNALING)
            case draft.SetEligibility(node_id=node_id, eligible=eligible):
                body = {"Eligibility": "eligible" if eligible else "ineligible"}
                return self._set_node(node_id, "eligibility", body, eligible)
            case draft.CancelDrain(node_id=node_id, eligible=eligible):
                cancel = {"DrainSpec": None, "MarkEligible": eligible}
                return self._set_node(node_id, "drain", cancel, eligible)
            case draft.DrainNode():
                return self._drain(change)
            case draft.PublishHardware(node_id=node_id, record=record):
                return _set_meta(node_id, META_KEY, record)
            case draft.PutVariable() | draft.DeleteVariable():
                return variable_write(change)
            case draft.ConfigureScheduler():
                return configuration_write(self._api, change)
        raise Unsupported("a what-if cannot be committed")

    def _register(self, run: draft.RunJob) -> tuple[Evidence, Request]:
        key, index = run.job.key, self._index_of(run.job.key)
        body = {
            "Job": job_to_send(run.job),
            "EnforceIndex": True,
            "JobModifyIndex": index,
            "Submission": submission(run),
        }
        needs = "submit-job (and the right to mount any volumes of the job)"
        request = _about(key, "/v1/jobs", body, needs, guarded=True, region=self._region)
        return self._registered(run.job), request

    def _registered(self, job: Job) -> Evidence:
        before = self._previewed.jobs.get(job.key)
        if before and not diff_jobs(before, job):  # Nomad then makes no new version
            return self._evaluated(job.key)
        return self._new_version(job)

    def _new_version(self, job: Job) -> Registered:
        salt = secrets.token_hex(16)
        return Registered(job.key, self._index_of(job.key), salt, evidence.digest(job, salt))

    def _scale(self, change: draft.ScaleGroup) -> tuple[Evidence, Request]:
        key = change.job
        body = {
            "Target": {"Group": change.group},
            "Count": change.count,
            "Message": "scaled with nomadtui",
            "JobModifyIndex": self._index_of(key),
        }
        guarded = self._previewed.rules.scale_enforces_index
        request = _about(key, job_path(key, "/scale"), body, "scale-job", guarded=guarded)
        return self._new_version(scaled(self._previewed.jobs[key], change)), request

    def _revert(self, change: draft.RevertJob) -> tuple[Evidence, Request]:
        """Only a number is sent, so the server's job of that number must be the previewed one."""
        key, version = change.job, change.back_to.version
        kept = reads.job_version(self._api, (key, version))
        if not kept or diff_jobs(kept, change.back_to):
            raise NomadtuiError(f'Nomad no longer keeps that version {version} of "{key.id}"')
        body = {
            "JobID": key.id,
            "JobVersion": version,
            "EnforcePriorVersion": self._previewed.jobs[key].version,
        }
        needs = self._right("revert-job")
        request = _about(key, job_path(key, "/revert"), body, needs, guarded=True)
        return self._registered(kept), request

    def _right(self, narrow: str) -> str:
        """The least capability that allows a step of a deploy on these servers."""
        return narrow if self._previewed.rules.has_narrow_job_capabilities else "submit-job"

    def _stop(self, stop: draft.StopJob) -> tuple[Evidence, Request]:
        key = stop.job
        request = _about(key, job_path(key), None, "submit-job", method="DELETE", purge=stop.purge)
        if stop.purge:
            return Purged(key, self._previewed.jobs[key].stored["CreateIndex"]), request
        return Stopped(key, self._index_of(key)), request

    def _launch(self, launch: draft.LaunchJob) -> tuple[Evidence, Request]:
        key, parent = launch.job, self._previewed.jobs[launch.job]
        index = max((each.create_index for each in evidence.children(self._api, key)), default=0)
        if parent.stored.get("ParameterizedJob") is None or parent.parent_id:
            path = job_path(key, "/periodic/force")
            return Launched(key, index), _about(key, path, None, "submit-job")
        # Given the same token again, Nomad answers with the child that it has made already.
        token, path = str(uuid.uuid4()), job_path(key, "/dispatch")
        body = {"Meta": launch.meta, "Payload": base64.b64encode(launch.payload).decode()}
        request = _about(key, path, body, "dispatch-job", guarded=True, idempotency_token=token)
        return Launched(key, index, token), request

    def _promote(self, change: draft.PromoteJob) -> tuple[Evidence, Request]:
        key, groups = change.job, change.groups
        if key not in self._previewed.deployments:
            raise NomadtuiError(f'the job "{key.id}" has no deployment to promote')
        deployment_id = self._previewed.deployments[key].id
        path = f"/v1/deployment/promote/{segment(deployment_id)}"
        body = {"DeploymentID": deployment_id, "All": not groups, "Groups": groups}
        request = _about(key, path, body, self._right("promote-deployment"))
        return Promoted(key, deployment_id, groups), request

    def _evaluated(self, key: JobKey) -> Evaluated:
        found = reads.evaluations(self._api, key)
        return Evaluated(key, found[-1].create_index if found else 0)

    def _reschedule(self, change: draft.RescheduleAllocation) -> tuple[Evidence, Request]:
        key, job = change.job, self._previewed.jobs.get(change.job)
        # From Nomad 1.11, nothing replaces a stopped batch allocation unless this is asked for.
        reschedule = True if job and job.type == "batch" else None
        path = f"/v1/allocation/{segment(change.alloc_id)}/stop"
        request = _about(key, path, None, "alloc-lifecycle", reschedule=reschedule)
        return Rescheduled(key, change.alloc_id), request

    def _tell_client(
        self, change: draft.InPlace, verb: str, body: dict[str, str], event_type: str
    ) -> tuple[Evidence, Request]:
        key, alloc_id = change.job, change.alloc_id
        events = evidence.task_events(self._api, key, alloc_id)
        latest_ns = max((each.time for each in events), default=0)
        path = f"/v1/client/allocation/{segment(alloc_id)}/{verb}"
        request = _about(key, path, body, "alloc-lifecycle")
        return TaskEvent(key, alloc_id, event_type, latest_ns), request

    def _drain(self, change: draft.DrainNode) -> tuple[Evidence, Request]:
        node_id, drain, mark = change.node_id, change.drain, secrets.token_hex(8)
        spec = {"Deadline": round(drain.deadline_s * 1e9), "IgnoreSystemJobs": drain.ignore_system}
        body = {"DrainSpec": spec, "Meta": {evidence.DRAIN_MARK: mark}}
        return Drained(node_id, self._node_index(node_id), mark), _to_node(node_id, "drain", body)

    def _set_node(
        self, node_id: str, action: str, body: dict[str, Any], eligible: bool
    ) -> tuple[Evidence, Request]:
        return NodeSet(node_id, self._node_index(node_id), eligible), _to_node(
            node_id, action, body
        )

    def _node_index(self, node_id: str) -> int:
        node = reads.node(self._api, node_id)
        return node.modify_index if node else 0


def _to_node(node_id: str, action: str, body: dict[str, Any]) -> Request:
    path = f"/v1/node/{segment(node_id)}/{action}"
    return Request(path, body | {"NodeID": node_id}, "node:write")


def _set_meta(node_id: str, key: str, value: str) -> tuple[Evidence, Request]:
    """Sending it twice does no harm, so it counts as guarded."""
    body, query = {"Meta": {key: value}}, dict[str, Query](node_id=node_id)
    request = Request(evidence.METADATA, body, "node:write", query, guarded=True)
    return MetaSet(node_id, key, evidence.text_digest(value)), request


def _about(
    key: JobKey,
    path: str,
    body: Any,
    capability: str,
    *,
    method: str = "POST",
    guarded: bool = False,
    **query: Query,
) -> Request:
    """A request in the job's namespace."""
    needs = f'{capability} in the namespace "{key.namespace}"'
    return Request(path, body, needs, query | {"namespace": key.namespace}, method, guarded)
