"""Starting on a real cluster: the console, and `plan` as a whole process."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import httpx

from benchmarks.fleet import big_lab, environment, hundred_allocations
from benchmarks.harness import Row, timings
from console.paths import cache_dir
from tests.support.lab import Lab
from tests.support.terminal import NOMADTUI, Terminal

ROUNDS = 7


def fetch_in_turn(lab: Lab) -> None:
    """The same data over one connection, uncompressed, decoding only the lists of IDs."""
    plain = {"Accept-Encoding": "identity"}
    with httpx.Client(base_url=lab.address, headers=plain, trust_env=False, timeout=60) as http:
        for node in http.get("/v1/nodes").json():
            http.get(f"/v1/node/{node['ID']}")
        for job in http.get("/v1/jobs?namespace=*").json():
            http.get(f"/v1/job/{job['ID']}")
        http.get("/v1/allocations?namespace=*&resources=true&task_states=false")
        for path in ("deployments?namespace=*", "node/pools", "operator/scheduler/configuration"):
            http.get(f"/v1/{path}")


def open_console(lab: Lab) -> None:
    with Terminal(hundred_allocations(), **environment(lab)) as terminal:
        terminal.expect("FITS")


def run_plan(lab: Lab, *command: str) -> None:
    env = os.environ | environment(lab)
    result = subprocess.run([*command, hundred_allocations()], env=env, capture_output=True)
    assert result.returncode == 1, result.stderr


def without_cache(work: Callable[[], None]) -> None:
    shutil.rmtree(cache_dir(), ignore_errors=True)
    work()


def medians_ms(*rivals: Callable[[], None]) -> list[float]:
    """They take turns, so that a busy moment costs all alike. The first round only warms up."""
    rounds = [timings(lambda turn: rivals[turn](), len(rivals)) for _ in range(1 + ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def compared(measure: str, ours: float, against: str, theirs: float, limit: int) -> Row:
    result = f"{ours:.0f} ms, {ours / theirs:.1f}×"
    met = ours <= limit * theirs
    return Row(measure, result, f"{against}, {theirs:.0f} ms", f"at most {limit}×", met)


def run() -> Iterator[Row]:
    lab = big_lab()
    console = partial(open_console, lab)
    plain, cold, warm = medians_ms(
        partial(fetch_in_turn, lab), partial(without_cache, console), console
    )
    for cache, ours in (("empty", cold), ("warm", warm)):
        measure = f"console started, loaded and showing a plan, cache {cache}"
        yield compared(measure, ours, "the same data by plain sequential requests", plain, 2)

    plan = partial(run_plan, lab, sys.executable, "-c", NOMADTUI, "plan")
    nomad = partial(run_plan, lab, lab.nomad, "job", "plan")
    theirs, cold, warm = medians_ms(nomad, partial(without_cache, plan), plan)
    for cache, ours, limit in (("warm", warm, 4), ("empty", cold, 10)):
        measure = f"`nomadtui plan` as a whole process, cache {cache}"
        yield compared(measure, ours, "`nomad job plan`", theirs, limit)
