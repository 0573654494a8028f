"""Sets of cores as integer bit masks, and the kernel's `0-3,8` notation for them."""

import re
from collections.abc import Hashable, Iterable
from itertools import groupby
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
CoreSet = int

# Covers every port too, as Nomad writes reserved ports the same way.
HIGHEST_ID = 65535
_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


def of(core_ids: Iterable[int]) -> CoreSet:
    cores = 0
    for core_id in core_ids:
        cores |= 1 << core_id
    return cores


def grouped(pairs: Iterable[tuple[K, int]]) -> dict[K, CoreSet]:
    """The IDs that are paired with each key."""
    groups: dict[K, CoreSet] = {}
    for key, core_id in pairs:
        groups[key] = groups.get(key, 0) | 1 << core_id
    return groups


def ids(cores: CoreSet) -> list[int]:
    found = []
    while cores:
        lowest_bit = cores & -cores
        found.append(lowest_bit.bit_length() - 1)
        cores ^= lowest_bit
    return found


def lowest(cores: CoreSet, count: int) -> CoreSet:
    """The `count` lowest cores, or all of them if there are fewer."""
    rest = cores
    for _ in range(min(count, cores.bit_count())):
        rest &= rest - 1
    return cores ^ rest


def parse(text: str) -> CoreSet:
    """Raises ValueError, naming the part that is wrong."""
    cores = 0
    for part in filter(str.strip, text.split(",")):
        match = _RANGE.fullmatch(part)
        if not match:
            raise ValueError(f"{part.strip()[:40]!r} is not a number or a range such as 0-3")
        first, last = int(match[1]), int(match[2] or match[1])
        if first > last:
            raise ValueError(f"the range {first}-{last} runs backwards")
        if last > HIGHEST_ID:
            raise ValueError(f"{last} is above the limit of {HIGHEST_ID}")
        cores |= (2 << last) - (1 << first)
    return cores


def show(cores: CoreSet) -> str:
    runs = groupby(enumerate(ids(cores)), lambda pair: pair[1] - pair[0])
    spans = ([core_id for _, core_id in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def named(cores: CoreSet) -> str:
    """`core 0` or `cores 0-3`. A count is written number first, so neither reads as the other."""
    if not cores:
        return "no cores"
    return f"{'core' if cores.bit_count() == 1 else 'cores'} {show(cores)}"


def named_change(before: CoreSet, after: CoreSet) -> list[str]:
    """To join with an arrow: `cores 0-1`, `0-3`. The noun is repeated where it differs."""
    if before == after:
        return [named(after)]
    are_several = before.bit_count() > 1 and after.bit_count() > 1
    return [named(before), show(after) if are_several else named(after)]
