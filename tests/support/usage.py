"""Varied, made-up usage: daily and weekly cycles, spikes, growth, restarts and gaps."""

import math
from typing import NamedTuple

from tests.support.prometheus import DAY, HOUR, MINUTE


class Sample(NamedTuple):
    time_s: int  # from the start
    allocation: str
    mhz: float
    megabytes: float


def task_usage(chance, days, every_s=5 * MINUTE):
    """The samples of one task, in up to three instances."""
    mhz, megabytes = 100 * 30 ** chance.random(), 128 * 30 ** chance.random()
    cycle, phase = chance.choice([0, 0.3, 0.8]), chance.random()
    weekend, spikes = chance.choice([1, 1, 0.5]), chance.choice([0, 0.002, 0.02])
    growth, leak = chance.choice([0, 0, 0, 0.02, 0.06]), chance.choice([0, 0, 0, 0.05])
    lifetime_s = chance.choice([math.inf, 3 * DAY, 12 * HOUR])
    gaps = [(chance.uniform(0, days * DAY), chance.uniform(0, 8 * HOUR)) for _ in range(3)]
    for instance in range(chance.randint(1, 3)):
        share, born_s = chance.uniform(0.8, 1.2), 0
        for time_s in range(0, days * DAY, every_s):
            if chance.random() < every_s / lifetime_s:
                born_s = time_s
            if any(start <= time_s < start + length for start, length in gaps):
                continue
            day = time_s / DAY
            load = 1 + cycle * math.sin(2 * math.pi * (day + phase))
            load *= weekend if day % 7 >= 5 else 1
            burst = 1 + chance.expovariate(0.7) if chance.random() < spikes else 1
            starting = 2 if time_s == born_s else 1
            size = share * (1 + growth) ** day
            leaked = 1 + leak * (time_s - born_s) / DAY
            yield Sample(
                time_s,
                f"{instance}-{born_s}",
                round(mhz * size * load * burst * starting * chance.lognormvariate(0, 0.15), 2),
                round(megabytes * size * leaked * (0.8 + 0.2 * load) * burst**0.2, 2),
            )
