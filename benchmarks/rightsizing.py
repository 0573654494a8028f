"""`rightsize` of 1,000 tasks over 14 days, as a whole process, on a real Nomad and Prometheus.

Filling the Prometheus takes a few minutes. The suggestions are also compared with krr's.
"""

import json
import math
import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from benchmarks.fleet import environment
from benchmarks.harness import Row, in_turns
from console.clusters.prometheus.client import Client
from console.clusters.prometheus.promql import CPU
from console.contact import PrometheusContact
from tests.support.backtest import backtest
from tests.support.lab import Lab, make_job, make_node
from tests.support.prometheus import DAY, HOUR, MIB, Prometheus, labels_of, series_name
from tests.support.terminal import NOMADTUI

JOBS, TASKS, NODES = 500, ("main", "sidecar"), 50
DAYS, ROUNDS, LIMIT_S = 14, 3, 10
SCRAPES_S = 300, 60  # Prometheus's share of the time grows with the samples
BLOCK_S = 18 * HOUR  # the longest that Prometheus makes with its default retention
REDEPLOYED_S = 3 * DAY
SEEDS = range(201, 206)  # of usage that the rule was not tuned on
LOOKING_AHEAD = "--look-ahead 3d"
SHAPES = 25  # tasks share them, as writing 60 million different lines would take far longer


def block(start_s: int, end_s: int, scrape_s: int) -> Iterator[str]:
    chance, times = random.Random(start_s), range(start_s, end_s, scrape_s)

    def samples(level: float, cycle: float, noise: float) -> list[str]:
        loads = (1 + cycle * math.sin(2 * math.pi * each / DAY) for each in times)
        values = (level * load * chance.gauss(1, noise) for load in loads)
        return [f" {value:.2f} {each}\n" for value, each in zip(values, times, strict=True)]

    for shape in range(SHAPES):
        mhz, megabytes = 100 + 20 * shape, 150 + 30 * shape
        metrics = {
            "cpu": samples(mhz, 0.5, 0.1),
            "rss": samples(megabytes * MIB, 0.1, 0.01),
            "usage": samples(1.3 * megabytes * MIB, 0.1, 0.01),
        }
        for number in range(shape, JOBS, SHAPES):
            for task in TASKS:
                alloc_id = f"{number}-{start_s // REDEPLOYED_S}"
                labels = labels_of(f"app-{number:03}", alloc_id, task=task)
                for metric, lines in metrics.items():
                    name = series_name(metric, labels)
                    yield name + name.join(lines)


def history(scrape_s: int) -> Iterator[Iterator[str]]:
    now = int(time.time())
    first = now - DAYS * DAY
    for start in range(first - first % BLOCK_S, now, BLOCK_S):
        yield block(max(first, start), min(now, start + BLOCK_S), scrape_s)


def fill(lab: Lab) -> None:
    for number in range(NODES):
        lab.add_node(make_node(f"node-{number:02}", cores=16))
    for number in range(JOBS):
        job = make_job(f"app-{number:03}", CPU=1500, MemoryMB=2048)
        group = job["TaskGroups"][0]
        group["Tasks"] = [group["Tasks"][0] | {"Name": name} for name in TASKS]
        lab.run(job)
    lab.settle()


def sizes_all(lab: Lab, address: str, _round: int) -> None:
    command = [sys.executable, "-c", NOMADTUI, "rightsize", "--prometheus", address]
    done = subprocess.run(
        [*command, "--format=json"], env=os.environ | environment(lab), capture_output=True
    )
    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    assert sum(each["cpu"]["suggested"] < 1500 for each in report["tasks"]) == JOBS * len(TASKS)
    assert report["nodes_freed"] > 0


def against_krr() -> Iterator[Row]:
    rules = {
        "--min-change 0": {"min_change": 0},
        "the defaults, which leave nearly right requests alone": {},
        LOOKING_AHEAD: {"look_ahead": "3d"},
    }
    totals = defaultdict[str, Counter[str]](Counter)
    for seed in SEEDS:
        for name, score in backtest(seed, 100, **rules).items():
            totals[name] += score
    krr = totals.pop("krr")
    for name, ours in totals.items():
        shares = {key.replace("_", " "): ours[key] / krr[key] for key in krr}
        judged = "overruns" if name == LOOKING_AHEAD else ""  # it books more on purpose
        yield Row(
            f"three days after a week of history, {100 * len(SEEDS)} generated tasks, with {name}",
            ", ".join(f"{key} {share:.3f}×" for key, share in shares.items()),
            "krr's rule, with every change made",
            f"{judged or 'all'} at most 1×",
            all(share <= 1 for key, share in shares.items() if judged in key),
        )


def timed(lab: Lab, scrape_s: int) -> Row:
    with Prometheus(*history(scrape_s)) as prometheus:
        client = Client(PrometheusContact(prometheus.address))
        percentiles = f"max(quantile_over_time(0.95, {CPU}[{DAYS}d]))"
        ours_ms, query_ms = in_turns(
            partial(sizes_all, lab, prometheus.address),
            lambda _: client.at(percentiles, int(time.time())),
            repeats=ROUNDS,
        )
    return Row(
        f"`nomadtui rightsize` of {JOBS * len(TASKS):,} tasks over {DAYS} days, scraped every "
        f"{scrape_s} s, with the final verdict and the nodes freed",
        f"{ours_ms / 1000:.1f} s, {ours_ms / query_ms:.1f}×",
        f"Prometheus's own query for the percentiles alone, {query_ms / 1000:.1f} s",
        f"under {LIMIT_S} s",
        ours_ms < 1000 * LIMIT_S,
    )


def run() -> Iterator[Row]:
    yield from against_krr()
    with Lab() as lab:
        fill(lab)
        for scrape_s in SCRAPES_S:
            yield timed(lab, scrape_s)
