"""The real server that benchmarks share."""

import atexit
from functools import cache

from tests.support.lab import Lab, populate

NODES, ALLOCATIONS = 1_000, 10_000


@cache
def big_lab() -> Lab:
    """Started on first use. Whoever changes it puts it back as it was."""
    lab = Lab().__enter__()
    atexit.register(lab.__exit__)
    populate(lab, NODES, ALLOCATIONS)
    return lab
