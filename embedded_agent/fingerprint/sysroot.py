"""Reading the kernel's files. A missing file is normal; a bad one costs one fact, and is noted."""

import os
import re
from collections.abc import Callable
from typing import TypeVar

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet

T = TypeVar("T")

LARGEST_FILE = 1 << 20
LARGEST_TABLE = 32 << 20  # cpuinfo and mounts; the first is 4 KB a CPU
# Opening a named pipe would otherwise wait for a writer.
_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)
_INTEGER = re.compile("-?[0-9]{1,15}")
_MASK = re.compile("[0-9a-fA-F]{1,8}(?:,[0-9a-fA-F]{8}){0,2047}")  # up to the highest core ID


class Sysroot:
    """A tree that stands for `/`. Paths are relative to it."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = os.path.realpath(folder or "/")
        self.live = self.folder == os.path.realpath("/")  # so psutil describes the same machine
        self._prefix = os.path.join(self.folder, "")
        self._problems: dict[str, None] = {}

    @property
    def problems(self) -> list[str]:
        return list(self._problems)

    def complain(self, path: str, what: str) -> None:
        self._problems[f"/{path}: {what}"] = None

    def has(self, path: str) -> bool:
        return os.access(self._prefix + path, os.F_OK)

    def text(self, path: str, limit: int = LARGEST_FILE) -> str | None:
        try:
            handle = os.open(self._prefix + path, _FLAGS)
            try:
                data = bytearray()
                while len(data) <= limit and (chunk := os.read(handle, 1 << 16)):
                    data += chunk
            finally:
                os.close(handle)
        except (FileNotFoundError, NotADirectoryError, ValueError):  # the last: a NUL in the path
            return None
        except OSError as error:
            self.complain(path, f"cannot be read ({error.strerror})")
            return None
        if len(data) > limit:
            self.complain(path, f"is over {limit >> 20} MiB")
            return None
        return data.decode("utf-8-sig", "replace").strip("\0 \t\r\n")

    def value(self, path: str, parse: Callable[[str], T]) -> T | None:
        """`parse` raises ValueError, saying what is wrong."""
        text = self.text(path)
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            self.complain(path, str(error))
            return None

    def number(self, path: str) -> int | None:
        return self.value(path, integer)

    def cores(self, *paths: str) -> CoreSet | None:
        """The first of these lists, such as `0-3,8`, that can be read."""
        found = (self.value(path, cpuset.parse) for path in paths)
        return next((cores for cores in found if cores is not None), None)

    def cores_or_mask(self, list_path: str, mask_path: str) -> CoreSet | None:
        """Reads a list of cores, or its mask, which is all that old kernels have."""
        cores = self.cores(list_path)
        return self.value(mask_path, mask) if cores is None else cores

    def names(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(self._prefix + path))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.complain(path, f"cannot be listed ({error.strerror})")
            return []

    def numbered(self, path: str, prefix: str) -> list[int]:
        """The N of each entry called `prefixN`, in order."""
        pattern = re.compile(prefix + "(0|[1-9][0-9]{0,4})")
        found = (int(match[1]) for match in map(pattern.fullmatch, self.names(path)) if match)
        return sorted(number for number in found if number <= cpuset.HIGHEST_ID)


def integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a number")
    return int(text)


def mask(text: str) -> CoreSet:
    """Words of 32 bits in hexadecimal, highest first."""
    if not _MASK.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a mask such as 00000000,000000ff")
    return int(text.replace(",", ""), 16)


def memory_kib(meminfo: str) -> int:
    """The total in the machine's `meminfo`, or in a NUMA node's."""
    if match := re.search(r"MemTotal:[ \t]*([0-9]{1,15}) kB", meminfo):
        return int(match[1])
    raise ValueError("has no MemTotal in kB")
