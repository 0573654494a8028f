"""Scaling policies, and the events of the groups that they scale."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from console.clusters.inventory.records import ScalingEvent, ScalingPolicy
from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.failures import NotFound
from console.clusters.nomad.inventory.rights import LIST_SCALING_POLICIES, unless_hidden
from console.clusters.nomad.reads import job_path
from console.clusters.nomad.wire import Record
from embedded_agent.model.job import JobKey

READS_AT_ONCE = 6


class _Policy(Record, frozen=True):
    id: str
    modify_index: int
    target: dict[str, str]
    type: str = "horizontal"
    enabled: bool = True
    min: int = 0  # the list leaves these out
    max: int = 0
    policy: dict[str, Any] | None = None

    def model(self) -> ScalingPolicy:
        namespace, job_id, group, task = (
            self.target.get(each, "") for each in ("Namespace", "Job", "Group", "Task")
        )
        job, terms = JobKey(namespace, job_id), self.policy or {}
        return ScalingPolicy(job, group, self.min, self.max, self.enabled, self.type, task, terms)


class _Event(Record, frozen=True):
    time: int
    previous_count: int = 0
    count: int | None = None
    message: str = ""
    error: bool = False
    meta: dict[str, Any] | None = None


class _Group(Record, frozen=True):
    events: list[_Event] | None = None


class _Status(Record, frozen=True):
    task_groups: dict[str, _Group] | None = None


class Policies:
    """Each takes a request of its own, so it is read again only when it has changed."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[str, _Policy] = {}

    def listed(self, namespace: str) -> list[ScalingPolicy]:
        api, right = self._api, LIST_SCALING_POLICIES
        found = api.get_list(
            "/v1/scaling/policies", _Policy, needs=right.words, namespace=namespace
        )
        with ThreadPoolExecutor(READS_AT_ONCE, "nomad-read") as pool:
            whole = list(filter(None, pool.map(self._whole, unless_hidden(api, right, found))))
        self._known = {each.id: each for each in whole}
        return [each.model() for each in whole]

    def _whole(self, stub: _Policy) -> _Policy | None:
        known = self._known.get(stub.id)
        if known and known.modify_index == stub.modify_index:
            return known
        path, namespace = f"/v1/scaling/policy/{segment(stub.id)}", stub.target.get("Namespace")
        try:
            return self._api.get(path, _Policy, needs="read-scaling-policy", namespace=namespace)
        except NotFound:
            return None


def read_events(api: Api, policy: ScalingPolicy) -> list[ScalingEvent]:
    job = policy.job
    found = api.get(
        job_path(job, "/scale"), _Status, needs="read-job-scaling", namespace=job.namespace
    )
    group = (found.task_groups or {}).get(policy.group, _Group())
    return [
        ScalingEvent(e.time / 1e9, e.previous_count, e.count, e.message, e.error, e.meta or {})
        for e in group.events or ()
    ]
