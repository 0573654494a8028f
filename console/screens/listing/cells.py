"""Columns and pieces of text that several views share."""

import re
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import TypeVar

from embedded_agent.model.job import JobKey
from themes.glyphs import UNICODE
from widgets.gauges import Meter
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

T = TypeVar("T")

_MARKS = {
    (UNICODE.on, "success"): "running ready eligible healthy alive enabled",
    (UNICODE.good, "success"): "successful success fits detached same",
    (UNICODE.busy, "warning"): "pending initializing stopping deploying draining restarting "
    "committing",
    (UNICODE.warning, "warning"): "blocked paused ineligible degraded awaiting stalled unknown "
    "disconnected may-not-fit awaiting-promotion restarted warning differs only at",
    (UNICODE.bad, "error"): "failed failure lost down unhealthy unplaced OOM-killed does-not-fit "
    "unreadable interrupted crash leaderless unschedulable unavailable",
}
_MARK_OF = {word: mark for mark, words in _MARKS.items() for word in words.split()}
_DIGITS = re.compile(r"[0-9]+")
NOTHING = Span("-", "faint")


def now() -> float:
    return time.time()


def status(words: str) -> Span:
    """With a glyph and a colour, by its first word."""
    glyph, role = _MARK_OF.get(words.partition(" ")[0], (UNICODE.off, "muted"))
    return Span(f"{glyph} {words}", role) if words else NOTHING


@lru_cache(256)
def severity(words: str) -> tuple[int, str]:
    """Sorts the worst first."""
    role = status(words).role
    return ("error", "warning", "success", "muted", "faint").index(role), words


@lru_cache(1 << 14)
def natural(text: str) -> str:
    """Sorts node-2 before node-10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), text.casefold())


def age(moment: float) -> str:
    """Never in seconds, so that a screen at rest has nothing to redraw."""
    seconds = now() - moment
    for unit, length, least in (("d", 86400, 2), ("h", 3600, 2), ("m", 60, 1)):
        if seconds >= least * length:
            return f"{int(seconds // length)}{unit}"
    return "<1m"


def clock(moment: float) -> str:
    """Local time, with the date unless it is today's."""
    then, today = datetime.fromtimestamp(moment), datetime.fromtimestamp(now()).date()
    return f"{then:%H:%M:%S}" if then.date() == today else f"{then:%Y-%m-%d %H:%M}"


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def memory(megabytes: float) -> str:
    for unit, scale in (("TiB", 1 << 20), ("GiB", 1 << 10)):
        if megabytes >= scale:
            return f"{round(megabytes / scale, 1):g} {unit}"
    return f"{megabytes:.0f} MiB"


def speed(mhz: float) -> str:
    return f"{round(mhz / 1000, 1):,.10g} GHz" if mhz >= 10_000 else f"{mhz:,.0f} MHz"


def booked(amount: float, capacity: float, of: str = "") -> Line:
    share = amount / capacity if capacity else 0
    return [Meter(share), f" {share:4.0%}", muted(f" of {of:<9}" if of else "")]


def out_of(count: int, wanted: int) -> Span:
    return Span(f"{count:,}/{wanted:,}", "warning" if count < wanted else "foreground")


def meta_lines(meta: Mapping[str, str]) -> list[Line]:
    return [[muted(f"{key} "), value] for key, value in sorted(meta.items())]


def name_column(title: str, name: Callable[[T], str]) -> Column[T]:
    return Column(
        title, name, lambda row: Span(name(row), bold=True), lambda row: natural(name(row))
    )


def text_column(title: str, text: Callable[[T], str], spare: int = 0) -> Column[T]:
    """One that matters less than its neighbours, and is often empty."""
    return Column(title, text, lambda row: muted(text(row)) if text(row) else NOTHING, spare=spare)


def count_column(title: str, count: Callable[[T], int], spare: int = 0) -> Column[T]:
    return Column(
        title, count, lambda row: f"{count(row):,}", right=True, searched=False, spare=spare
    )


def amount_column(
    title: str, amount: Callable[[T], int], show: Callable[[int], str], spare: int = 0
) -> Column[T]:
    return Column(
        title,
        amount,
        lambda row: show(amount(row)) if amount(row) else NOTHING,
        right=True,
        searched=False,
        spare=spare,
    )


def id_column(whole_id: Callable[[T], str], spare: int = 0) -> Column[T]:
    return Column("ID", whole_id, lambda row: muted(whole_id(row)[:8]), spare=spare)


def namespace_column(job: Callable[[T], JobKey], spare: int) -> Column[T]:
    return text_column("Namespace", lambda row: job(row).namespace, spare)


def status_column(words: Callable[[T], str], title: str = "Status", spare: int = 0) -> Column[T]:
    return Column(
        title, words, lambda row: status(words(row)), lambda row: severity(words(row)), spare=spare
    )


def time_column(
    title: str, moment: Callable[[T], float], show: Callable[[float], str] = clock, spare: int = 0
) -> Column[T]:
    """A moment of 0 is unknown, as is Go's zero time."""
    return Column(
        title,
        lambda row: timestamp(moment(row)) if moment(row) > 0 else "",
        lambda row: muted(show(moment(row))) if moment(row) > 0 else NOTHING,
        (lambda row: -moment(row)) if show is age else moment,
        right=show is age,
        searched=False,
        spare=spare,
    )
