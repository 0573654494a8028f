"""The table: from a key to its frame, in the real list of allocations. And logs under a flood."""

import asyncio
import gc
import sys
import time
import tracemalloc
from collections.abc import Iterator

from textual import events
from textual.keys import _character_to_key

from benchmarks.harness import Row, percentile
from console.app.console_app import ConsoleApp
from console.app.launch import SWITCH_INTERVAL_S
from console.app.options import Launch
from console.cli.main import GC_THRESHOLD
from console.clusters.choice import ClusterChoice
from console.clusters.demo import DemoCluster
from widgets.pager.scrollback import Scrollback, Splitter

LIMIT_MS = 50
FINGER_S = 0.1
# Keys that are not timed, then those that are.
GESTURES = {
    "scroll": ([], ["j", "pagedown", "pagedown", "G", "pageup", "k", "g", "pagedown"] * 5),
    "sort": (["pagedown"], [">", "O"] * 22),
    "filter": (["/"], [*"api !node-1", *["backspace"] * 11] * 2),
}


class TimedApp(ConsoleApp):
    last_frame = 0.0

    def post_display_hook(self) -> None:
        super().post_display_hook()
        self.last_frame = time.perf_counter()

    async def timed_press(self, key: str) -> float:
        """Until the last frame that the key causes, which is not always its first."""
        start = time.perf_counter()
        self.post_message(
            events.Key(*((_character_to_key(key), key) if not key[1:] else (key, None)))
        )
        while self.last_frame < start or time.perf_counter() < self.last_frame + FINGER_S:
            await asyncio.sleep(FINGER_S / 4)
        return 1000 * (self.last_frame - start)


async def key_timings(rows: int) -> dict[str, list[float]]:
    app = TimedApp(DemoCluster(rows // 10), Launch(ClusterChoice()))
    async with app.run_test(size=(160, 48)):
        while not app.workspace.loaded:
            await asyncio.sleep(0.05)
        app.go("allocs")
        while len(app.screen.table.order) < rows or not app.screen.table.sheet.is_warm:
            await asyncio.sleep(0.05)
        found = {}
        for gesture, (lead, keys) in GESTURES.items():
            found[gesture] = [await app.timed_press(key) for key in (*lead, *keys)][len(lead) :]
        return found


def kept_megabytes(flood_mb: int) -> float:
    line = b"\x1b[32mINFO\x1b[0m " + b"a request was served " * 8 + b"\n"
    chunk, kept, source = line * ((1 << 16) // len(line)), Scrollback(), Splitter()
    tracemalloc.start()
    for _ in range((flood_mb << 20) // len(chunk)):
        kept.feed(source, chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (1 << 20)


def run() -> Iterator[Row]:
    gc.set_threshold(GC_THRESHOLD)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    few, many = (asyncio.run(key_timings(rows)) for rows in (1000, 100_000))
    for gesture in GESTURES:
        small, large = (percentile(each[gesture], 0.95) for each in (few, many))
        yield Row(
            f"{gesture} 100,000 rows at 160×48, key to frame",
            f"{large:.0f} ms at the 95th percentile, {large / small:.1f}×",
            f"1,000 rows, {small:.0f} ms",
            f"under {LIMIT_MS} ms",
            large < LIMIT_MS,
        )
    trickle, flood = kept_megabytes(5), kept_megabytes(50)
    yield Row(
        "memory of a log after 50 MiB of output",
        f"{flood:.1f} MiB, {flood / trickle:.2f}×",
        f"after 5 MiB, {trickle:.1f} MiB",
        "at most 1.1×",
        flood <= 1.1 * trickle,
    )
