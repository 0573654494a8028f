"""A line of progress for as long as a cluster loads, or an answer is worked out."""

from collections.abc import Iterator
from contextlib import contextmanager

from console.cli import output
from console.clusters.protocol import Progress


@contextmanager
def working() -> Iterator[Progress]:
    try:
        yield output.progress
    finally:
        output.progress("", 0, 0)
