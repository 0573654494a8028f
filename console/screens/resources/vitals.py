"""What lists show beyond a cluster's state: restarts, and what is really used.

All the views of a cluster share the latest of both, so none starts from a blank or disagrees.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

from console.clusters.operations import Operations
from console.clusters.protocol import Cluster, Unsupported
from console.clusters.records import Use
from console.health.jobs import TaskReports
from console.health.signs import read_reports
from console.screens.listing import cells
from console.screens.listing.view import Measuring, Source
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Node
from themes.palette import heat_role
from widgets.lines import Line, Span
from widgets.table.columns import Column

T = TypeVar("T")
Fetch = Callable[[], Use | None]

REPORTS_EVERY_S = 5
MEASURE_EVERY_S = 5
RETRY_S = 30  # after a client gave no figures
ROUND_S = 1.0  # the longest that one round of requests goes on
REST_PER_SECOND = 2  # of a round, before the next
FRESH_S = 300
WARM = 0.7  # a share from here up is coloured
KEPT_SAMPLES = 150


class Readings:
    """What nodes and allocations use, by ID. Each takes a request, so they are asked in turns."""

    def __init__(self) -> None:
        self._uses: dict[str, Use] = {}
        self._due_at: dict[str, float] = {}
        self._rest_until = 0.0

    def of(self, subject_id: str) -> Use | None:
        return self._uses.get(subject_id)

    def next_round(self, fetches: Mapping[str, Fetch]) -> Measuring | None:
        """The work of measuring those that are due, longest overdue first. None if none is.

        Those that are nearly due go with them, so that a screen's figures change together.
        """
        now = time.monotonic()
        if now < self._rest_until or all(self._due_at.get(each, 0) > now for each in fetches):
            return None
        due = [each for each in fetches if self._due_at.get(each, 0) <= now + MEASURE_EVERY_S / 2]
        due.sort(key=lambda each: self._due_at.get(each, 0))
        return lambda: self._measure({each: fetches[each] for each in due})

    def _measure(self, fetches: Mapping[str, Fetch]) -> None:
        began = time.monotonic()
        due_at = {each: at for each, at in self._due_at.items() if at > began - FRESH_S}
        uses = {each: use for each, use in self._uses.items() if each in due_at}
        for subject_id, fetch in fetches.items():
            uses.pop(subject_id, None)
            with suppress(NomadtuiError):  # its cell stays empty, and its page says why
                if use := fetch():
                    uses[subject_id] = use
            due_at[subject_id] = began + (MEASURE_EVERY_S if subject_id in uses else RETRY_S)
            if time.monotonic() > began + ROUND_S:
                break
        self._uses, self._due_at = uses, due_at
        self._rest_until = began + (1 + REST_PER_SECOND) * (time.monotonic() - began)


class Vitals:
    def __init__(self, operations: Operations | None) -> None:
        self.operations = operations  # None where nothing really runs
        self.readings = Readings()
        self.trend: deque[Use] = deque(maxlen=KEPT_SAMPLES)  # the cluster's shares, oldest first
        self._reports: dict[str, TaskReports] = {}  # by the namespace that was asked about

    def reports(self, source: Source) -> TaskReports | None:
        """The tasks that have restarted or failed, or None until the first answer has come."""
        operations, namespace = self.operations, source.namespace
        if operations is None:
            return {}
        answer = source.ask(
            "restarts", lambda: read_reports(operations, namespace), REPORTS_EVERY_S
        )
        if answer.value is not None:
            self._reports[namespace] = answer.value
        known = self._reports.get(namespace, self._reports.get("*"))
        return {} if known is None and answer.error else known

    def measuring_nodes(self, nodes: Iterable[Node]) -> Measuring | None:
        if self.operations is None:
            return None
        ask = self.operations.node_usage
        return self.readings.next_round(
            {node.id: partial(ask, node.id) for node in nodes if node.status == "ready"}
        )

    def measuring(self, allocations: Iterable[Allocation]) -> Measuring | None:
        if self.operations is None:
            return None
        running = (each for each in allocations if each.status == "running")
        return self.readings.next_round(
            {each.id: partial(_use_of, self.operations, each) for each in running}
        )

    def shares(self, allocations: Sequence[Allocation]) -> Use | None:
        """What the measured allocations use, as shares of what they have booked."""
        running = (each for each in allocations if each.status == "running")
        measured = [(each, use) for each in running if (use := self.readings.of(each.id))]
        if not measured:
            return None
        booked_mhz = sum(each.cpu_mhz for each, _ in measured)
        booked_mb = sum(each.memory_mb for each, _ in measured)
        return Use(
            sum(use.cpu_mhz for _, use in measured) / max(1, booked_mhz),
            sum(use.memory_mb for _, use in measured) / max(1, booked_mb),
        )

    def node_shares(self, node: Node) -> Use | None:
        """What the whole host uses, as shares of what it has."""
        use = self.readings.of(node.id)
        if use is None or node.status != "ready":
            return None
        return Use(
            use.cpu_mhz / max(1, node.topology.total_mhz), use.memory_mb / max(1, node.memory_mb)
        )


def _use_of(operations: Operations, allocation: Allocation) -> Use | None:
    tasks = operations.usage(allocation).values()
    if not tasks:
        return None
    return Use(sum(each.cpu_mhz for each in tasks), sum(each.memory_mb for each in tasks))


_VITALS: WeakKeyDictionary[Cluster, Vitals] = WeakKeyDictionary()


def vitals_of(source: Source) -> Vitals:
    if source.cluster not in _VITALS:
        try:
            _VITALS[source.cluster] = Vitals(source.operations)
        except Unsupported:
            _VITALS[source.cluster] = Vitals(None)
    return _VITALS[source.cluster]


def reports_for(source: Source) -> TaskReports:
    return vitals_of(source).reports(source) or {}


def restarts_column(restarts: Callable[[T], int], spare: int) -> Column[T]:
    def show(row: T) -> Line:
        return Span(f"{restarts(row):,}", "warning") if restarts(row) else Span("0", "faint")

    return Column("Restarts", restarts, show, lambda row: -restarts(row), right=True, spare=spare)


def _used_column(
    title: str,
    share: Callable[[T], float | None],
    vitals: Callable[[T], Vitals],
    spare: int,
    exported_as: str,
) -> Column[T]:
    """A percentage. Its cell is as wide before the figure has come as after."""

    def percent(row: T) -> float | str:
        found = share(row)
        return "" if found is None else round(100 * found, 1)

    def show(row: T) -> Line:
        found = share(row)
        if found is None:
            return ["   ", cells.NOTHING]
        return Span(f"{min(found, 9.99):4.0%}", heat_role(found) if found >= WARM else "foreground")

    return Column(
        title,
        percent,
        show,
        lambda row: -(share(row) or 0),
        right=True,
        searched=False,
        spare=spare,
        exported_as=exported_as,
        applies=lambda row: vitals(row).operations is not None,
    )


def used_columns(
    shares: Callable[[T], Use | None],
    vitals: Callable[[T], Vitals],
    spare: int,
    titles: tuple[str, str] = ("CPU%", "Mem%"),
) -> tuple[Column[T], Column[T]]:
    """The columns of used CPU and used memory."""

    def cpu(row: T) -> float | None:
        use = shares(row)
        return use.cpu_mhz if use else None

    def memory(row: T) -> float | None:
        use = shares(row)
        return use.memory_mb if use else None

    return (
        _used_column(titles[0], cpu, vitals, spare, "cpu_used"),
        _used_column(titles[1], memory, vitals, spare, "mem_used"),
    )
