"""Damaged copies of a JSON document, for fuzzing its reader."""

import copy
import random

ODD_VALUES = (
    None,
    True,
    -1,
    0,
    7,
    10**30,
    0.5,
    "",
    "x",
    "9-1",
    "\x1b[2J",
    [],
    [None],
    [[]],
    {},
    {"a": 1},
)


def mutants(document, count, seed=1):
    """Each has one value replaced or removed. Every kind of place is as likely as any other."""
    chance, by_kind = random.Random(seed), {}
    for path in _paths(document):
        by_kind.setdefault(tuple(step for step in path if isinstance(step, str)), []).append(path)
    for _ in range(count):
        *way, last = chance.choice(chance.choice(list(by_kind.values())))
        mutant = holder = copy.copy(document)
        for step in way:
            holder[step] = copy.copy(holder[step])
            holder = holder[step]
        if chance.random() < 0.15:
            del holder[last]
        else:
            holder[last] = chance.choice(ODD_VALUES)
        yield mutant


def _paths(value, path=()):
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, step)
            yield from _paths(inner, (*path, step))
