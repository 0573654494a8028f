"""The queries. Each gives one series for each task, however many allocations it has had."""

import json
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job

CPU = "nomad_client_allocs_cpu_total_ticks"  # a gauge in MHz, for all its name: never rate() it
RSS = "nomad_client_allocs_memory_rss"
USAGE = "nomad_client_allocs_memory_usage"  # with page cache
RESERVED = "nomad_client_allocs_memory_allocated"
LIMIT = "nomad_client_allocs_memory_max_allocated"
KILLS = "nomad_client_allocs_oom_killed"  # a counter that first appears at 1

MOST_NAMED = 100  # jobs in a selector; for more, it is quicker to ask about all
CACHE_LABEL = "nomadtui_cache"
_NAME_LABEL = "nomadtui_job"
_TASK_LABELS = ("namespace", "exported_namespace", "task_group", "task")
# A child's name is its ID, which starts with its parent's ID.
_CHILD = r"/(?:periodic-[0-9]+|dispatch-.+)"
_CHILDREN = "/periodic-0"


class Labels(NamedTuple):
    """How a task is known in Prometheus."""

    namespace: str
    job: str  # its name, or for children what `name_of` gives for their parent
    group: str
    task: str

    @classmethod
    def of(cls, metric: Mapping[str, str]) -> "Labels":
        """Prometheus renames a label of Nomad's where the target has one like it."""
        namespace = metric.get("exported_namespace") or metric.get("namespace") or "default"
        job, group, task = (metric.get(each, "") for each in (_NAME_LABEL, "task_group", "task"))
        return cls(namespace, job, group, task)


def name_of(job: Job) -> str:
    """The job's name in the metrics. A periodic or parameterized job's children share one."""
    return job.id + _CHILDREN if job.is_template else str(job.stored.get("Name") or job.id)


def _quoted(text: str) -> str:
    """A string of PromQL's has the escapes of JSON, but for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)


def _pattern(name: str) -> str:
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name.removesuffix(_CHILDREN))
    return literal + _CHILD if name.endswith(_CHILDREN) else literal


class Queries:
    def __init__(self, names: Collection[str], labels: Mapping[str, str], window_s: int) -> None:
        """About the jobs with these names, or all if there are none, in series with `labels`."""
        for label in labels:
            if not re.fullmatch("[a-zA-Z_][a-zA-Z0-9_]*", label):
                raise NomadtuiError(f'"{label}" cannot be the name of a label in Prometheus')
        own = [f"{label}={_quoted(value)}" for label, value in labels.items()]
        self._window_s = window_s
        self._selectors = [own]
        if 0 < len(names) <= MOST_NAMED:
            pattern = _quoted("|".join(map(_pattern, sorted(names))))
            self._selectors = [
                [*own, f"exported_job=~{pattern}"],
                [*own, 'exported_job=""', f"job=~{pattern}"],
            ]

    def cpu_percentile(self, rank: float) -> str:
        each = self._over_time("quantile", CPU, self._window_s, f"{rank / 100:.6f}, ")
        return _by_task("max", each)

    def cpu_curve(self, step_s: int) -> str:
        """A mean, so that a NaN in any sample shows. It would drag a percentile down unseen."""
        return _by_task("avg", self._over_time("avg", CPU, step_s))

    def rss_curve(self, step_s: int) -> str:
        return _by_task("max", f"{self._over_time('max', RSS, step_s)} != 0")

    def lacking_rss(self) -> str:
        """The tasks that have an allocation with `usage` and no rss. It reads few samples."""
        rss, usage = (f"({' or '.join(self._series(each))})" for each in (RSS, USAGE))
        return _by_task("max", f"{usage} != 0 unless {rss} != 0")

    def memory_curve(self, step_s: int) -> str:
        """An allocation's `usage` stands in wherever its rss is missing or 0."""
        rss, usage = (self._over_time("max", each, step_s) for each in (RSS, USAGE))
        marked = f'label_replace({usage} != 0, "{CACHE_LABEL}", "yes", "", "")'
        return _by_task("max", f"{rss} != 0 or ignoring ({CACHE_LABEL}) {marked}", CACHE_LABEL)

    def samples(self) -> str:
        return _by_task("sum", self._over_time("count", CPU, self._window_s))

    def kills(self) -> str:
        return _by_task("max", self._killed())

    def limits_of_the_killed(self) -> str:
        limit, reserved = (
            self._over_time("max", each, self._window_s) for each in (LIMIT, RESERVED)
        )
        return _by_task("max", f"({limit} or {reserved}) and on (alloc_id, task) {self._killed()}")

    def any_usage(self) -> str:
        return f"count({self._over_time('count', CPU, self._window_s)})"

    def _killed(self) -> str:
        return f"{self._over_time('max', KILLS, self._window_s)} > 0"

    def _over_time(self, function: str, metric: str, range_s: int, first: str = "") -> str:
        calls = (
            f"{function}_over_time({first}{each}[{range_s}s])" for each in self._series(metric)
        )
        return f"({' or '.join(calls)})"

    def _series(self, metric: str) -> list[str]:
        return [f"{metric}{{{','.join(matchers)}}}" for matchers in self._selectors]


def _by_task(aggregate: str, series: str, *kept: str) -> str:
    """A query that aggregates over each job's allocations, then over each parent's children."""
    labels = ",".join((*_TASK_LABELS, *kept))
    query = f"{aggregate} by ({labels},job,exported_job) ({series})"
    for source, pattern, name in (
        ("job", "(?s)(.+)", "$1"),
        ("exported_job", "(?s)(.+)", "$1"),
        (_NAME_LABEL, f"(?s)(.+?){_CHILD}", "${1}" + _CHILDREN),
    ):
        query = f'label_replace({query}, "{_NAME_LABEL}", "{name}", "{source}", "{pattern}")'
    return f"{aggregate} by ({labels},{_NAME_LABEL}) ({query})"
