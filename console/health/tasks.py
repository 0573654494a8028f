"""What a task's events say of it: whether it has crashed, and whether it keeps crashing."""

from console.clusters.records import TaskEvent, TaskReport, TaskState
from embedded_agent.model.allocation import Allocation

CRASH_LOOP = "crash loop"
LOOP_S = 900  # two crashes within this time make a loop
KEPT_EVENTS = 10  # Nomad drops a task's older events


def crashes(task: TaskState) -> list[TaskEvent]:
    """The events at which the task ended or failed to start without being asked to, oldest first.

    Nomad follows each with its decision whether to restart the task.
    """
    found, was_asked = [], False
    for position, event in enumerate(task.events):
        if event.type == "Restart Signaled":
            was_asked = not _is_from_a_check(event)
        elif event.type in ("Restarting", "Not Restarting"):
            # With the events before it gone, nobody can tell whether the restart was asked for.
            is_cut_off = position == 0 or (position == 1 and len(task.events) >= KEPT_EVENTS)
            if not (was_asked or is_cut_off):
                found.append(_cause(task.events[:position]))
            was_asked = False
    return found


def _is_from_a_check(signal: TaskEvent) -> bool:
    return signal.message.startswith("healthcheck")


def _cause(earlier: tuple[TaskEvent, ...]) -> TaskEvent:
    """A failing health check says more than the exit code that followed from it."""
    signals = (each for each in earlier[-2:] if each.type == "Restart Signaled")
    return next(signals, earlier[-1])


def is_looping(task: TaskState, now: float) -> bool:
    """Whether it has crashed twice within `LOOP_S`, or twice and now waits to restart."""
    times = [each.time_ns / 1e9 for each in crashes(task)]
    if len(times) < 2:
        return False
    if task.state == "dead" and not task.failed:
        return False
    latest = now if task.state == "running" else times[-1]
    # A task that has used up its attempts waits out a long delay between two crashes.
    return times[-2] > latest - LOOP_S or task.state == "pending"


def task_status(task: TaskState, now: float) -> str:
    if is_looping(task, now) and not task.failed:
        return CRASH_LOOP
    ended = next((each for each in reversed(task.events) if each.type == "Terminated"), None)
    if task.state != "running" and ended and ended.oom_killed:
        return "OOM-killed"
    if task.failed:
        return "failed"
    return "restarting" if task.state == "pending" and task.restarts else task.state


def restarts_of(report: TaskReport | None) -> int:
    return sum(task.restarts for task in report.tasks.values()) if report else 0


def is_in_a_loop(allocation: Allocation, report: TaskReport | None, now: float) -> bool:
    """Whether one of its tasks keeps crashing, and Nomad has not given up on it."""
    if report is None or allocation.desired != "run" or allocation.replaced:
        return False
    if not (allocation.live or allocation.reschedule):
        return False
    return any(is_looping(task, now) for task in report.tasks.values())


def allocation_status(allocation: Allocation, report: TaskReport | None, now: float) -> str:
    """`report` may be None for an allocation whose tasks have never restarted."""
    if allocation.desired != "run":
        if allocation.holds_resources:
            return "stopping"
        if allocation.status == "complete":
            return "evicted" if allocation.desired == "evict" else "stopped"
    if is_in_a_loop(allocation, report, now):
        return CRASH_LOOP
    if allocation.status == "running" and allocation.healthy is False:
        return "unhealthy"
    if allocation.canary and allocation.holds_resources:
        return f"{allocation.status} canary"
    return allocation.status
