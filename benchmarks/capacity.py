"""`capacity` as a whole command, on 1,000 demo nodes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.console import compiled
from benchmarks.harness import Row
from tests.support.terminal import NOMADTUI

LIMIT_S = 30
PRICED = (
    *("--shape", "big:cores=64,memory=256GiB,price=6"),
    *("--shape", "small:cores=16,memory=64GiB,price=1.6"),
)
QUESTIONS = {
    "as the cluster is": ("--scale", "*=1x"),
    "the databases tripled": ("--scale", "db*=3x"),
    "the same, with two priced shapes": ("--scale", "db*=3x", *PRICED),
    "every job doubled": ("--scale", "*=2x"),
}


def run() -> Iterator[Row]:
    _timed("status")  # so that all are timed from compiled bytecode
    status_s, _ = _timed("status")
    for name, flags in QUESTIONS.items():
        seconds, found = _timed("capacity", *flags)
        nodes = sum(each["count"] for each in found["add"])
        more = sum(each["to"] - each["from"] for each in found["scaled"])
        yield Row(
            f"`capacity` on 1,000 demo nodes: {name}",
            f"{seconds:.0f} s, {seconds / status_s:.0f}×; {nodes:,} nodes for {more:,} allocations",
            f"`status`, {1000 * status_s:,.0f} ms",
            f"under {LIMIT_S} s",
            seconds < LIMIT_S,
        )


def _timed(*arguments: str) -> tuple[float, dict]:
    command = [sys.executable, "-c", NOMADTUI, *arguments, "--demo-nodes=1000", "--format=json"]
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | compiled(), capture_output=True)
    seconds = time.perf_counter() - began
    assert done.returncode in (0, 1, 2), done.stderr
    return seconds, json.loads(done.stdout)
