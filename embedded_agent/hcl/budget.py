"""The work that one file may ask for, so that a short one cannot take minutes or gigabytes."""

from collections.abc import Callable
from fractions import Fraction

from embedded_agent.hcl.source import Refusal
from embedded_agent.hcl.values import Value

# Costs are set so that a step of any kind takes about as long as any other.
MAX_STEPS = 1_000_000  # an element of a value is one
EXPRESSION_STEPS = 4
ITERATION_STEPS = 4
FAILURE_STEPS = 10  # of one that is caught
CHARACTERS_PER_STEP = 32
_FRACTION_STEPS = 100  # rounding and printing one is slow
TOO_MUCH = f"the file expands past the limit of {MAX_STEPS:,} values and steps"

Spend = Callable[[int], None]  # takes steps from the budget, on behalf of one call


class Budget:
    def __init__(self) -> None:
        self._left = MAX_STEPS

    def spend(self, steps: int, at: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise Refusal(TOO_MUCH, at)

    def counted(self, value: Value, at: int) -> Value:
        if type(value) not in (int, bool):  # most are, and they have no size
            self.spend(size_of(value), at)
        return value


def size_of(value: Value) -> int:
    """A value's size in steps. It stops past the limit, as shared parts can make a value vast."""
    size, pending = 0, [value]
    while pending and size <= MAX_STEPS:
        each = pending.pop()
        if isinstance(each, str):
            size += len(each) // CHARACTERS_PER_STEP
        elif isinstance(each, list):
            size += len(each)
            pending += each
        elif isinstance(each, dict):
            size += len(each)
            pending += (*each, *each.values())
        elif type(each) is Fraction:
            size += _FRACTION_STEPS
    return size


class Excess(ValueError):
    """Raised by a function that is past one of our limits. Its caller makes it a `Refusal`."""


def check_size(elements: int = 0, characters: int = 0) -> None:
    """For a function to call before it builds something far larger than its arguments."""
    if elements + characters // CHARACTERS_PER_STEP > MAX_STEPS:
        raise Excess(TOO_MUCH)
