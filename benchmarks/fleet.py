"""The real servers that benchmarks run on."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.console import HUNDRED, compiled
from tests.support.lab import Lab, make_job, make_node, populate

NODES, ALLOCATIONS = 1_000, 10_000


@cache
def big_lab() -> Lab:
    """Started on first use. Whoever changes it puts it back as it was."""
    lab = Lab().__enter__()
    atexit.register(lab.__exit__)
    populate(lab, NODES, ALLOCATIONS)
    return lab


@contextmanager
def real_shaped_lab() -> Iterator[Lab]:
    """50 nodes, 1,000 services, and 1,000 running children of one parameterized job."""
    with Lab() as lab:
        for number in range(50):
            lab.add_node(make_node(f"node-{number:02}", cores=32, memory_mb=131072))
        for number in range(1000):
            lab.run(make_job(f"service-{number:04}", CPU=100, MemoryMB=128))
        template = {"Type": "batch", "ParameterizedJob": {}}
        lab.run(make_job("report", job=template, CPU=100, MemoryMB=128))
        for _ in range(1000):
            lab.api("POST", "/v1/job/report/dispatch", {})
        lab.settle()
        yield lab


def hundred_allocations() -> Path:
    """A job file, in the benchmarks' home."""
    path = Path(os.environ["NOMADTUI_HOME"], "bench.nomad.hcl")
    path.write_text(HUNDRED)
    return path


def environment(lab: Lab) -> dict[str, str]:
    """For a process that uses the lab, and runs from compiled bytecode as an installed one does."""
    return {"NOMAD_ADDR": lab.address, "NOMADTUI_CONTEXT": "", **compiled()}
