"""Killing a writer at random moments."""

import os
import random
import signal
import time


def kill_repeatedly(write, check, times=200):
    """Each time, a child calls `write()` over and over until it is killed; then `check()` runs."""
    started = time.perf_counter()
    write()
    span = min(0.03, 2.5 * (time.perf_counter() - started))
    moments = random.Random(1)
    for _ in range(times):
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
        check()
