"""Functions of numbers."""

import math
import string
from fractions import Fraction

from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.numbers import Number, rounded
from embedded_agent.hcl.values import List, Value, anything, to_integer, to_number

MAX_RANGE = 1024  # Nomad's own limit
_DIGITS = string.digits + string.ascii_lowercase + string.ascii_uppercase

function("abs", to_number)(abs)
function("ceil", to_number)(math.ceil)
function("floor", to_number)(math.floor)
function("max", to_number, rest=to_number)(lambda *numbers: max(numbers))
function("min", to_number, rest=to_number)(lambda *numbers: min(numbers))
function("signum", to_integer)(lambda number: (number > 0) - (number < 0))


def _from_float(number: float) -> Number:
    return rounded(Fraction(repr(number)))


@function("log", to_number, to_number)
def _log(number: Number, base: Number) -> Number:
    return _from_float(math.log(number) / math.log(base))


@function("pow", to_number, to_number)
def _pow(number: Number, power: Number) -> Number:
    return _from_float(math.pow(number, power))


@function("parseint", anything, to_integer)
def _parseint(text: Value, base: int) -> Number:
    if not isinstance(text, str) or not 2 <= base <= len(_DIGITS):
        raise ValueError("expected a string, and a base from 2 to 62")
    digits = text[1:] if text.startswith(("+", "-")) else text
    digits = digits.lower() if base <= 36 else digits
    if not 0 < len(digits) <= 1024 or set(digits) - set(_DIGITS[:base]):
        raise ValueError(f"this is not a whole number in base {base}")
    number = 0
    for digit in digits:
        number = number * base + _DIGITS.index(digit)
    return rounded(-number if text[0] == "-" else number)


@function("range", to_number, rest=to_number)
def _range(*given: Number) -> List:
    if len(given) > 3:
        raise ValueError("expected at most a start, a limit and a step")
    number, limit = (0, given[0]) if len(given) == 1 else given[:2]
    direction = -1 if limit < number else 1
    step = given[2] if len(given) == 3 else direction
    if not step or (limit - number) * step < 0:
        raise ValueError("the step must lead from the start to the limit")
    numbers = List()
    while (limit - number) * step > 0:
        if len(numbers) == MAX_RANGE:
            raise ValueError(f"it can make {MAX_RANGE:,} numbers at most")
        numbers.append(number)
        number = rounded(number + step)
    return numbers
