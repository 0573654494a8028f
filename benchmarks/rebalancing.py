"""`rebalance` as a process, on the shared server's fleet: its time, and its peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.fleet import ALLOCATIONS, NODES, big_lab, environment
from benchmarks.harness import Row
from tests.support.terminal import NOMADTUI

MOST_S, MOST_MB = 30, 600
_RSS_IN_A_MB = 1 << 20 if sys.platform == "darwin" else 1 << 10


def run() -> Iterator[Row]:
    variables = os.environ | environment(big_lab())
    _command(variables, "status")  # so that all are timed from compiled bytecode
    status_s, _, _ = _command(variables, "status")
    for goal in ("even", "pack"):
        seconds, megabytes, report = _command(variables, "rebalance", "--goal", goal, "--steer")
        found = f"{len(report['moves']):,} moves, {len(report['emptied']):,} nodes emptied"
        yield Row(
            f"`rebalance --goal {goal}`, {NODES:,} nodes and {ALLOCATIONS:,} allocations",
            f"{seconds:.1f} s, {seconds / status_s:.1f}×, {megabytes:,.0f} MB; {found}",
            f"`status`, {status_s:.1f} s",
            f"under {MOST_S} s and {MOST_MB} MB",
            seconds < MOST_S and megabytes < MOST_MB,
        )


def _command(variables: dict[str, str], *arguments: str) -> tuple[float, float, dict]:
    """Its seconds, its peak resident megabytes, and its report."""
    command = [sys.executable, "-c", NOMADTUI, *arguments, "--format", "json"]
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        with subprocess.Popen(command, env=variables, stdout=output) as process:
            _, _, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        return seconds, usage.ru_maxrss / _RSS_IN_A_MB, json.load(output)
