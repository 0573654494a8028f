"""The console left open on a real cluster: idle, under a flood of changes, and for a long time.

It runs as a process of its own on a terminal. NOMADTUI_BENCH_MINUTES shortens the last part.
"""

import itertools
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from benchmarks.fleet import big_lab, environment, hundred_allocations
from benchmarks.harness import Row, percentile, timings
from tests.support.lab import Lab, make_job
from tests.support.terminal import Terminal

IDLE_S, KEYS, PROBES = 45, 80, 15
CHANGES_PER_S, BATCH = 200, 40
TOLERATED_GROWTH = 0.03  # the allocator's own wandering


def drain(terminal: Terminal, seconds: float) -> None:
    """A terminal that nobody reads would hold the program up."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        terminal.read(left)
    terminal.output = b""


@contextmanager
def repeating(step: Callable[[int], None], period_s: float) -> Iterator[list[float]]:
    """Gives the times at which steps were finished."""
    stop, finished, start = threading.Event(), [], time.monotonic()

    def repeat() -> None:
        for number in itertools.count():
            if stop.wait(max(0, start + number * period_s - time.monotonic())):
                return
            step(number)
            finished.append(time.monotonic())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield finished
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()


@contextmanager
def flood(lab: Lab) -> Iterator[list[float]]:
    """Running allocations are reported pending and then running again, a batch at a time."""
    listed = lab.api("GET", "/v1/allocations", task_states="false")
    running = [each for each in listed if each["ClientStatus"] == "running"]
    running.sort(key=lambda each: each["NodeID"])  # each node's report takes a connection

    def step(number: int) -> None:
        first = number // 2 * BATCH % (len(running) - BATCH)
        status = "running" if number % 2 else "pending"
        lab._report([(each, status) for each in running[first : first + BATCH]])

    try:
        with repeating(step, BATCH / CHANGES_PER_S) as finished:
            yield finished
    finally:
        lab.settle()


def come_and_go(lab: Lab, number: int) -> None:
    """A new job runs and is purged, and now and then the server collects what has ended."""
    lab.run(make_job(f"churn-{number}", 20, job={"Type": "batch"}))
    if number:
        lab.api("DELETE", f"/v1/job/churn-{number - 1}", purge=True)
    stopped = lab.api("GET", f"/v1/job/churn-{number - 2}/allocations", all=True)
    lab._report([(each, "complete") for each in stopped])
    if number % 15 == 14:
        lab.api("PUT", "/v1/system/gc")


def idle(terminal: Terminal) -> Row:
    process = psutil.Process(terminal.process.pid)
    process.cpu_percent()
    drain(terminal, IDLE_S)
    share = process.cpu_percent()
    return Row(
        "idle and connected", f"{share:.1f}% of a core", f"over {IDLE_S} s", "under 2%", share < 2
    )


def keys_in_a_flood(terminal: Terminal, lab: Lab) -> Row:
    def press(number: int) -> None:
        terminal.send("-" if number % 2 else "+")
        terminal.expect(f"{101 - number % 2} place")

    times = []
    with flood(lab) as finished:
        drain(terminal, 2)
        for number in range(KEYS):
            times += timings(lambda _, number=number: press(number), 1)
            drain(terminal, 0.17)
        rate = BATCH * (len(finished) - 1) / (finished[-1] - finished[0])
    slow = percentile(times, 0.95)
    return Row(
        f"key to repainted plan, with {rate:.0f} allocation changes a second",
        f"{slow:.0f} ms at the 95th percentile",
        f"its median, {statistics.median(times):.0f} ms",
        f"under 100 ms at {CHANGES_PER_S} a second",
        slow < 100 and rate >= 0.95 * CHANGES_PER_S,
    )


def change_on_screen(terminal: Terminal, lab: Lab) -> Row:
    def register(name: str) -> None:
        lab.run(make_job(name, 0))
        terminal.expect(name)

    terminal.send("3")
    terminal.expect("svc-0000")
    times = []
    for name in (f"svc-0001-{number:02}" for number in range(PROBES)):  # these sort into view
        times += timings(lambda _, name=name: register(name), 1)
        lab.api("DELETE", f"/v1/job/{name}", purge=True)
        drain(terminal, 0.5)
    terminal.send("1")
    return Row(
        "a job registered on the server, until it is on the screen",
        f"{max(times):.0f} ms at worst",
        f"its median, {statistics.median(times):.0f} ms",
        "within 1 s",
        max(times) < 1000,
    )


def growth(terminal: Terminal, lab: Lab, minutes: float) -> Row:
    """Memory in the last quarter of the time against the second: the first fills the caches."""
    process, samples = psutil.Process(terminal.process.pid), []
    with flood(lab), repeating(lambda number: come_and_go(lab, number), 2):
        for _ in range(100):
            drain(terminal, 60 * minutes / 100)
            samples.append(process.memory_info().rss / 2**20)
    for job in lab.api("GET", "/v1/jobs", prefix="churn-"):
        lab.api("DELETE", f"/v1/job/{job['ID']}", purge=True)
    lab.settle()
    lab.api("PUT", "/v1/system/gc")
    early, late = statistics.median(samples[25:50]), statistics.median(samples[75:])
    return Row(
        f"memory in the last quarter of {minutes:g} minutes of churn",
        f"{late:.0f} MiB, {late / early - 1:+.1%}",
        f"in the second quarter, {early:.0f} MiB",
        f"no growth (under {TOLERATED_GROWTH:.0%})",
        late < early * (1 + TOLERATED_GROWTH),
    )


def run() -> Iterator[Row]:
    lab = big_lab()
    with Terminal(hundred_allocations(), **environment(lab)) as terminal:
        terminal.expect("FITS")
        drain(terminal, 3)
        yield idle(terminal)
        yield change_on_screen(terminal, lab)
        yield keys_in_a_flood(terminal, lab)
        yield growth(terminal, lab, float(os.environ.get("NOMADTUI_BENCH_MINUTES", 10)))
