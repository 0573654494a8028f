"""What is wrong in the demo. None of it changes what a plan does with the rest of the fleet.

The job `train` was lost with the one node that is large enough for it, one of `auth` keeps running
out of memory, and one of `worker` has crashed once.
"""

import time

from msgspec import structs

from console.clusters.demo.machines import GIB, LARGE
from console.clusters.demo.workloads import registered, training
from console.clusters.records import Evaluation, Shortfall, TaskEvent, TaskState
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState

MINUTE, HOUR = 60, 3600

DOWN_NODE_ID = "7d0c5e1a-93b4-4c2f-a6d8-51e07f3b9c24"
TRAIN = JobKey("analytics", "train")
LOOPING, CRASHED = "auth.app[1]", "worker.queue[2]"
CRASHING_JOBS = [JobKey("default", name.partition(".")[0]) for name in (LOOPING, CRASHED)]
DOWN_FOR_S, CRASHED_AGO_S = 47 * MINUTE, 22 * MINUTE
LOOP_S, RESTART_DELAY_S, RESTARTS_AT_FIRST = 90, 15, 14

_HOURS_AGO = {"auth": 0.4, "frontend": 3, "reports": 5, "api": 26, "worker": 31, "train": 52}
_OTHERS_HOURS_AGO = 12 * 24


def with_faults(state: ClusterState, began: float) -> ClusterState:
    """Add the down node and the job `train`, and date the jobs back from `began`."""
    machine = structs.replace(LARGE, node_class="bigmem", memory_mb=512 * GIB)
    down = structs.replace(machine.node(DOWN_NODE_ID, len(state.nodes) + 1), status="down")
    train = registered(training(), TRAIN.id, 1)
    resources = train.groups[0].tasks[0].resources
    lost = Allocation(
        "c41f9b07-2e6a-4d15-b3c8-0a97d5e2f681",
        "train.model[0]",
        TRAIN,
        "model",
        down.id,
        cpu_mhz=resources.cpu_mhz,
        memory_mb=resources.memory_mb,
        desired="stop",
        status="lost",
    )
    return state.derive(
        nodes=[down],
        jobs=[_dated(job, _submitted_at(job.key, began)) for job in (*state.jobs.values(), train)],
        allocations=[
            structs.replace(each, created_at=_submitted_at(each.job, began))
            for each in (*state.allocations(), lost)
        ],
    )


def _submitted_at(job: JobKey, began: float) -> float:
    return began - HOUR * _HOURS_AGO.get(job.id, _OTHERS_HOURS_AGO)


def dated_now(after: ClusterState, before: ClusterState) -> ClusterState:
    """Give a commit's new versions and allocations their time, as a server would."""
    now, known = time.time(), {each.id for each in before.allocations()}
    versions = {(job.key, job.version) for job in before.jobs.values()}
    placed = (each for each in after.allocations() if each.id not in known)
    return after.derive(
        jobs=[
            _dated(job, now)
            for key, job in after.jobs.items()
            if (key, job.version) not in versions
        ],
        allocations=[structs.replace(each, created_at=now) for each in placed],
    )


def _dated(job: Job, at: float) -> Job:
    return structs.replace(job, stored=job.stored | {"SubmitTime": _ns(at)})


def _ns(moment: float) -> int:
    return int(moment * 1e9)


def blocked_evaluation(state: ClusterState, began: float) -> Evaluation | None:
    job = state.jobs.get(TRAIN)
    if job is None or job.stopped or any(each.live for each in state.allocations_of(TRAIN)):
        return None
    ready = sum(node.accepts_work for node in state.nodes.values())
    return Evaluation(
        "5be2a9d4-70c1-4f38-8e6b-d21c4a0f7e93",
        *TRAIN,
        status="blocked",
        description="created to place remaining allocations",
        triggered_by="queued-allocs",
        priority=job.priority,
        created_ns=_ns(began - DOWN_FOR_S),
        failures={"model": Shortfall(ready, dimension_exhausted={"memory": ready})},
    )


def crash_times(allocation: Allocation, began: float, now: float) -> list[float]:
    """When the allocation has crashed, oldest first. One that a commit placed never does."""
    if not (allocation.live and 0 < allocation.created_at < began):
        return []
    if allocation.name == CRASHED:
        return [began - CRASHED_AGO_S]
    if allocation.name != LOOPING:
        return []
    first = began - 2 * RESTART_DELAY_S - (RESTARTS_AT_FIRST - 1) * LOOP_S
    return [first + LOOP_S * turn for turn in range(int((now - first) // LOOP_S) + 1)]


def task_state(allocation: Allocation, began: float, now: float) -> TaskState:
    start = allocation.created_at or began
    events = [
        TaskEvent("Received", _ns(start), "Task received by client"),
        TaskEvent("Started", _ns(start + 2), "Task started by client"),
    ]
    crashes = crash_times(allocation, began, now)
    for at in crashes[-4:]:
        events.append(_ending(allocation, at))
        events.append(TaskEvent("Restarting", _ns(at + 0.1), "Task restarting in 15s"))
        if at + RESTART_DELAY_S <= now:
            events.append(TaskEvent("Started", _ns(at + RESTART_DELAY_S), "Task started by client"))
    state = "running" if events[-1].type == "Started" else "pending"
    if not allocation.holds_resources:
        state = "dead"
    return TaskState(state, restarts=len(crashes), events=tuple(events[-10:]))


def _ending(allocation: Allocation, at: float) -> TaskEvent:
    if allocation.name == LOOPING:
        details = {"exit_code": "137", "oom_killed": "true"}
        return TaskEvent(
            "Terminated", _ns(at), 'Exit Code: 137, Exit Message: "OOM Killed"', details
        )
    return TaskEvent("Terminated", _ns(at), "Exit Code: 1", {"exit_code": "1"})
