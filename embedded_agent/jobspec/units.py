"""Amounts as people type them: `512`, `2 GiB`, `1.5 GHz`."""

import math
import re
import unicodedata
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from embedded_agent.model.errors import NomadtuiError

LARGEST = 2**31 - 1
_AMOUNT = re.compile(
    r"([-+]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5}|[0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18}))"
    r" *([a-z]*)"
)


class Unit(NamedTuple):
    wanted: str  # what to type
    multiples: Mapping[str, int] = {}


COUNT = Unit("a whole number")
MHZ = Unit("a speed such as 500 or 1.5 GHz", {"m": 1, "mhz": 1, "g": 1000, "ghz": 1000})
# Nomad's own MB are MiB, so GB is read as GiB.
MIB = Unit(
    "a size such as 512 or 2 GiB",
    {p + s: 1024**power for power, p in enumerate("mgt") for s in ("", "b", "i", "ib")},
)


def parse_amount(text: str, unit: Unit) -> int:
    """The amount in the smallest unit, such as MiB, rounded up."""
    plain = unicodedata.normalize("NFKC", text[:100]).replace("−", "-").strip().lower()
    match = _AMOUNT.fullmatch(plain) if len(text) <= 100 else None
    multiples = {"": 1, **unit.multiples}
    if not match or match[2] not in multiples:
        raise NomadtuiError(f"expected {unit.wanted}")
    multiple = multiples[match[2]]
    # To half the world 1,500 GiB is one and a half, and 1.500 MiB is fifteen hundred.
    ambiguous = "," if multiple > 1 else "."
    if ambiguous in match[1]:
        raise NomadtuiError(f"expected {unit.wanted}")
    amount = math.ceil(Fraction(match[1].replace(",", "")) * multiple)
    if abs(amount) > LARGEST:
        raise NomadtuiError(f"that is past the limit of {LARGEST:,}")
    return amount
