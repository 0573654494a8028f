"""One allocation: its tasks, what they use, their events and their checks."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from console.clusters.operations import Operations
from console.clusters.records import Check, TaskEvent, TaskReport, TaskState, Use
from console.health.tasks import allocation_status, task_status
from console.screens.listing import cells
from console.screens.listing.answers import Answer
from console.screens.listing.view import AS_GIVEN, NEWEST_FIRST, Page, Panel, Source, View
from console.screens.resources.allocation_actions import ALLOCATION_ACTIONS, allocation_in, tasks_of
from console.screens.resources.allocations import raw_allocation
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.job import JobKey, Task
from embedded_agent.model.state import ClusterState
from widgets.facts import Fact, Facts
from widgets.gauges import Sparkline, chart
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

SAMPLE_S = 2
KEPT_SAMPLES = 150
CHART_ROWS = 8
NO_STATS = "the client sends none; it may need telemetry { publish_allocation_metrics = true }"

Samples = dict[str, tuple[Use, ...]]  # by task, oldest first


class Watched:
    """An allocation, and what its page has asked about it."""

    def __init__(self, job: JobKey, alloc_id: str) -> None:
        self._job, self._id = job, alloc_id
        self._samples: Samples = {}
        self._silences = 0

    def now(self, state: ClusterState) -> Allocation:
        if allocation := allocation_in(state, self._job, self._id):
            return allocation
        raise NomadtuiError(f"the allocation {self._id[:8]} is no longer in the cluster")

    def report(self, source: Source) -> Answer[TaskReport]:
        allocation = self.now(source.state)
        return source.ask("task states", lambda: source.operations.tasks(allocation), SAMPLE_S)

    def samples(self, source: Source) -> Samples:
        allocation, report = self.now(source.state), self.report(source).value
        states = report.tasks if report else {}
        running = {name for name, task in states.items() if task.state == "running"}
        if not (running or self._samples):
            return {}
        answer = source.ask(
            "usage", lambda: self._sample(source.operations, allocation, running), SAMPLE_S
        )
        return answer.value or {}

    def _sample(self, operations: Operations, allocation: Allocation, running: set[str]) -> Samples:
        uses = operations.usage(allocation) if running else {}
        self._silences = 0 if uses or not running else self._silences + 1
        if self._silences > 2:  # a task that has just started has no figures yet
            raise NomadtuiError(NO_STATS)
        # A client goes on reporting the last figures of a task that has ended.
        latest = {name: use for name, use in uses.items() if name in running}
        self._samples = {
            name: (*self._samples.get(name, ()), latest.get(name, Use(0, 0)))[-KEPT_SAMPLES:]
            for name in self._samples.keys() | latest.keys()
        }
        return self._samples


class WholeAllocation(NamedTuple):
    """What the page's actions apply to, on any tab but that of its tasks."""

    allocation: Allocation
    task: str = ""


class TaskRow(NamedTuple):
    allocation: Allocation
    task: str
    spec: Task
    state: TaskState | None
    wanted_mhz: int
    samples: Sequence[Use]

    @property
    def cpu(self) -> tuple[list[float], int]:
        return [each.cpu_mhz for each in self.samples], self.wanted_mhz

    @property
    def memory(self) -> tuple[list[float], int]:
        return [each.memory_mb for each in self.samples], self.spec.resources.memory_mb


def _task_rows(watched: Watched, source: Source) -> Iterator[TaskRow]:
    allocation, report = watched.now(source.state), watched.report(source).value
    samples, node = watched.samples(source), source.state.nodes.get(allocation.node_id)
    pinned_mhz = node.topology.mhz_of(allocation.cores) if node else 0
    for task in tasks_of(source.state, allocation):
        share = task.resources.cores / max(1, allocation.cores.bit_count())
        mhz = round(pinned_mhz * share) if task.resources.cores else task.resources.cpu_mhz
        state = report.tasks.get(task.name) if report else None
        yield TaskRow(allocation, task.name, task, state, mhz, samples.get(task.name, ()))


def _against(samples: Sequence[float], wanted: int) -> Line:
    """What is used, against what was asked for."""
    if not samples:
        return muted(f"asks {wanted:,}")
    used = Span(f"{samples[-1]:>5,.0f}", "error" if samples[-1] > wanted else "foreground")
    return [Sparkline(samples, wanted), " ", used, muted(f"/{wanted:<5,}")]


def _use_column(title: str, use: Callable[[TaskRow], tuple[list[float], int]]) -> Column[TaskRow]:
    def latest(row: TaskRow) -> float:
        return round(use(row)[0][-1], 1) if row.samples else 0

    return Column(
        title,
        lambda row: latest(row) if row.samples else "",
        lambda row: _against(*use(row)),
        latest,
    )


def _role(task: Task) -> str:
    return f"{task.lifecycle.hook} sidecar" if task.lifecycle.sidecar else task.lifecycle.hook


def _last_events(row: TaskRow) -> list[Line]:
    events = row.state.events if row.state else ()
    widest = max((len(each.type) for each in events), default=0)
    return [
        [
            muted(f"{cells.clock(each.time_ns / 1e9)}  "),
            _event_type(each),
            " " * (widest + 2 - len(each.type)) + each.message,
        ]
        for each in reversed(events)
    ]


def _event_type(event: TaskEvent) -> Span:
    bad = event.details.get("exit_code", "0") != "0" or "Fail" in event.type or event.oom_killed
    role = "error" if bad or event.type == "Not Restarting" else "foreground"
    return Span(event.type, "warning" if event.type == "Restarting" else role, bold=True)


def _tasks(watched: Watched) -> View[TaskRow]:
    columns: list[Column[TaskRow]] = [
        cells.name_column("Task", lambda row: row.task),
        cells.status_column(lambda row: task_status(row.state, cells.now()) if row.state else ""),
        cells.count_column("Restarts", lambda row: row.state.restarts if row.state else 0, spare=1),
        cells.text_column("Driver", lambda row: row.spec.driver, spare=2),
        cells.text_column("Lifecycle", lambda row: _role(row.spec), spare=3),
        _use_column("CPU MHz", lambda row: row.cpu),
        _use_column("Memory MiB", lambda row: row.memory),
    ]
    return View(
        "Tasks",
        columns,
        lambda source: _task_rows(watched, source),
        key=lambda row: row.task,
        order=AS_GIVEN,
        actions=ALLOCATION_ACTIONS,
        detail=_last_events,
        detail_title="Latest events",
        raw=lambda source, row: raw_allocation(source, row.allocation),
    )


def _events(watched: Watched) -> View[tuple[str, TaskEvent]]:
    def rows(source: Source) -> list[tuple[str, TaskEvent]]:
        tasks = watched.report(source).get().tasks
        return [(name, event) for name, task in tasks.items() for event in task.events]

    columns: list[Column[tuple[str, TaskEvent]]] = [
        cells.time_column("Time", lambda row: row[1].time_ns / 1e9),
        cells.text_column("Task", lambda row: row[0]),
        Column("Type", lambda row: row[1].type, lambda row: _event_type(row[1])),
        Column("Message", lambda row: row[1].message),
    ]
    return View(
        "Events",
        columns,
        rows,
        key=lambda row: (row[0], row[1].time_ns),
        order=NEWEST_FIRST,
        detail=lambda row: [*row[1].message.splitlines()],
        copied=lambda row: row[1].message,
        raw=lambda _, row: row[1],
    )


def _checks(watched: Watched) -> View[Check]:
    def rows(source: Source) -> list[Check]:
        allocation = watched.now(source.state)
        return source.ask("checks", lambda: source.operations.checks(allocation)).get()

    columns: list[Column[Check]] = [
        cells.name_column("Check", lambda check: check.name),
        cells.text_column("Service", lambda check: check.service),
        cells.status_column(lambda check: check.status),
        Column("Output", lambda check: " ".join(check.output.split())),
    ]
    return View(
        "Checks",
        columns,
        rows,
        key=lambda check: (check.service, check.name),
        empty="Nomad runs no checks for it. Consul keeps the results of its own.",
        detail=lambda check: [*check.output.splitlines()],
    )


def _facts(watched: Watched, source: Source) -> list[Fact]:
    state, allocation = source.state, watched.now(source.state)
    status = allocation_status(allocation, watched.report(source).value, cells.now())
    node, job = state.nodes.get(allocation.node_id), state.jobs.get(allocation.job)
    version = muted(f"version {allocation.job_version}")
    if job and job.version != allocation.job_version:
        version = Span(f"{version.text}, outdated", "warning")
    created = f"  created {cells.age(allocation.created_at)} ago" if allocation.created_at else ""
    cpu: Line = f"{cells.speed(allocation.cpu_mhz)}, shared"
    if allocation.cores and node:
        topology = hardware_of(node).topology
        numa = ", ".join(map(str, topology.numa_nodes_of(allocation.cores)))
        numa = "unknown" if topology.pseudo else numa
        cpu = [Span(cpuset.named(allocation.cores), "primary"), muted(f" NUMA {numa}")]
    facts = [
        Fact("name", Span(allocation.name, bold=True)),
        Fact("status", [cells.status(status), muted(created)]),
        Fact("job", [f"{allocation.job.id} ", version]),
        Fact("node", state.node_name(allocation.node_id)),
        Fact("CPU", cpu),
        Fact("memory", cells.memory(allocation.memory_mb)),
    ]
    if addresses := [f"{port.label} {port.ip}:{port.number}" for port in allocation.ports]:
        facts.append(Fact("ports", ", ".join(addresses), wide=True))
    if allocation.devices:
        facts.append(Fact("devices", ", ".join(allocation.devices), wide=True))
    return facts


def _charts(watched: Watched, source: Source) -> list[Fact]:
    """Charts of all the allocation's tasks together. A full column is what it asked for."""
    allocation, samples = watched.now(source.state), watched.samples(source)
    length = max(map(len, samples.values()), default=0)
    moments = [
        [each[-n] for each in samples.values() if n <= len(each)] for n in range(length, 0, -1)
    ]
    if not moments:
        return [Fact("", muted("Nothing has been measured."), wide=True)]
    cpu = [sum(use.cpu_mhz for use in moment) for moment in moments]
    memory = [sum(use.memory_mb for use in moment) for moment in moments]
    sides = [
        ("CPU", cpu, allocation.cpu_mhz, cells.speed),
        ("memory", memory, allocation.memory_mb, cells.memory),
    ]
    columns = [
        [
            Fact(name, [show(used[-1]), muted(f" of {show(wanted)}, peak {show(max(used))}")]),
            *(Fact("", row) for row in chart(used, wanted, CHART_ROWS)),
        ]
        for name, used, wanted, show in sides
    ]
    return [fact for row in zip(*columns, strict=True) for fact in row]


def allocation_page(job: JobKey, alloc_id: str, tab: str) -> Page[WholeAllocation]:
    watched = Watched(job, alloc_id)
    return Page(
        alloc_id[:8],
        [_tasks(watched), _events(watched), _checks(watched)],
        [
            Panel(alloc_id, Facts, lambda source: _facts(watched, source)),
            Panel(
                "Used against requested",
                Facts,
                lambda source: _charts(watched, source),
                tall_only=True,
            ),
        ],
        lambda state: WholeAllocation(watched.now(state)),
        ALLOCATION_ACTIONS,
        tab,
    )
