"""What the editor's `+` and `-` keys make of a field's value."""

import math

from msgspec import structs

from embedded_agent.jobspec.edits import value_of
from embedded_agent.jobspec.validation.jobs import MINIMUM_DISK_MB
from embedded_agent.jobspec.validation.tasks import NO_MEMORY_LIMIT, NUMA_AFFINITIES
from embedded_agent.model.draft import FieldName, FieldValue, JobField
from embedded_agent.model.job import Job
from embedded_agent.model.resources import MINIMUM_MEMORY_MB, RequestedDevice

_LEAST = {"priority": 1, "cpu": 1, "memory": MINIMUM_MEMORY_MB, "disk": MINIMUM_DISK_MB}
_CPU_STEPS = ((2000, 100), (10_000, 500), (math.inf, 1000))  # MHz: below the first, step the second
_NO_GPU = RequestedDevice("gpu", count=0)


def step(job: Job, field: JobField, by: int) -> FieldValue:
    """The value after that many presses of `+`, or of `-` if it is negative."""
    value = value_of(job, field)
    if isinstance(value, str):
        position = NUMA_AFFINITIES.index(value) + by
        return NUMA_AFFINITIES[max(0, min(position, len(NUMA_AFFINITIES) - 1))]
    if isinstance(value, tuple):
        if field.name == "networks":
            return value
        first, *others = [each for each in value if isinstance(each, RequestedDevice)] or [_NO_GPU]
        first = structs.replace(first, count=first.count + by)
        return (first, *others) if first.count > 0 else tuple(others)
    memory = value_of(job, structs.replace(field, name="memory")) if field.task else 0
    assert isinstance(memory, int)
    for _ in range(abs(by)):
        if field.name == "memory_max" and value < memory:  # unset: it starts from `memory`
            value = _next_round(field.name, memory, up=True) if by > 0 else 0
        else:
            value = _next_round(field.name, value, up=by > 0)
    if field.name == "memory_max" and NO_MEMORY_LIMIT <= value < memory:
        return 0
    if field.name == "cpu" and by < 0 and not value_of(job, field):
        return 0  # the task has cores, and there is no less cpu than none
    return max(value, _LEAST.get(field.name, 0))


def _next_round(name: FieldName, value: int, up: bool) -> int:
    """Steps grow with the value, so that a few presses cross any range."""
    start = value if up else value - 1
    if name == "priority":
        size = 10
    elif name == "cpu":
        size = next(step for below, step in _CPU_STEPS if start < below)
    elif name in ("memory", "memory_max", "disk"):
        size = max(128, 1 << max(0, start.bit_length() - 3))
    else:
        size = 1
    rounded_down = start // size * size
    return rounded_down + size if up else rounded_down
