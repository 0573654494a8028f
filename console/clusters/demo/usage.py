"""What the demo's tasks have used: a little of everything that right-sizing meets."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from console.clusters.protocol import Progress
from embedded_agent.analysis.rightsizing.history import (
    Curve,
    Histories,
    History,
    TaskKey,
    percentile,
)
from embedded_agent.analysis.rightsizing.rule import DAY, HOUR, Rule
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job

STEPS, SAMPLES_A_STEP = 112, 4


class _Habit(NamedTuple):
    mhz: int  # on a busy day's afternoon
    megabytes: int
    cycle: float = 0.6  # the share of the cpu that goes at night
    spikes: float = 0  # the share of samples with a burst of cpu
    growth: float = 0  # of the memory, a day
    killed_at_mb: int | None = None
    age_s: float = math.inf


_HABITS = {
    "db": _Habit(7600, 13_500, cycle=0.4),
    "kafka": _Habit(4200, 9400, cycle=0.3),
    "search": _Habit(6800, 20_300, spikes=0.03),
    "cache": _Habit(1500, 6300, growth=0.03),
    "inference": _Habit(5200, 17_500),
    "transcode": _Habit(8300, 2900, cycle=0.2),
    "ingress": _Habit(900, 210, spikes=0.02),
    "frontend": _Habit(380, 520),
    "api": _Habit(1250, 1650, spikes=0.03),
    "auth": _Habit(1050, 1000, killed_at_mb=1024),
    "worker": _Habit(640, 1900, cycle=0.85, spikes=0.02),
    "metrics": _Habit(45, 52, cycle=0.1),
    "reports": _Habit(15_000, 31_000, cycle=0, age_s=5 * HOUR),
}


def _habit_of(job_id: str) -> _Habit | None:
    return _HABITS.get(job_id.rstrip("0123456789").removesuffix("-"))  # in any zone


def usual_use(allocation: Allocation) -> tuple[float, float]:
    """The MHz and MB that it usually uses: half of its booking, if the job is not the demo's."""
    if habit := _habit_of(allocation.job.id):
        return habit.mhz, habit.megabytes
    return allocation.cpu_mhz / 2, allocation.memory_mb / 2


class DemoUsage:
    name = "the demo's made-up history"

    def histories(self, jobs: Sequence[Job], rule: Rule, progress: Progress) -> Histories:
        found = {}
        for job in jobs:
            if habit := _habit_of(job.id):
                for group in job.groups:
                    for task in group.tasks:
                        key = TaskKey(job.key, group.name, task.name)
                        found[key] = _history(habit, rule, random.Random(job.id))
        return found


def _history(habit: _Habit, rule: Rule, chance: random.Random) -> History:
    step_s = rule.window / STEPS
    cpu: list[float | None] = []
    memory: list[float | None] = []
    samples: list[float] = []
    for steps_ago in reversed(range(STEPS)):
        if steps_ago * step_s > habit.age_s:
            cpu.append(None)
            memory.append(None)
            continue
        ages = ((steps_ago + part / SAMPLES_A_STEP) * step_s for part in range(SAMPLES_A_STEP))
        mhz, megabytes = zip(*(_sample(habit, age, chance) for age in ages), strict=True)
        samples += mhz
        cpu.append(sum(mhz) / len(mhz))
        memory.append(max(megabytes))
    return History(
        Curve(tuple(cpu), step_s),
        Curve(tuple(memory), step_s),
        percentile(samples, rule.cpu_percentile),
        len(samples),
        killed_at_mb=habit.killed_at_mb,
    )


def _sample(habit: _Habit, age_s: float, chance: random.Random) -> tuple[float, float]:
    days = age_s / DAY
    night = (1 - math.cos(2 * math.pi * days)) / 2
    weekend = 0.7 if 3.5 < days % 7 < 5.5 else 1
    load = (1 - habit.cycle * night) * weekend
    burst = 1.8 if chance.random() < habit.spikes else 1
    grown = (1 + habit.growth) ** -days * (1 if habit.growth else 0.65 + 0.35 * load)
    return (
        habit.mhz * load * burst * chance.uniform(0.9, 1.1),
        habit.megabytes * grown * chance.uniform(0.98, 1.02),
    )
