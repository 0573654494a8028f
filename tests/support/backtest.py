"""Our suggestions from a week in a real Prometheus, and krr's, tried on the days that follow."""

import math
import random
import statistics
import time
from collections import Counter, defaultdict

from console.clusters.prometheus.source import Prometheus as Source
from console.contact import PrometheusContact
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.rightsizing.survey import survey
from embedded_agent.analysis.trials import unreported
from tests.support.build import cluster, job
from tests.support.prometheus import DAY, Prometheus, labels_of, series
from tests.support.usage import task_usage

PAST_DAYS, NEXT_DAYS = 7, 3


def by_allocation(samples):
    found = defaultdict(list)
    for each in samples:
        found[each.allocation].append(each)
    return found


def krr(samples):
    """The highest 95th percentile of any allocation, and the peak plus 15%, from raw samples."""

    def p95(values):
        return (
            statistics.quantiles(values, n=20, method="inclusive")[-1] if values[1:] else values[0]
        )

    mhz = max(p95([each.mhz for each in own]) for own in by_allocation(samples).values())
    megabytes = 1.15 * max(each.megabytes for each in samples)
    return math.ceil(round(mhz, 6)), math.ceil(round(megabytes, 6))


def scraped(past, start_s):
    for name, samples in past.items():
        for allocation, own in by_allocation(samples).items():
            times = [start_s + each.time_s for each in own]
            cpu, rss = [each.mhz for each in own], [each.megabytes for each in own]
            yield from series(labels_of(name, allocation), times, cpu=cpu, rss=rss)


def score(requests, future):
    """What is booked, and how many samples are above it."""
    totals = Counter()
    for name, (mhz, megabytes) in requests.items():
        totals.update(
            booked_mhz=mhz,
            booked_mb=megabytes,
            cpu_overruns=sum(each.mhz > mhz for each in future[name]),
            memory_overruns=sum(each.megabytes > megabytes for each in future[name]),
        )
    return totals


def backtest(seed, tasks, **rules):
    """The scores of `krr`, and of each rule by its name, which is given as its settings."""
    chance, past, future, jobs = random.Random(seed), {}, {}, []
    for name in (f"task-{number}" for number in range(tasks)):
        samples = list(task_usage(chance, PAST_DAYS + NEXT_DAYS))
        past[name] = [each for each in samples if each.time_s < PAST_DAYS * DAY]
        future[name] = [each for each in samples if each.time_s >= PAST_DAYS * DAY]
        # As people guess: from half of the need to six times it.
        mhz, megabytes = (round(each * 0.5 * 12 ** chance.random()) for each in krr(past[name]))
        jobs.append(job(name, CPU=mhz, MemoryMB=megabytes))
    scores = {"krr": score({name: krr(samples) for name, samples in past.items()}, future)}
    with Prometheus(scraped(past, int(time.time()) - PAST_DAYS * DAY)) as server:
        histories = Source(PrometheusContact(server.address)).histories(jobs, Rule(), unreported)
    for name, settings in rules.items():
        found = survey(cluster([]), jobs, histories, Rule().with_settings(settings), "")
        ours = {t.key.job.id: (t.cpu.suggested, t.memory.suggested) for t in found.tasks}
        scores[name] = score(ours, future)
    return scores
