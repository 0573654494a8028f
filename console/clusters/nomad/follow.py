"""What really happens after a commit, until the cluster has settled or is stuck."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Literal, NamedTuple, get_args

from console.clusters.nomad import reads
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import Denied
from console.clusters.nomad.restarts import Recovery
from console.clusters.nomad.watcher import Watcher
from console.clusters.protocol import Receipt, RolloutStatus
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.draft import (
    ConfigureScheduler,
    DrainNode,
    FailDeployment,
    JobChange,
    PromoteJob,
    PublishHardware,
    RevertJob,
    RunJob,
    ScaleGroup,
    job_changed_by,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.hardware_record import META_KEY
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import plural

LOOK_S = 0.4
BLOCKED_S = 1.0  # an evaluation still reads as blocked for a moment after room has appeared
NAMED = 3

Status = Literal["failed", "scheduling", "blocked", "running", "awaiting-promotion", "successful"]
# What the commit as a whole is called: the first of these that any part of it is.
_PRECEDENCE = get_args(Status)


class _Finding(NamedTuple):
    status: Status
    text: str


def follow(api: Api, watcher: Watcher, receipt: Receipt, plan: Plan) -> Iterator[RolloutStatus]:
    """It looks on another thread, so that a silent server does not hold up the reports."""
    follower = _Follower(api, watcher, receipt, plan)
    latest, pool = RolloutStatus("running", "waiting for the scheduler"), ThreadPoolExecutor(1)
    try:
        while latest.status == "running":
            look = pool.submit(follower.look)
            while not wait([look], LOOK_S).done:
                yield latest
            latest = look.result()
            yield latest
            if latest.status == "running" and watcher.stopped.wait(LOOK_S):
                return
    finally:
        pool.shutdown(wait=False)


class _Follower:
    def __init__(self, api: Api, watcher: Watcher, receipt: Receipt, plan: Plan) -> None:
        self._api, self._watcher, self._mirror = api, watcher, watcher.mirror
        self._plan, self._since, self._done = plan, receipt.first_index, receipt.done
        changes = [each for each in receipt.done if isinstance(each, JobChange)]
        named = list(map(job_changed_by, changes))
        touched = [each.job for each in plan.outcome]  # such as those drained or evicted
        self._jobs = list(dict.fromkeys((*named, *receipt.launched, *touched)))
        self._failed = {each.job: each for each in changes if isinstance(each, FailDeployment)}
        self._rolling = {job_changed_by(each) for each in changes if _is_deployed(each)}
        restart = receipt.last_restart
        self._recovery = Recovery(api, restart, plan.state) if restart else None
        self._blocked_since: float | None = None

    def look(self) -> RolloutStatus:
        if not self._done:
            return RolloutStatus("failed", "nothing was committed")
        try:
            findings = self._findings()
            if findings[0].status not in ("scheduling", "running"):
                self._mirror.catch_up()  # a last word is never spoken on a state that lags
                self._watcher.tell()
                findings = self._findings()
        except Denied:
            raise
        except NomadtuiError as error:
            findings = [_Finding("running", f"out of touch with the cluster: {error}")]
        status = findings[0].status
        texts = [each.text for each in findings if each.status == status and each.text]
        if len(texts) > NAMED:
            texts[NAMED:] = [f"and {len(texts) - NAMED} more"]
        summary = "; ".join(texts) or "done"
        return RolloutStatus(
            "running" if status == "scheduling" else status, summary, self._landed()
        )

    def _findings(self) -> list[_Finding]:
        findings = [*map(self._of_job, self._jobs), *self._of_drains(), _Finding("successful", "")]
        findings += self._of_publications()
        if self._jobs and all(isinstance(each, ConfigureScheduler) for each in self._done):
            return [_Finding("successful", "blocked jobs meet the settings when next evaluated")]
        if self._recovery:
            restart = self._recovery.look()
            findings.append(_Finding(restart.status, restart.summary))
        findings.sort(key=lambda each: _PRECEDENCE.index(each.status))
        if findings[0].status != "blocked" or self._room_may_come():
            self._blocked_since = None
        elif self._blocked_since is None:
            self._blocked_since = time.monotonic()
        if self._blocked_since is None or time.monotonic() - self._blocked_since < BLOCKED_S:
            return [f._replace(status="running") if f.status == "blocked" else f for f in findings]
        return findings

    def _room_may_come(self) -> bool:
        """From allocations that are still stopping, or, as was previewed, from later waves."""
        before, now = self._plan.state, self._mirror.state
        for key in self._jobs:
            was_stopping = {each.id for each in before.allocations_of(key) if each.desired != "run"}
            for each in now.allocations_of(key):
                is_stopping = each.desired != "run" and each.status in ("pending", "running")
                if is_stopping and each.id not in was_stopping:
                    return True
        rollouts = (now.deployments[key] for key in self._rolling if key in now.deployments)
        return not self._plan.immediate_failures and any(
            group.placed > group.healthy + group.unhealthy
            for each in rollouts
            if each.status == "running"
            for group in each.groups.values()
        )

    def _of_job(self, key: JobKey) -> _Finding:
        evaluations = [
            e for e in reads.evaluations(self._api, key) if e.create_index >= self._since
        ]
        deployment = self._deployment(key) if key in self._rolling else None
        if deployment and deployment.has_ended:
            return _of_deployment(deployment)
        if any(each.status == "pending" and not each.is_delayed for each in evaluations):
            progress = _of_deployment(deployment).text if deployment else ""
            return _Finding("scheduling", progress or f"{key.id}: being scheduled")
        finished = [each for each in evaluations if each.status in ("complete", "failed")]
        if finished and finished[-1].status == "failed":
            return _Finding("failed", f"{key.id}: {finished[-1].status_description}")
        job = self._mirror.state.jobs.get(key)
        unplaced = next((each.failures for each in reversed(finished) if each.failures), {})
        # A system job that finds no room does not always leave a blocked evaluation.
        is_short = job and job.on_every_node and finished and finished[-1].failures
        if is_short or any(each.status == "blocked" for each in evaluations):
            causes = (f"no room for {group} ({why})" for group, why in unplaced.items())
            return _Finding("blocked", f"{key.id}: {', '.join(causes) or 'waiting for room'}")
        if deployment:
            return _of_deployment(deployment)
        landed = [each for each in self._landed() if each.job == key]
        if failed := sum(each.status == "failed" for each in landed):
            return _Finding("failed", f"{key.id}: {plural(failed, 'allocation')} failed")
        if not job or job.stopped:
            return _Finding(
                "successful", f"{key.id}: stopped" if key in self._plan.state.jobs else ""
            )
        if key in self._failed:
            return _Finding("successful", f"{key.id}: its deployment has been stopped")
        placed = f"{plural(len(landed), 'allocation')} placed or updated"
        return _Finding("successful", f"{key.id}: {placed if landed else 'nothing to place'}")

    def _deployment(self, key: JobKey) -> Deployment | None:
        """The first since the commit, as a later one may revert it; or the one it left running."""
        earlier = self._plan.state.deployments.get(key)
        left = earlier.id if earlier and not (earlier.has_ended or key in self._failed) else ""
        records = reads.deployments_of(self._api, key)
        ours = [each for each in records if each.create_index >= self._since]
        ours += (each for each in records if each.id == left and each.status != "cancelled")
        return ours[0].model() if ours else None

    def _of_drains(self) -> Iterator[_Finding]:
        state = self._mirror.state
        for change in self._done:
            if isinstance(change, DrainNode) and (node := state.nodes.get(change.node_id)):
                left = sum(each.holds_resources for each in state.allocations_on(node.id))
                if node.drain:
                    yield _Finding("running", f"{node.name}: {plural(left, 'allocation')} left")
                else:
                    yield _Finding("successful", f"{node.name}: the drain is over")

    def _of_publications(self) -> Iterator[_Finding]:
        """A client takes some seconds to tell the servers of new metadata."""
        for change in self._done:
            if isinstance(change, PublishHardware) and (
                node := reads.node(self._api, change.node_id)
            ):
                if node.meta.get(META_KEY) == change.record:
                    yield _Finding("successful", f"{node.name}: its hardware is published")
                else:
                    yield _Finding("running", f"{node.name}: waiting for it to tell the servers")

    def _landed(self) -> tuple[Allocation, ...]:
        landed: list[Allocation] = []
        for key in self._jobs:
            before = {(each.id, each.job_version) for each in self._plan.state.allocations_of(key)}
            now = self._mirror.state.allocations_of(key)
            landed += (each for each in now if (each.id, each.job_version) not in before)
        return tuple(sorted(landed, key=lambda each: each.created_at))


def _is_deployed(change: JobChange) -> bool:
    """Whether a deployment, if the job has them, is what carries the change out."""
    if isinstance(change, FailDeployment):
        return change.back_to is not None
    return isinstance(change, RunJob | ScaleGroup | RevertJob | PromoteJob)


def _of_deployment(deployment: Deployment) -> _Finding:
    name, groups = deployment.job.id, deployment.groups.values()
    # Nomad counts a healthy allocation that was replaced twice.
    counted = sum(min(group.healthy, group.wanted) for group in groups)
    healthy = f"{counted} of {sum(group.wanted for group in groups)} healthy"
    match deployment.status:
        case "successful":
            return _Finding("successful", f"{name}: deployed, {healthy}")
        case "failed" | "cancelled":
            return _Finding("failed", f"{name}: {deployment.description}")
        case "paused":
            return _Finding("blocked", f"{name}: the deployment is paused, {healthy}")
    gated = [group for group in groups if group.canaries and not group.promoted]
    is_manual = not all(group.auto_promote for group in gated)
    is_rolling = any(group.promoted and group.healthy < group.wanted for group in groups)
    if is_manual and not is_rolling and all(group.healthy >= group.canaries for group in gated):
        return _Finding(
            "awaiting-promotion", f"{name}: the canaries are healthy and await promotion"
        )
    return _Finding("running", f"{name}: deploying, {healthy}")
