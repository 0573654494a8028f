"""Puts what several logs held before they were followed in time order, as far as that is known."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import repeat
from typing import NamedTuple

from widgets.pager.scrollback import Entry

STAMP_WITHIN = 120  # characters from a line's start, as in JSON lines
# stdout and stderr reach their files by separate pipes, so times this close tell nothing.
TOGETHER_S = 0.2

# Such as 2026-01-31T09:30:00.123+01:00, 2026-01-31 09:30:00,123 or 2026/01/31 09:30:00.
_STAMP = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?", re.ASCII
)


class Log(NamedTuple):
    entries: Sequence[Entry]
    is_stderr: bool
    written_at: float | None  # when its file last changed, and so when its last line came


def time_in(line: str) -> float | None:
    """A time without a zone is taken for UTC, which is what most containers run in."""
    if stamp := _STAMP.search(line, 0, STAMP_WITHIN):
        with suppress(ValueError):
            moment = datetime.fromisoformat(stamp[0].replace("/", "-"))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def in_time_order(logs: Sequence[Log], last_lines: int) -> list[Entry]:
    """Each log keeps its own order. Where nothing tells, stderr comes after stdout.

    Of a log without times only the `last_lines` go at its end, or a long one would bury the others.
    """
    timed: list[tuple[float, Entry]] = []
    for log in sorted(logs, key=lambda log: log.is_stderr):
        timed += zip(_times(log, last_lines), log.entries, strict=True)
    return [entry for _, entry in sorted(timed, key=lambda pair: pair[0])]


def _times(log: Log, last_lines: int) -> list[float]:
    """One for each line, never falling. A line without a time goes with the line before it."""
    stamps = [time_in(entry.plain) for entry in log.entries]
    end = math.inf if log.written_at is None else log.written_at
    times, latest, unstamped = [], -math.inf, 0
    for stamp in stamps:
        unstamped += 1
        if stamp is not None:
            latest, unstamped = max(latest, min(stamp, end)), 0
        times.append(latest)
    # What follows the last time, such as a stack trace, was written when the file last changed.
    has_times = unstamped < len(stamps)
    if not has_times:
        unstamped = min(unstamped, last_lines)
    elif log.written_at is None and not log.is_stderr:
        unstamped = 0
    if unstamped:
        last = end + TOGETHER_S if log.is_stderr else end
        times[-unstamped:] = repeat(last, unstamped)
    return times
