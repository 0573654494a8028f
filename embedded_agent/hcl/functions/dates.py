"""Functions of RFC 3339 timestamps."""

import re
from datetime import datetime, timedelta

from embedded_agent.hcl.durations import parse_duration
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.values import Value, to_string

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)", re.ASCII)
_TOKEN = re.compile(r"'(?>(?:[^']|'')*)'?|([A-Za-z])\1*")
# Not the calendar module's, which follow the locale.
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def _timestamp(value: Value) -> datetime:
    if not _TIMESTAMP.fullmatch(to_string(value)):
        raise ValueError('expected a timestamp such as "2024-05-01T12:00:00Z"')
    return datetime.fromisoformat(value)


@function("timeadd", _timestamp, lambda value: parse_duration(to_string(value)))
def _timeadd(moment: datetime, nanoseconds: int) -> str:
    later = moment + timedelta(microseconds=nanoseconds // 1000)
    return later.isoformat(timespec="seconds").replace("+00:00", "Z")


@function("formatdate", to_string, _timestamp, cost=10)
def _formatdate(layout: str, moment: datetime) -> str:
    month, day = _MONTHS.split()[moment.month - 1], _DAYS.split()[moment.weekday()]
    offset, noon = moment.isoformat()[-6:], "PM" if moment.hour >= 12 else "AM"
    at_utc, compact = offset == "+00:00", offset.replace(":", "")
    parts = {
        "YYYY": f"{moment.year:04}", "YY": f"{moment.year % 100:02}",
        "MMMM": month, "MMM": month[:3], "EEEE": day, "EEE": day[:3],
        "AA": noon, "aa": noon.lower(),
        "ZZZZZ": offset, "ZZZZ": compact,
        "ZZZ": "UTC" if at_utc else compact, "Z": "Z" if at_utc else offset,
    }  # fmt: skip
    numbers = moment.month, moment.day, moment.hour, moment.hour % 12 or 12
    for letter, number in zip("MDhHms", (*numbers, moment.minute, moment.second), strict=True):
        parts[letter], parts[letter * 2] = str(number), f"{number:02}"

    def fill(token: re.Match[str]) -> str:
        if token[0].startswith("'") and token[0].count("'") % 2 == 0:
            return token[0][1:-1].replace("''", "'") or "'"
        if token[0] not in parts:
            raise ValueError(f"{token[0][:20]} is no part of a date; plain text goes between two '")
        return parts[token[0]]

    return _TOKEN.sub(fill, layout)
