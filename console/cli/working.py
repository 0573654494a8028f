"""A line of progress for as long as an answer is being worked out."""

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
