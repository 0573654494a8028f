"""Benchmarks report ratios within one run, since times differ between machines."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    measure: str
    result: str  # ours, and the ratio to `against` where there is one
    against: str  # what it was compared with in the same run
    target: str
    met: bool


def timings(work: Callable[[int], object], repeats: int) -> list[float]:
    """Milliseconds for each repeat. `work` gets its number, so that it can vary its input."""
    found = []
    for repeat in range(repeats):
        start = time.perf_counter()
        work(repeat)
        found.append(1000 * (time.perf_counter() - start))
    return found


def median_ms(work: Callable[[int], object], repeats: int = 9) -> float:
    return statistics.median(timings(work, repeats))


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
