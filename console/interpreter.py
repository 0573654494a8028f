"""How the collector, the threads and the allocator are set, so that none of them is felt."""

import gc
import sys
from contextlib import suppress

SELDOM = 50_000, 10, 20  # for work that makes many objects and few cycles
OFTEN = 2_000, 10, 5  # many short pauses, as a long one would be felt
# How long planning may keep the interpreter from painting. Python's own 5 ms are paid many times
# over for one key.
SWITCH_INTERVAL_S = 0.0005
M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8  # as in malloc.h

_console_is_loaded = False
_never_freed: list[object] = []


def collect_seldom() -> None:
    gc.set_threshold(*SELDOM)


def collect_often() -> None:
    """Only in a process that is the console's own."""
    if _console_is_loaded:
        gc.set_threshold(*OFTEN)


def program_starts() -> None:
    collect_seldom()
    gc.disable()  # nearly all that is made before the cluster has loaded stays alive


def command_has_loaded(cluster: object) -> None:
    """The process ends with the command, and that frees a cluster faster than Python does."""
    if _start_collecting():
        _never_freed.append(cluster)


def console_starts() -> None:
    program_starts()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    _keep_no_spare_memory()


def console_has_loaded() -> None:
    global _console_is_loaded
    if _start_collecting():
        _console_is_loaded = True
        collect_often()


def _start_collecting() -> bool:
    """No later collection has to walk the cluster, or the modules. False if it never stopped."""
    if gc.isenabled():
        return False
    gc.freeze()
    gc.enable()
    return True


def _keep_no_spare_memory() -> None:
    """Or glibc keeps the room of each long list that is read, thread by thread."""
    with suppress(AttributeError, TypeError):  # other C libraries have no such settings
        from ctypes import CDLL

        CDLL(None).mallopt(M_ARENA_MAX, 1)
        CDLL(None).mallopt(M_MMAP_THRESHOLD, 1 << 20)
