"""Whole processes: `--help`, and a plan on a snapshot of 1,000 and of 10,000 generated nodes."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Row

NOMADTUI = str(Path(sys.executable).with_name("nomadtui"))
JOB = str(Path(__file__).parents[1] / "examples" / "shop.nomad.hcl")


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def _cost(command: Sequence[str]) -> Cost:
    # A child's peak memory starts at its parent's, so a small process does the measuring.
    script = (
        "import resource, subprocess, sys, time\n"
        "start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)\n"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, peak = subprocess.check_output([sys.executable, "-c", script, *command]).split()
    return Cost(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def _medians(commands: Sequence[Sequence[str]], repeats: int) -> list[Cost]:
    """In turns, so that a busy moment falls on all alike."""
    rounds = [[_cost(command) for command in commands] for _ in range(repeats)]
    return [
        Cost(*map(statistics.median, zip(*costs, strict=True)))
        for costs in zip(*rounds, strict=True)
    ]


def run() -> Iterator[Row]:
    ours, bare = _medians([[NOMADTUI, "--help"], [sys.executable, "-c", "import click"]], 15)
    ratio = ours.seconds / bare.seconds
    yield Row(
        "`nomadtui --help`",
        f"{1000 * ours.seconds:.0f} ms, {ratio:.1f}×",
        f'`python -c "import click"`, {1000 * bare.seconds:.0f} ms',
        "under 3×",
        ratio < 3,
    )
    with tempfile.TemporaryDirectory() as folder:
        plans = []
        for nodes in ("1000", "10000"):
            path = f"{folder}/{nodes}.snap"
            _cost([NOMADTUI, "snapshot", path, "--demo-nodes", nodes])
            hundred = JOB, "--var", "replicas=99", "--allow-changes"
            plans.append([NOMADTUI, "plan", "--snapshot", path, *hundred])
        small, large = _medians(plans, 5)
    yield Row(
        "open a snapshot of 10,000 nodes and 100,000 allocations, and plan 100 more",
        str(large),
        "",
        "under 3 s and 600 MB",
        large.seconds < 3 and large.megabytes < 600,
    )
    slower, larger = large.seconds / small.seconds, large.megabytes / small.megabytes
    yield Row(
        "the same, for ten times the nodes and allocations",
        f"{slower:.1f}× the time, {larger:.1f}× the memory",
        f"1,000 nodes, {small}",
        "at most 12×",
        max(slower, larger) <= 12,
    )
