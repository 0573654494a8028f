"""The console: its first frame on a real terminal, and from a key to the repainted plan."""

import asyncio
import gc
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from textual import events

from benchmarks.harness import Row, percentile
from console.app.console_app import ConsoleApp
from console.app.launch import SWITCH_INTERVAL_S
from console.app.options import Launch
from console.cli.main import GC_THRESHOLD
from console.clusters.choice import ClusterChoice
from console.clusters.demo import DemoCluster
from embedded_agent.jobspec.sources import load_source
from tests.support.terminal import NOMADTUI, Terminal

EXAMPLES = Path(__file__).parent.parent / "examples"
STARTS, KEYS = 9, 60
FINGER_S = 0.15  # between two keys
END_OF_BURST_S = 0.06  # shorter than the pause before a plan's check, which repaints on its own
DOWN = "\x1b[B"

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("ready")
Empty().run()
"""
HUNDRED = """
job "bench" {
  group "app" {
    count = 100
    task "app" {
      driver = "docker"
      config { image = "app" }
      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
"""


def compiled() -> dict[str, str]:
    """For a process that runs from compiled bytecode, as an installed program does."""
    return {"PYTHONPYCACHEPREFIX": os.environ["NOMADTUI_HOME"], "PYTHONDONTWRITEBYTECODE": ""}


def first_frame_ms(program: str, arguments: list[str], *awaited: str) -> float:
    """From starting the process until all of `awaited` has reached its terminal."""
    start = time.perf_counter()
    with Terminal(*arguments, program=program, **compiled()) as terminal:
        terminal.expect(*awaited)
        return 1000 * (time.perf_counter() - start)


class TimedApp(ConsoleApp):
    """Notes the frame that completes the first plan of the current draft."""

    earlier_plan: object = None
    first_plan: object = None
    painted_at, complete = 0.0, False

    def post_display_hook(self) -> None:
        super().post_display_hook()
        screen = self.screen_stack[0]
        shown = screen.query_one("PlanPane").shown  # type: ignore[attr-defined]
        if self.complete or shown is None or shown is self.earlier_plan:
            return
        self.first_plan = self.first_plan or shown
        if shown is self.first_plan:  # the next brings the final verdict, after a pause
            self.painted_at, widgets = time.perf_counter(), screen._compositor.visible_widgets
            self.complete = not any(each._repaint_regions for each in widgets)

    async def timed_press(self, key: events.Key) -> float:
        """A resized widget still looks unpainted, so a frame with no sequel also ends it."""
        self.earlier_plan, self.first_plan, self.complete = self.workspace.plan, None, False
        start = time.perf_counter()
        self.post_message(key)
        while self.painted_at < start or not (
            self.complete or time.perf_counter() > self.painted_at + FINGER_S
        ):
            await asyncio.sleep(FINGER_S / 2)
        return 1000 * (self.painted_at - start)


def key_timings(nodes: int, job: Path, downs: int) -> list[float]:
    """Milliseconds for each press of + or -, on the field that many rows below the count."""
    gc.set_threshold(GC_THRESHOLD)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    return asyncio.run(_press_keys(nodes, job, downs))


async def _press_keys(nodes: int, job: Path, downs: int) -> list[float]:
    app = TimedApp(DemoCluster(nodes), Launch(ClusterChoice(), (load_source(str(job)),)))
    workspace, found = app.workspace, []
    async with app.run_test(size=(160, 48)) as pilot:
        for press in range(KEYS):
            while not workspace.plan or workspace.planning:
                await asyncio.sleep(0.01)
            if press == 0:
                await pilot.press(*["down"] * downs)
            await asyncio.sleep(FINGER_S / 2)  # checks of the last plan may still be running
            key = ("plus", "+") if press % 6 < 3 else ("minus", "-")
            found.append(await app.timed_press(events.Key(*key)))
        app.recovery.discard()
    return found


def outside_key_timings(job: Path) -> list[float]:
    """Milliseconds from writing + or - to a terminal until the new plan has been read from it.

    The burst of output that follows the key is timed to its last byte.
    """
    found = []
    with Terminal("--demo", job, size=(160, 48), **compiled()) as terminal:
        terminal.expect("FIT")
        terminal.send(DOWN * 2)
        for press in range(KEYS):
            while terminal.read(FINGER_S):
                pass
            start = time.perf_counter()
            terminal.send("+" if press % 6 < 3 else "-")
            assert terminal.read(5), "the key drew nothing"
            drawn_at = time.perf_counter()
            while terminal.read(END_OF_BURST_S):
                drawn_at = time.perf_counter()
            found.append(1000 * (drawn_at - start))
    return found


def key_row(measure: str, times: list[float], limit: int) -> Row:
    slow = percentile(times, 0.95)
    result, median = f"{slow:.0f} ms at the 95th percentile", statistics.median(times)
    return Row(measure, result, f"its median, {median:.0f} ms", f"under {limit} ms", slow < limit)


def run() -> Iterator[Row]:
    web = ["--embedded", str(EXAMPLES / "web.nomad.hcl")]
    pairs = [
        (first_frame_ms(EMPTY_APP, [], "ready"), first_frame_ms(NOMADTUI, web, "count", "mem "))
        for _ in range(1 + STARTS)
    ][1:]
    empty, ours = (statistics.median(side) for side in zip(*pairs, strict=True))
    yield Row(
        "first frame with the editor and core map",
        f"{ours:.0f} ms, {ours / empty:.2f}×",
        f"an empty Textual app, {empty:.0f} ms",
        "at most 2×",
        ours <= 2 * empty,
    )
    with tempfile.TemporaryDirectory() as folder:
        hundred = Path(folder, "bench.nomad.hcl")
        hundred.write_text(HUNDRED)
        for name, nodes, job, downs, limit in (
            ("the demo, cores", 12, EXAMPLES / "db.nomad.hcl", 2, 50),
            ("100 allocations, 1,000 nodes", 1000, hundred, 1, 50),
            ("100 allocations, 10,000 nodes", 10_000, hundred, 1, 100),
        ):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                times = process.submit(key_timings, nodes, job, downs).result()
            yield key_row(f"key to repainted plan at 160×48: {name}", times, limit)
    times = outside_key_timings(EXAMPLES / "db.nomad.hcl")
    yield key_row("the same on the demo, from outside through a pseudo-terminal", times, 50)
