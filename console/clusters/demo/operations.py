"""`Operations` for the demo: made-up usage, logs and events, and no server."""

import math
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Generic, NoReturn, TypeVar

from console.clusters.demo import faults, logs
from console.clusters.demo.usage import usual_use
from console.clusters.operations import LogKind, Stream
from console.clusters.protocol import NoServer
from console.clusters.records import Check, Evaluation, Event, NodeEvent, Service, TaskReport, Use
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState

T = TypeVar("T")

NO_SERVER = "nothing really runs in the demo; this needs a Nomad cluster"
LOG_BACKLOG_S, EVENT_BACKLOG_S = 300, 6 * faults.HOUR
TICK_S = 0.5
WAVE_S = 40  # of a task's load
HOST_USE = Use(350, 1400)  # beside its tasks


class _Ticking(Generic[T]):
    """A stream of what has happened between two moments, again and again."""

    def __init__(self, since: float, between: Callable[[float, float], Iterable[T]]) -> None:
        self._since, self._between, self._closed = since, between, threading.Event()

    def __iter__(self) -> Iterator[T]:
        while not self._closed.is_set():
            since, self._since = self._since, time.time()
            yield from filter(None, self._between(since, self._since))
            self._closed.wait(TICK_S)

    def close(self) -> None:
        self._closed.set()


class DemoOperations:
    def __init__(self, state: Callable[[], ClusterState], began: float) -> None:
        self._state, self._began = state, began

    def usage(self, allocation: Allocation) -> dict[str, Use]:
        use = self._use_of(allocation)
        return dict.fromkeys(self._task_names(allocation)[:1], use)

    def _use_of(self, allocation: Allocation) -> Use:
        now, chance = time.time(), random.Random(allocation.id)
        mhz, megabytes = usual_use(allocation)
        load = 0.8 + 0.2 * math.sin(2 * math.pi * (now / WAVE_S + chance.random()))
        megabytes *= chance.uniform(0.8, 0.95)
        crashes = faults.crash_times(allocation, self._began, now)
        if crashes and allocation.name == faults.LOOPING:  # it fills its memory, and starts over
            megabytes = allocation.memory_mb * (0.6 + 0.4 * (now - crashes[-1]) / faults.LOOP_S)
        return Use(mhz * load, min(megabytes, allocation.memory_mb))

    def node_usage(self, node_id: str) -> Use:
        uses = [HOST_USE, *map(self._use_of, self._state().usage(node_id).allocations)]
        return Use(sum(each.cpu_mhz for each in uses), sum(each.memory_mb for each in uses))

    def _task_names(self, allocation: Allocation) -> list[str]:
        job = self._state().job_of(allocation)
        group = job.group(allocation.group) if job else None
        return [task.name for task in group.tasks] if group else []

    def tasks(self, allocation: Allocation) -> TaskReport:
        task = faults.task_state(allocation, self._began, time.time())
        tasks = dict.fromkeys(self._task_names(allocation), task)
        return TaskReport(allocation.id, *allocation.job, allocation.name, tasks)

    def _crashing(self, namespace: str) -> list[Allocation]:
        return [
            each
            for job in faults.CRASHING_JOBS
            if namespace in ("*", job.namespace)
            for each in self._state().allocations_of(job)
            if faults.crash_times(each, self._began, self._began)
        ]

    def troubled_tasks(self, namespace: str) -> list[TaskReport]:
        return list(map(self.tasks, self._crashing(namespace)))

    def checks(self, allocation: Allocation) -> list[Check]:
        return []

    def evaluations(self, namespace: str, job_id: str = "", status: str = "") -> list[Evaluation]:
        blocked = faults.blocked_evaluation(self._state(), self._began)
        if blocked is None or namespace not in ("*", blocked.namespace):
            return []
        return [blocked] if job_id in ("", blocked.job_id) and status in ("", "blocked") else []

    def services(self, namespace: str) -> list[Service]:
        """One service for each port that a live allocation holds."""
        return [
            Service(
                f"{each.id}-{port.label}",
                *each.job,
                name=each.job.id,
                alloc_id=each.id,
                node_id=each.node_id,
                address=port.ip,
                port=port.number,
                tags=(port.label,),
            )
            for each in self._state().allocations()
            if each.live and namespace in ("*", each.job.namespace)
            for port in each.ports
        ]

    def node_events(self, node_id: str) -> list[NodeEvent]:
        happened = {self._began - 30 * 24 * faults.HOUR: "Node registered"}
        if node_id == faults.DOWN_NODE_ID:
            happened[self._began - faults.DOWN_FOR_S] = "Node heartbeat missed"
        return [
            NodeEvent(datetime.fromtimestamp(at, UTC), "Cluster", message)
            for at, message in happened.items()
        ]

    def events(self, namespace: str, after: int = 0) -> Stream[Event]:
        def between(since: float, until: float) -> list[Event]:
            new = [e for e in self._history(until) if since < e.time <= until and e.index > after]
            shown = [e for e in new if namespace in ("*", e.job.namespace) or e.topic == "Node"]
            return sorted(shown, key=lambda each: each.time)

        return _Ticking(self._began - EVENT_BACKLOG_S, between)

    def _history(self, now: float) -> Iterator[Event]:
        state = self._state()

        def event(at: float, topic: str, kind: str, key: str, job: JobKey, *words: str) -> Event:
            index = int(at - self._began) + EVENT_BACKLOG_S
            subject, status, description = words
            return Event(index, topic, kind, key, job, subject, status, description, at)

        for key, job in state.jobs.items():
            yield event(
                job.submitted_at, "Job", "JobRegistered", key.id, key, key.id, "running", ""
            )
        if node := state.nodes.get(faults.DOWN_NODE_ID):
            at, about = self._began - faults.DOWN_FOR_S, (node.name, "down", "Heartbeat missed")
            yield event(at, "Node", "NodeEvent", node.id, JobKey("", ""), *about)
        for each in self._crashing("*"):
            for at in faults.crash_times(each, self._began, now):
                about = each.name, "pending", "A task is restarting"
                yield event(at, "Allocation", "AllocationUpdated", each.id, each.job, *about)

    def logs(self, allocation: Allocation, task: str, kind: LogKind, tail: int) -> Stream[bytes]:
        def between(since: float, until: float) -> list[bytes]:
            if not allocation.holds_resources:
                return []
            return [logs.written(allocation, kind, self._began, since, until)]

        # Errors are few, so as many bytes of them reach further back.
        backlog_s = faults.HOUR if kind == "stderr" else LOG_BACKLOG_S
        return _Ticking(time.time() - (backlog_s if tail else 0), between)

    def write_refusal(self) -> str:
        return NO_SERVER

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NoServer(NO_SERVER)

    versions = submission = scaled_counts = deployments = raw = _refuse
    files = read_file = execute = _refuse
