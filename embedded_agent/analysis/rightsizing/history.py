"""What a task has used, summed up over its allocations."""

import statistics
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

from msgspec import Struct, structs

from embedded_agent.analysis.rightsizing.rule import DAY
from embedded_agent.model.job import JobKey

LEAST_SAMPLES = 30
_LEAST_DAYS_OF_GROWTH = 4
_RISING_PAIRS = 0.85  # of days; a weekly cycle or a single jump has fewer


class TaskKey(NamedTuple):
    job: JobKey  # a child's is its parent's
    group: str
    task: str

    def __str__(self) -> str:
        job = self.job.id if self.job.namespace == "default" else "/".join(self.job)
        return f"{job}.{self.group}/{self.task}"


class Curve(Struct, frozen=True):
    """A value for each step, the oldest first and the last one now. A gap is None."""

    values: tuple[float | None, ...] = ()
    step_s: float = 0

    @property
    def known(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def peak(self) -> float | None:
        return max(self.known, default=None)

    @property
    def covered_s(self) -> float:
        return len(self.known) * self.step_s

    @property
    def span_s(self) -> float:
        """The time from the first value to the last, gaps included."""
        steps = self._known_steps()
        return (steps[-1] - steps[0] + 1) * self.step_s if steps else 0

    @property
    def silent_s(self) -> float:
        """The time since the last value."""
        return (len(self.values) - 1 - max(self._known_steps(), default=-1)) * self.step_s

    def growth_a_day(self) -> float:
        """As a share of the peak, if the daily peaks rise steadily, and otherwise 0.

        It is the median of the slopes between all pairs of days, which a spike does not move.
        """
        peaks: dict[float, float] = {}  # by days ago
        for steps_ago, value in enumerate(reversed(self.values)):
            if value:
                day = steps_ago * self.step_s // DAY
                peaks[day] = max(value, peaks.get(day, 0))
        if len(peaks) < _LEAST_DAYS_OF_GROWTH:
            return 0
        slopes = [(peaks[a] - peaks[b]) / (b - a) for a, b in combinations(peaks, 2)]
        if sum(slope > 0 for slope in slopes) < _RISING_PAIRS * len(slopes):
            return 0
        return statistics.median(slopes) / max(peaks.values())

    def _known_steps(self) -> list[int]:
        return [step for step, value in enumerate(self.values) if value is not None]


class History(Struct, frozen=True):
    cpu: Curve = Curve()  # MHz: the mean of one allocation
    memory: Curve = Curve()  # MiB: the peak of any allocation
    cpu_percentile_mhz: float | None = None  # the rule's, of the busiest allocation
    samples: int = 0  # at least so many
    rss_peak_mb: float | None = None  # set if the peak of `memory` is higher, with page cache
    killed_at_mb: int | None = None  # the highest limit that it was OOM-killed at; 0 if unknown
    fault: str = ""  # why the figures cannot be trusted

    @property
    def span_s(self) -> float:
        return max(self.cpu.span_s, self.memory.span_s)

    @property
    def includes_cache(self) -> bool:
        """Whether the peak of `memory` is only an upper bound."""
        return self.rss_peak_mb is not None


Histories = Mapping[TaskKey, History]


def with_kills(histories: Histories, limits_mb: Mapping[TaskKey, int]) -> Histories:
    found = dict(histories)
    for key, limit in limits_mb.items():
        history = found.get(key, History())
        found[key] = structs.replace(history, killed_at_mb=max(limit, history.killed_at_mb or 0))
    return found


def percentile(values: list[float], rank: float) -> float:
    """Between the two nearest values, as Prometheus has it."""
    ordered = sorted(values)
    below, share = divmod(rank / 100 * (len(ordered) - 1), 1)
    above = min(int(below) + 1, len(ordered) - 1)
    return ordered[int(below)] * (1 - share) + ordered[above] * share
