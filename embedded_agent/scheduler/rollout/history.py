"""What Nomad makes of the allocations of a service or batch group that no longer run."""

from embedded_agent.model.allocation import Allocation
from embedded_agent.scheduler.rollout.headcount import Headcount
from embedded_agent.scheduler.rollout.queue import Order, Queue
from embedded_agent.scheduler.rollout.reconcile import UNKNOWN_VERSION, Outdated

DRAINED_BATCH = "batch work that a drain stops is not replaced until the job is run again"


class History:
    """Enters each in the headcount, as one that keeps its place or one to be rescheduled."""

    def __init__(self, queue: Queue, headcount: Headcount) -> None:
        self._queue, self._headcount, self._job = queue, headcount, queue.job
        self.outdated: list[Outdated] = []  # failed, and waiting for the rollout to reach them
        self.forgotten = 0  # disconnected, and their awaited successors will not come
        for each in self._unreplaced():
            if each.status == "unknown":
                self._enter_disconnected(each)
            elif each.status == "failed":
                self._enter_failed(each)
            elif self._job.runs_to_completion:
                headcount.absent[each.id] = each
                if each.drained:
                    queue.given_up = DRAINED_BATCH

    def _unreplaced(self) -> list[Allocation]:
        queue, job = self._queue, self._job
        disconnected, ended = [], []
        for each in queue.history():
            if each.drained and queue.world.rules.drained_batch_work_keeps_its_place:
                ended.append(each)
            elif (each.desired, each.status) == ("run", "unknown"):
                disconnected.append(each)
            elif each.desired == "run" and each.status != "lost" and not each.replaced:
                ended.append(each)
        if not (job.runs_to_completion and ended):
            return disconnected + ended
        # Where names repeat, the older are left from a job of the same ID that was purged.
        newest = {
            each.name: each
            for each in sorted(ended, key=lambda each: each.created_at)
            if each.job_version == job.version
        }
        running = {each.name for each in queue.live.values()}
        return disconnected + [each for name, each in newest.items() if name not in running]

    def _enter_disconnected(self, allocation: Allocation) -> None:
        """Nomad counts a disconnected allocation as running, even after replacing it.

        It stops no other allocation when that takes the group over its count.
        """
        queue, outdated = self._queue, self._why_outdated(allocation)
        queue.disconnected += 1
        queue.given_up = "a disconnected allocation keeps its place"
        if not outdated:
            self._headcount.absent[allocation.id] = allocation
        disconnect = queue.group.disconnect
        is_replaceable = outdated or not disconnect or disconnect.replace
        if allocation.replaced or not is_replaceable:
            return
        if outdated or allocation.job_version == self._job.version:
            self._reschedule(allocation, "its predecessor is disconnected")
        else:
            self.forgotten += 1
            queue.given_up = "updating a disconnected allocation in place cancels its replacement"

    def _enter_failed(self, failed: Allocation) -> None:
        queue = self._queue
        in_deployment = queue.has_open_deployment and failed.job_version == self._job.version
        # An active deployment reschedules only what fails before it has turned healthy.
        is_unhealthy = queue.progress is not None and failed.healthy is not True
        held = in_deployment and queue.halted != "failed" and not is_unhealthy
        if failed.canary:
            if held:
                queue.failed_canaries += 1
                queue.given_up = "a canary that failed after turning healthy is not replaced"
        elif held and not failed.reschedule:
            self._keep(failed, "a failed allocation keeps its place until its deployment ends")
        elif self._may_be_rescheduled(failed):
            if not (in_deployment and queue.halted):
                self._reschedule(failed, "its predecessor is failed")
                # Nomad notes a delay when it begins. Where no server has said, one is assumed.
                if failed.reschedule != "delayed" and queue.world.state.blocked is not None:
                    self._headcount.overdue.add(failed.id)
        elif reason := self._why_outdated(failed):
            self._headcount.absent[failed.id] = failed
            self.outdated.append(Outdated(failed, reason))
        else:
            self._keep(failed, "a failed allocation that is not rescheduled keeps its place")

    def _may_be_rescheduled(self, failed: Allocation) -> bool:
        """The policy is that of its own version, as nothing updates it in place."""
        queue = self._queue
        job = queue.world.job_of(failed) or self._job
        policy = (job.group(failed.group) or queue.group).reschedule
        return bool(failed.reschedule or (policy and policy.unlimited))

    def _why_outdated(self, ended: Allocation) -> str:
        if ended.job_version == self._job.version:
            return ""
        reason = self._queue.world.stage.why_replaced(ended)
        return UNKNOWN_VERSION if reason is None else reason

    def _keep(self, failed: Allocation, why: str) -> None:
        self._headcount.absent[failed.id] = failed
        self._queue.failed_for_good += 1
        self._queue.given_up = why

    def _reschedule(self, ended: Allocation, reason: str) -> None:
        self._headcount.reschedules.append(Order(ended.index, reason, previous=ended))
