"""`plan` on a cluster shaped like a real one: many jobs, a slow link and a rate limit."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.fleet import environment, real_shaped_lab
from benchmarks.harness import Row, timings
from benchmarks.loading import compared, medians_ms, without_cache
from tests.support.lab import Lab
from tests.support.proxy import Proxy, RateLimit
from tests.support.terminal import NOMADTUI

LATENCY_S, REQUESTS_A_SECOND = 0.05, 10
OURS = sys.executable, "-c", NOMADTUI, "plan"
# A new version of one of the fleet's services, so that the plan both stops and places.
UPDATE = """
job "service-0500" {
  group "app" {
    count = 3
    task "main" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      resources {
        cpu    = 200
        memory = 256
      }
    }
  }
}
"""


def run_plan(lab: Lab, proxy: Proxy, *command: str) -> None:
    env = os.environ | environment(lab) | {"NOMAD_ADDR": proxy.address}
    result = subprocess.run([*command, "-"], input=UPDATE.encode(), env=env, capture_output=True)
    assert result.returncode == 1, result.stderr


def requests(lab: Lab) -> Iterator[Row]:
    with Proxy(lab.address) as proxy:
        plan = partial(run_plan, lab, proxy, *OURS)
        for cache, work, limit in (
            ("empty", partial(without_cache, plan), 120),
            ("warm", plan, 50),
        ):
            proxy.received.clear()
            work()
            count = len(proxy.received)
            measure = f"requests for one `plan` on 50 nodes and 2,001 jobs, cache {cache}"
            yield Row(measure, str(count), "", f"at most {limit}", count <= limit)


def far_away(lab: Lab) -> Row:
    with Proxy(lab.address, latency_s=LATENCY_S) as proxy:
        nomad = partial(run_plan, lab, proxy, lab.nomad, "job", "plan")
        theirs, ours = medians_ms(nomad, partial(run_plan, lab, proxy, *OURS))
    measure = f"that `plan` as a process at {1000 * LATENCY_S:.0f} ms of latency, cache warm"
    return compared(measure, ours, "`nomad job plan`", theirs, 10)


def limited(lab: Lab) -> Row:
    measure = f"the same, limited to {REQUESTS_A_SECOND} requests a second, cache empty"
    with Proxy(lab.address, latency_s=LATENCY_S) as proxy:
        limit = RateLimit(REQUESTS_A_SECOND)
        proxy.fault = limit
        try:
            (took_ms,) = timings(lambda _: without_cache(partial(run_plan, lab, proxy, *OURS)), 1)
        except AssertionError:
            return Row(measure, "fails", "", "finishes", False)
    result = f"{took_ms / 1000:.1f} s, with {limit.refused} requests turned away"
    count = len(proxy.forwarded)
    least = f"{count} requests at that rate, {count / REQUESTS_A_SECOND:.1f} s"
    return Row(measure, result, least, "finishes", True)


def run() -> Iterator[Row]:
    with real_shaped_lab() as lab:
        yield from requests(lab)
        yield far_away(lab)
        yield limited(lab)
