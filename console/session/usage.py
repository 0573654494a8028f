"""Right-sizing: what the tasks of the job in the editor really use, since it was opened."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import structs

from console.clusters.protocol import Cluster
from console.clusters.records import Use
from console.session.workspace import Workspace
from console.shell.services import Services
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import JobField
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural, size

INTERVAL_S = 5
RETRY_S = 60  # after a round in which nothing was measured
MOST_ASKED = 8  # allocations of a group: each is a request that a server passes on to its node

Sample = tuple[Allocation, str, "Use"]  # of the task with that name


@dataclass
class Record:
    """Of one task, over all the allocations that were asked."""

    first_s: float
    last_s: float = 0
    samples: int = 0
    total_mhz: float = 0
    peak_mhz: float = 0
    total_mb: float = 0
    peak_mb: float = 0
    allocations: set[str] = field(default_factory=set)

    def add(self, allocation_id: str, use: Use, now_s: float) -> None:
        self.last_s, self.samples = now_s, self.samples + 1
        self.total_mhz, self.peak_mhz = (
            self.total_mhz + use.cpu_mhz,
            max(self.peak_mhz, use.cpu_mhz),
        )
        self.total_mb, self.peak_mb = (
            self.total_mb + use.memory_mb,
            max(self.peak_mb, use.memory_mb),
        )
        self.allocations.add(allocation_id)

    @property
    def cpu(self) -> str:
        return self._words(f"{self.total_mhz / self.samples:,.0f} MHz", f"{self.peak_mhz:,.0f} MHz")

    @property
    def memory(self) -> str:
        return self._words(size(round(self.total_mb / self.samples)), size(round(self.peak_mb)))

    def _words(self, mean: str, peak: str) -> str:
        seconds = round(self.last_s - self.first_s)
        period = f"over {seconds} s" if seconds < 120 else f"over {seconds // 60} min"
        asked = plural(len(self.allocations), "alloc")
        return f"uses {mean}, peak {peak} ({asked}, {period if seconds else 'one reading'})"


class UsageWatch:
    def __init__(self, app: Services, workspace: Workspace) -> None:
        self._app, self._workspace = app, workspace
        self._subject: tuple[Cluster, JobKey] | None = None
        self._records: dict[tuple[str, str], Record] = {}  # by group and task
        self._due_s = 0.0

    def start(self) -> None:
        self._app.set_interval(INTERVAL_S, self._ask)

    def show(self) -> None:
        """Starts over if another job is in the editor."""
        workspace, run = self._workspace, self._workspace.run
        subject = (workspace.cluster, run.job.key) if run else None
        if subject != self._subject:
            self._subject, self._records, self._due_s = subject, {}, 0
            self._ask()
        usage = {}
        for group in run.job.groups if run else ():
            for task in group.tasks:
                if record := self._records.get((group.name, task.name)):
                    pinned = task.resources.cores
                    usage[JobField("cores" if pinned else "cpu", group.name, task.name)] = (
                        record.cpu
                    )
                    usage[JobField("memory", group.name, task.name)] = record.memory
        if usage != workspace.advice.usage:
            workspace.advise(structs.replace(workspace.advice, usage=usage))

    def _ask(self) -> None:
        if not (subject := self._subject) or time.monotonic() < self._due_s:
            return
        cluster, key = subject
        groups: dict[str, list[Allocation]] = {}
        for each in self._workspace.state.allocations_of(key):
            if each.live and each.status == "running":
                groups.setdefault(each.group, []).append(each)
        asked = [a for own in groups.values() for a in sorted(own, key=_name)[:MOST_ASKED]]

        def arrived(samples: list[Sample]) -> None:
            if subject is self._subject:
                now = time.monotonic()
                self._due_s = 0 if samples else now + RETRY_S
                for allocation, task, use in samples:
                    record = self._records.setdefault((allocation.group, task), Record(now))
                    record.add(allocation.id, use, now)
                self.show()

        if asked:
            self._due_s = float("inf")
            self._app.background(lambda: _measured(cluster, asked), arrived, lambda _: arrived([]))


def _name(allocation: Allocation) -> str:
    return allocation.name


def _measured(cluster: Cluster, allocations: list[Allocation]) -> list[Sample]:
    operations, samples = cluster.operations(), []
    for each in allocations:
        with suppress(NomadtuiError):  # its node is out of reach; the others still count
            samples += [(each, task, use) for task, use in operations.usage(each).items()]
    return samples
