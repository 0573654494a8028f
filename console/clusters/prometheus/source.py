"""Tasks' histories from Prometheus: five requests at once, and then at most three."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from queue import SimpleQueue

from msgspec import structs

from console.clusters.prometheus.client import Client, Series
from console.clusters.prometheus.promql import CACHE_LABEL, CPU, Labels, Queries, name_of
from console.clusters.protocol import Progress
from console.contact import PrometheusContact
from embedded_agent.analysis.rightsizing.history import (
    LEAST_SAMPLES,
    Curve,
    Histories,
    History,
    TaskKey,
)
from embedded_agent.analysis.rightsizing.rule import MINUTE, Rule, period
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job

STEPS = 112  # of a curve: three hours each in 14 days, and far below Prometheus's 11,000
SHORTEST_STEP_S = 5 * MINUTE  # longer than any scrape interval, so that an empty step is a gap
STEPS_BETWEEN_PROBES = 8  # for allocations that report no rss beside others that do
MIB = 1 << 20
_BEYOND_ANY_USE = 2**50

ByTask = defaultdict[Labels, list[Series]]


class Prometheus:
    def __init__(self, contact: PrometheusContact) -> None:
        """No connection is made until the first query."""
        self._client, self._labels = Client(contact), contact.labels
        self.name = f"the Prometheus at {self._client.address}"

    def histories(self, jobs: Sequence[Job], rule: Rule, progress: Progress) -> Histories:
        tasks = list(_tasks(jobs))
        if not tasks:
            return {}
        reading = _Reading(self._client, self._labels, rule, progress)
        found = reading.histories({labels for _, labels in tasks})
        if not (reading.saw_usage or reading.has_any_usage()):
            labelled = " with those labels" if self._labels else ""
            raise NomadtuiError(
                f"{self.name} has no {CPU}{labelled} in the last {period(rule.window)}. It has to "
                "scrape /v1/metrics?format=prometheus on each client, whose telemetry block has "
                "to set publish_allocation_metrics and prometheus_metrics"
            )
        uses = Counter(labels for _, labels in tasks)
        shared = History(fault="another job has its name, which is all that Prometheus knows")
        return {key: found[labels] if uses[labels] == 1 else shared for key, labels in tasks}


def _tasks(jobs: Sequence[Job]) -> Iterator[tuple[TaskKey, Labels]]:
    for job in jobs:
        for group in job.groups:
            for task in group.tasks:
                labels = Labels(job.namespace, name_of(job), group.name, task.name)
                yield TaskKey(job.key, group.name, task.name), labels


class _Reading:
    """Of one window. All its queries end at the same moment."""

    def __init__(
        self, client: Client, labels: dict[str, str], rule: Rule, progress: Progress
    ) -> None:
        self._client, self._labels, self._rule, self._progress = client, labels, rule, progress
        self._steps = min(STEPS, int(rule.window // SHORTEST_STEP_S))
        self._step_s, self._end_s = math.ceil(rule.window / self._steps), math.ceil(time.time())
        self._start_s = self._end_s - (self._steps - 1) * self._step_s
        self.saw_usage = False

    def histories(self, tasks: Collection[Labels]) -> dict[Labels, History]:
        queries = self._about(tasks)
        percentiles, cpu, memory, lacking_rss, kills = self._together(
            partial(self._at_the_end, queries.cpu_percentile(self._rule.cpu_percentile)),
            partial(self._by_step, queries.cpu_curve(self._step_s)),
            partial(self._by_step, queries.rss_curve(self._step_s)),
            partial(self._by_step, queries.lacking_rss(), STEPS_BETWEEN_PROBES),
            partial(self._at_the_end, queries.kills()),
        )
        self.saw_usage = bool(percentiles or cpu or memory or kills)

        # The other queries read every sample again, so each is only about the tasks that need it.
        if lacking := [t for t in tasks if lacking_rss[t] or _times(cpu[t]) - _times(memory[t])]:
            memory |= self._by_step(self._about(lacking).memory_curve(self._step_s))
        found = {each: self._history(percentiles[each], cpu[each], memory[each]) for each in tasks}
        if sparse := [each for each in tasks if 0 < found[each].samples < LEAST_SAMPLES]:
            counts = self._at_the_end(self._about(sparse).samples())
            for each in sparse:
                samples = sum(filter(_is_usable, _values(counts[each])))
                found[each] = structs.replace(found[each], samples=int(samples))
        if killed := [each for each in tasks if kills[each]]:
            limits = self._at_the_end(self._about(killed).limits_of_the_killed())
            for each in killed:
                limit = max(filter(_is_usable, _values(limits[each])), default=0)
                found[each] = structs.replace(found[each], killed_at_mb=round(limit / MIB))
        return found

    def has_any_usage(self) -> bool:
        return bool(self._at_the_end(self._about(()).any_usage()))

    def _history(self, ranks: list[Series], cpu: list[Series], memory: list[Series]) -> History:
        parts = {"cpu": ranks and cpu, "memory": memory}
        if not (ranks or cpu or memory):
            return History()
        if missing := [name for name, series in parts.items() if not series]:
            return History(fault=f"Prometheus has only part of its usage, with no {missing[0]}")
        for name, series in (("cpu", ranks + cpu), ("memory", memory)):
            if (bad := next((x for x in _values(series) if not _is_usable(x)), None)) is not None:
                shown = "NaN" if math.isnan(bad) else f"{bad:g}"
                return History(fault=f"Prometheus gives {shown} for its {name}")
        cpu_curve = self._curve(cpu, 1)
        rss = max(_values([each for each in memory if CACHE_LABEL not in each.metric]), default=0)
        return History(
            cpu_curve,
            self._curve(memory, MIB),
            max(_values(ranks)),
            samples=len(cpu_curve.known),
            rss_peak_mb=rss / MIB if rss < max(_values(memory)) else None,
        )

    def _curve(self, series: list[Series], unit: int) -> Curve:
        values: list[float | None] = [None] * self._steps
        for each in series:
            for time_s, value in each.values:
                step = min(max(0, round((time_s - self._start_s) / self._step_s)), self._steps - 1)
                values[step] = max(value / unit, values[step] or 0)
        return Curve(tuple(values), self._step_s)

    def _about(self, tasks: Collection[Labels]) -> Queries:
        return Queries({each.job for each in tasks}, self._labels, self._steps * self._step_s)

    def _at_the_end(self, query: str) -> ByTask:
        return _by_task(self._client.at(query, self._end_s))

    def _by_step(self, query: str, every: int = 1) -> ByTask:
        start_s = self._start_s + (self._steps - 1) % every * self._step_s  # so that it ends now
        return _by_task(self._client.over(query, start_s, self._end_s, every * self._step_s))

    def _together(self, *requests: Callable[[], ByTask]) -> list[ByTask]:
        """Make the requests at the same time, and return their answers in order.

        The threads are daemons: an executor's would make Ctrl+C wait for a slow query.
        """
        arrivals: SimpleQueue[tuple[int, ByTask | Exception]] = SimpleQueue()

        def ask(position: int) -> None:
            try:
                arrivals.put((position, requests[position]()))
            except Exception as error:
                arrivals.put((position, error))

        for position in range(len(requests)):
            threading.Thread(target=ask, args=(position,), daemon=True).start()
        answers: dict[int, ByTask] = {}
        while len(answers) < len(requests):
            self._progress("asking Prometheus", len(answers), len(requests))
            position, answer = arrivals.get()
            if isinstance(answer, Exception):
                raise answer
            answers[position] = answer
        return [answers[position] for position in sorted(answers)]


def _by_task(series: list[Series]) -> ByTask:
    """A task has several series if its labels were renamed for some of the time."""
    found: ByTask = defaultdict(list)
    for each in series:
        found[Labels.of(each.metric)].append(each)
    return found


def _values(series: list[Series]) -> list[float]:
    return [value for each in series for _, value in each.values or [each.value]]


def _times(series: list[Series]) -> set[float]:
    return {time_s for each in series for time_s, _ in each.values}


def _is_usable(value: float) -> bool:
    return 0 <= value < _BEYOND_ANY_USE
