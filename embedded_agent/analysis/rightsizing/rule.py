"""The rule that turns usage into requests, and its settings as people write them."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct, structs

from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import plural

MINUTE, HOUR, DAY = 60, 3600, 86_400
SHORTEST_WINDOW_S, LONGEST_WINDOW_S = 5 * MINUTE, 90 * DAY
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])"


class Rule(Struct, frozen=True):
    """The fields are named as the flags are. Periods are in seconds, and the rest in percent."""

    window: float = 14 * DAY
    cpu_percentile: float = 95
    memory_margin: float = 15  # above the peak
    oom_margin: float = 25  # above the limit at which a task was killed
    min_change: float = 10  # of the request: a smaller one is not worth a restart
    min_history: float | None = None
    look_ahead: float = 0  # steady growth is allowed for over this period

    @property
    def least_history_s(self) -> float:
        """Unless it is set, one daily cycle, or half of a window too short to hold two."""
        return min(DAY, self.window / 2) if self.min_history is None else self.min_history

    def with_settings(self, settings: Mapping[str, object]) -> "Rule":
        """The rule with these settings, each a number or text such as `14d`.

        Raises `BadSetting`.
        """
        values = {}
        for name, given in settings.items():
            if name not in _READERS:
                raise BadSetting(name, f"there is no such setting; there are {', '.join(_READERS)}")
            try:
                values[name] = _READERS[name](str(given).strip())
            except ValueError as error:
                raise BadSetting(name, str(error)) from None
        rule = structs.replace(self, **values)
        if rule.least_history_s > rule.window:
            name = "min_history" if "min_history" in settings else "window"
            history, window = period(rule.least_history_s), period(rule.window)
            raise BadSetting(name, f"a window of {window} cannot hold {history} of history")
        return rule

    def __str__(self) -> str:
        ahead = f", with {period(self.look_ahead)} of growth" if self.look_ahead else ""
        return (
            f"cpu is p{self.cpu_percentile:g} of the busiest allocation, and memory the peak plus "
            f"{self.memory_margin:g}%{ahead}. An OOM-killed task gets {self.oom_margin:g}% more "
            f"than it had. A change has to be of {self.min_change:g}%, or half that for more "
            f"memory, and to rest on {period(self.least_history_s)} of history."
        )


class BadSetting(NomadtuiError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")
        self.name, self.problem = name, problem


def period(seconds: float) -> str:
    """Rounded, such as `40 s`, `5 min`, `6 h` or `14 days`."""
    if seconds < 2 * MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 2 * HOUR:
        return f"{seconds / MINUTE:.0f} min"
    if seconds < 2 * DAY:
        return f"{seconds / HOUR:.0f} h"
    return plural(round(seconds / DAY), "day")


def _seconds(least: float, text: str) -> float:
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        raise ValueError('expected a period such as "14d", "36h" or "90m"')
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text))
    if not least <= seconds <= LONGEST_WINDOW_S:
        raise ValueError(f"must be from {period(least)} to {period(LONGEST_WINDOW_S)}")
    return float(seconds)


def _percent(least: float, most: float, text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise ValueError(f"expected a percentage from {least:g} to {most:g}")
    return number


_READERS: dict[str, Callable[[str], float]] = {
    "window": partial(_seconds, SHORTEST_WINDOW_S),
    "cpu_percentile": partial(_percent, 1, 100),  # so that 0.95 is not taken for 95
    "memory_margin": partial(_percent, 0, 1000),
    "oom_margin": partial(_percent, 1, 1000),
    "min_change": partial(_percent, 0, 100),
    "min_history": partial(_seconds, 0),
    "look_ahead": partial(_seconds, 0),
}
