"""Whether an allocation that was restarted runs again, judged by its group's `update` block."""

import time

from console.clusters.nomad import evidence
from console.clusters.nomad.api import Api
from console.clusters.nomad.evidence import RESTART_SIGNALED, TaskState
from console.clusters.protocol import RolloutStatus
from console.clusters.writes import TaskEvent
from embedded_agent.hcl.durations import SECOND, show_duration
from embedded_agent.model.state import ClusterState

LEAST_HEALTHY_NS = SECOND  # a client reports its tasks one by one
KEPT_EVENTS = 10  # of a task, by Nomad
DEFAULT_DEADLINE_NS = 300 * SECOND  # Nomad's healthy_deadline


class Recovery:
    def __init__(self, api: Api, restart: TaskEvent, state: ClusterState) -> None:
        self._api, self._restart = api, restart
        allocation = next(a for a in state.allocations_of(restart.job) if a.id == restart.alloc_id)
        self._name = f"{allocation.name} ({allocation.id[:8]})"
        groups = state.jobs[restart.job].stored.get("TaskGroups") or ()
        update = (
            next((g.get("Update") for g in groups if g["Name"] == allocation.group), None) or {}
        )
        self._healthy_ns: int = max(update.get("MinHealthyTime") or 0, LEAST_HEALTHY_NS)
        self._deadline_ns: int = update.get("HealthyDeadline") or DEFAULT_DEADLINE_NS
        self._began_ns = time.monotonic_ns()
        self._up_since_ns: int | None = None

    def look(self) -> RolloutStatus:
        now_ns = time.monotonic_ns()
        allocation = evidence.allocation(self._api, self._restart.job, self._restart.alloc_id)
        if not allocation or allocation.desired_status != "run":
            return RolloutStatus("failed", f"{self._name} was stopped during its restart")
        is_up = []
        for name, task in (allocation.task_states or {}).items():
            events = self._since_restart(task)
            if events is None:
                continue
            if _has_crashed(task, events):
                return RolloutStatus("failed", f'{self._name}: "{name}" failed after its restart')
            is_up.append("Started" in events)
        if is_up and all(is_up):
            return self._while_up(now_ns)
        self._up_since_ns = None
        if now_ns - self._began_ns > self._deadline_ns:
            deadline = show_duration(self._deadline_ns)
            return RolloutStatus("failed", f"{self._name} does not run again after {deadline}")
        return RolloutStatus("running", f"{self._name} is restarting")

    def _while_up(self, now_ns: int) -> RolloutStatus:
        self._up_since_ns = self._up_since_ns or now_ns
        if now_ns - self._up_since_ns >= self._healthy_ns:
            return RolloutStatus("successful", f"{self._name} runs again")
        return RolloutStatus(
            "running", f"{self._name} has to stay up for {show_duration(self._healthy_ns)}"
        )

    def _since_restart(self, task: TaskState) -> list[str] | None:
        """The types of the task's events since it was told to restart. None if it has not been."""
        types = [each.type for each in task.events or () if each.time > self._restart.after_ns]
        if RESTART_SIGNALED in types:
            return types[types.index(RESTART_SIGNALED) :]
        return types if len(types) >= KEPT_EVENTS else None  # later ones have pushed it out


def _has_crashed(task: TaskState, events: list[str]) -> bool:
    """Batch work that has come to its end has not."""
    if task.state == "dead":
        return task.failed
    return "Started" in events and "Terminated" in events[events.index("Started") :]
