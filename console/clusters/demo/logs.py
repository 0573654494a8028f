"""What the demo's tasks write."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime

from console.clusters.demo import faults
from console.clusters.operations import LogKind
from embedded_agent.model.allocation import Allocation

LINE_EVERY_S = 2

_INFO, _WARN, _FATAL = "\x1b[32mINFO \x1b[0m", "\x1b[33mWARN \x1b[0m", "\x1b[31mFATAL\x1b[0m"
_PATHS = ("/", "/cart", "/cart/items", "/login", "/search?q=boots", "/healthz", "/orders/1842")
_OUT_OF_MEMORY = ((-0.2, f"{_WARN} heap is at 96% of the limit"), (0, f"{_FATAL} out of memory"))
_NO_BROKER = ((0, f"{_FATAL} lost the connection to kafka: connection reset by peer"),)


def written(
    allocation: Allocation, kind: LogKind, began: float, since: float, until: float
) -> bytes:
    """The lines of one log that were written after `since`, and up to `until`."""
    crashes = faults.crash_times(allocation, began, until)
    if kind == "stderr":
        last_words = _OUT_OF_MEMORY if allocation.name == faults.LOOPING else _NO_BROKER
        new = (crash for crash in crashes if crash > since)
        lines = [(crash + offset, words) for crash in new for offset, words in last_words]
    else:
        lines = list(_requests(allocation, crashes, since, until))
    return "".join(f"{_stamp(at)} {words}\n" for at, words in lines).encode()


def _requests(
    allocation: Allocation, crashes: list[float], since: float, until: float
) -> Iterator[tuple[float, str]]:
    for turn in range(int(since // LINE_EVERY_S), int(until // LINE_EVERY_S) + 1):
        chance = random.Random(f"{allocation.id} {turn}")
        at = (turn + chance.random()) * LINE_EVERY_S
        is_down = any(0 <= at - crash < faults.RESTART_DELAY_S for crash in crashes[-8:])
        if since < at <= until and not is_down:
            took_ms = int(chance.lognormvariate(2.6, 0.9))
            level = _WARN if took_ms > 80 else _INFO
            yield at, f"{level} GET {chance.choice(_PATHS)} 200 in {took_ms} ms"


def _stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
