"""The real server that benchmarks share."""

import atexit
import os
from functools import cache
from pathlib import Path

from benchmarks.console import HUNDRED
from tests.support.lab import Lab, populate

NODES, ALLOCATIONS = 1_000, 10_000


@cache
def big_lab() -> Lab:
    """Started on first use. Whoever changes it puts it back as it was."""
    lab = Lab().__enter__()
    atexit.register(lab.__exit__)
    populate(lab, NODES, ALLOCATIONS)
    return lab


def hundred_allocations() -> Path:
    """A job file, in the benchmarks' home."""
    path = Path(os.environ["NOMADTUI_HOME"], "bench.nomad.hcl")
    path.write_text(HUNDRED)
    return path


def environment(lab: Lab) -> dict[str, str]:
    """For a process that uses the lab, and runs from compiled bytecode as an installed one does."""
    compiled = {"PYTHONPYCACHEPREFIX": os.environ["NOMADTUI_HOME"], "PYTHONDONTWRITEBYTECODE": ""}
    return {"NOMAD_ADDR": lab.address, "NOMADTUI_CONTEXT": "", **compiled}
