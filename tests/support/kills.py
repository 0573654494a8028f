"""Killing a writer at random moments."""

import os
import random
import signal
import time


def kill_repeatedly(write, check, interrupted, times=200):
    """Each time, a child calls `write()` over and over until it is killed; then `check()` runs.

    It goes on past `times` until `interrupted()` has seen a kill fall in the middle of a write.
    """
    started = time.perf_counter()
    write()
    span = min(0.03, 2.5 * (time.perf_counter() - started))
    moments = random.Random(1)
    seen = False
    for kills in range(1, 20 * times):
        ready, tell = os.pipe()
        child = os.fork()
        if not child:
            try:
                os.write(tell, b".")
                while True:
                    write()
            finally:
                os._exit(1)
        os.read(ready, 1)
        time.sleep(moments.uniform(0, span))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the writer failed by itself"
        os.close(ready)
        os.close(tell)
        seen = seen or interrupted()
        check()
        if seen and kills >= times:
            return
    raise AssertionError("no kill fell in the middle of a write")
