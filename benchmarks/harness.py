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


def _took_ms(work: Callable[[int], object], repeat: int, rest_s: float = 0) -> float:
    time.sleep(rest_s)
    start = time.perf_counter()
    _answer = work(repeat)  # held, so that freeing it is not timed
    return 1000 * (time.perf_counter() - start)


def timings(work: Callable[[int], object], repeats: int) -> list[float]:
    """Milliseconds for each repeat. `work` gets its number, so that it can vary its input."""
    return [_took_ms(work, repeat) for repeat in range(repeats)]


def median_ms(work: Callable[[int], object], repeats: int = 9) -> float:
    return statistics.median(timings(work, repeats))


def in_turns(*sides: Callable[[int], object], repeats: int, rest_s: float = 0) -> list[float]:
    """Each side's median. They take turns, so that a slow spell of the machine slows them all."""
    turns = [[_took_ms(side, repeat, rest_s) for side in sides] for repeat in range(repeats)]
    return [statistics.median(side) for side in zip(*turns, strict=True)]


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
