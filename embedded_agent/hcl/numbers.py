"""HCL's numbers: binary floats of 512 bits, held as an int when whole and else as a Fraction.

Rounding as Nomad does matters: `ceil(100 * 1.1)` must give the same count here as there.
"""

import re
from bisect import bisect_left
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

Number = int | Fraction

_PRECISION_BITS = 512
_MAX_DIGITS = 160  # enough to tell any two of them apart
_MAX_EXPONENT_BITS = 1024
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,400}\.?[0-9]{0,400}|\.[0-9]{1,400})(?:[eE][-+]?[0-9]{1,3})?")


def rounded(exact: Number) -> Number:
    """The nearest number that HCL can hold. Raises ValueError."""
    if isinstance(exact, int) and exact.bit_length() <= _PRECISION_BITS:
        return exact
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    if abs(exponent) >= _MAX_EXPONENT_BITS:
        raise ValueError("this number is too large or too small")
    if abs(Fraction(exact)) >= Fraction(2) ** exponent:
        exponent += 1
    scale = Fraction(2) ** (_PRECISION_BITS - exponent)
    nearest = round(exact * scale) / scale
    return nearest.numerator if nearest.denominator == 1 else nearest


def parse_number(text: str) -> Number:
    """Raises ValueError."""
    if not _NUMBER.fullmatch(text):
        raise ValueError("expected a number")
    return rounded(int(text) if text.isdigit() else Fraction(text))


@lru_cache(maxsize=256)
def as_decimal(number: Number) -> Decimal:
    """The decimal with the fewest digits that reads back as the same number."""

    def cut(digits: int) -> Decimal:
        return Context(prec=digits).divide(number.numerator, number.denominator)

    lengths = range(1, _MAX_DIGITS)
    return cut(1 + bisect_left(lengths, True, key=lambda n: rounded(Fraction(cut(n))) == number))


def show_number(number: Number) -> str:
    return str(number) if isinstance(number, int) else f"{as_decimal(number):f}"
