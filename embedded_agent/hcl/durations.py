"""Go's notation for durations, such as `1h30m` and `250ms`, and nanoseconds."""

import re
from decimal import Decimal

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
_UNITS = {
    "ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": SECOND, "m": MINUTE, "h": HOUR
}  # fmt: skip
_PART = re.compile(rf"([0-9]{{1,30}}(?:\.[0-9]{{0,30}})?|\.[0-9]{{1,30}})({'|'.join(_UNITS)})")
_WHOLE = re.compile(rf"[-+]?(?:0|(?>(?:{_PART.pattern})+))")


def parse_duration(text: str) -> int:
    """The duration in nanoseconds. Raises ValueError."""
    if not _WHOLE.fullmatch(text):
        raise ValueError('expected a duration such as "30s" or "1h30m"; the largest unit is h')
    total = sum(int(Decimal(amount) * _UNITS[unit]) for amount, unit in _PART.findall(text))
    if total >= 2**63:
        raise ValueError("a duration cannot be longer than 292 years")
    return -total if text.startswith("-") else total


def show_duration(nanoseconds: int) -> str:
    """The duration exactly as Go prints it."""

    def amount(count: int, unit: str) -> str:
        return f"{Decimal(count) / _UNITS[unit]:f}{unit}"

    if nanoseconds < 0:
        return "-" + show_duration(-nanoseconds)
    if 0 < nanoseconds < SECOND:
        return amount(nanoseconds, next(u for u in ("ms", "µs", "ns") if nanoseconds >= _UNITS[u]))
    hours, minutes = divmod(nanoseconds // MINUTE, 60)
    seconds = amount(nanoseconds % MINUTE, "s")
    if hours:
        return f"{hours}h{minutes}m{seconds}"
    return f"{minutes}m{seconds}" if minutes else seconds
