"""Functions of lists, sets and maps."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress

from embedded_agent.hcl import types, values
from embedded_agent.hcl.budget import Spend, size_of
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.values import (
    List,
    Map,
    Set,
    Value,
    anything,
    to_integer,
    to_mapping,
    to_sequence,
    to_strings,
)

_COMPARING_STEPS = 3  # for each element


def _as_list(value: Value) -> List:
    return types.unified(to_sequence(value))


def _ordered(value: Value) -> list[Value]:
    if isinstance(value, Set):
        raise ValueError("expected a list, not a set")
    return to_sequence(value)


def _collection(value: Value) -> Value:
    if type(value) is dict:
        raise ValueError("Nomad takes only a list here, or a map declared with type = map(...)")
    values.entries(value)
    return value


function("length", _collection)(len)
function("sort", to_strings)(lambda strings: List(sorted(strings)))


@function("distinct", _as_list, given="spend")
def _distinct(spend: Spend, elements: List) -> List:
    spend(_COMPARING_STEPS * size_of(elements))
    return List({values.signature(each): each for each in elements}.values())


@function("keys", to_mapping)
def _keys(mapping: dict[str, Value]) -> Value:
    keys = sorted(mapping)
    return List(keys) if isinstance(mapping, Map) else keys


@function("values", to_mapping)
def _values(mapping: dict[str, Value]) -> Value:
    elements = [mapping[key] for key in sorted(mapping)]
    return List(elements) if isinstance(mapping, Map) else elements


@function("chunklist", _as_list, to_integer)
def _chunklist(elements: List, size: int) -> List:
    if size < 0:
        raise ValueError("the size cannot be below 0")
    size = size or len(elements) or 1
    return List(List(elements[start : start + size]) for start in range(0, len(elements), size))


@function("coalesce", rest=anything)
def _coalesce(*candidates: Value) -> Value:
    for each in types.unified(candidates):
        if each is not None:
            return each
    raise ValueError("every argument is null")


@function("coalescelist", rest=lambda value: None if value is None else _ordered(value))
def _coalescelist(*candidates: Value) -> Value:
    if not any(candidates):
        raise ValueError("every argument is empty")
    return next(filter(None, candidates))


@function("compact", to_sequence)
def _compact(elements: list[Value]) -> List:
    return List(filter(None, (values.to_string(each) for each in elements if each is not None)))


@function("concat", _ordered, rest=_ordered)
def _concat(*sequences: list[Value]) -> Value:
    joined = [each for sequence in sequences for each in sequence]
    if all(isinstance(each, List) for each in sequences):
        with suppress(ValueError):
            return types.unified(joined)
    return joined


@function("contains", to_sequence, anything)
def _contains(elements: list[Value], wanted: Value) -> bool:
    if wanted is None:
        raise ValueError("it cannot look for null")
    return any(values.equal(each, wanted) for each in elements)


@function("element", _ordered, to_integer)
def _element(elements: list[Value], position: int) -> Value:
    if not elements:
        raise ValueError("the list is empty")
    return elements[position % len(elements)]


@function("flatten", to_sequence)
def _flatten(elements: list[Value]) -> Value:
    def leaves(value: Value) -> Iterator[Value]:
        if isinstance(value, list):
            for each in value:
                yield from leaves(each)
        else:
            yield value

    return list(leaves(elements))


@function("index", _collection, anything)
def _index(collection: Value, key: Value) -> Value:
    wanted = "string" if isinstance(collection, Map) else "number"
    if values.kind_of(key) != wanted:
        raise ValueError("expected a list and a position; it fetches, and does not search")
    return values.element_of(collection, key)


@function("lookup", to_mapping, values.to_string, anything)
def _lookup(mapping: dict[str, Value], key: str, default: Value) -> Value:
    if default is None:
        raise ValueError("the default cannot be null")
    if isinstance(mapping, Map):
        default = types.convert(default, types.type_of(mapping).members[0])
    return mapping.get(key, default)


@function("merge", rest=lambda value: Map() if value is None else to_mapping(value))
def _merge(*mappings: dict[str, Value]) -> Value:
    merged = {key: value for each in mappings for key, value in each.items()}
    alike = len({types.type_of(each) for each in mappings if each}) == 1
    return Map(merged) if alike and all(isinstance(each, Map) for each in mappings) else merged


def _sets(spend: Spend, *given: list[Value]) -> list[Set]:
    spend(3 * _COMPARING_STEPS * size_of(list(given)))
    return types.unified([values.set_of(each) for each in given])


@function("setunion", _as_list, rest=_as_list, given="spend")
def _setunion(spend: Spend, *sets: List) -> Set:
    return values.set_of(itertools.chain(*_sets(spend, *sets)))


@function("setintersection", _as_list, rest=_as_list, given="spend")
def _setintersection(spend: Spend, *given: List) -> Set:
    sets = _sets(spend, *given)
    common = set.intersection(*(set(map(values.signature, each)) for each in sets))
    return Set(each for each in sets[0] if values.signature(each) in common)


@function("setproduct", to_sequence, to_sequence, rest=to_sequence, given="spend")
def _setproduct(spend: Spend, *factors: list[Value]) -> Value:
    count = math.prod(map(len, factors))
    if count:
        spend(_COMPARING_STEPS * sum(size_of(each) * count // len(each) for each in factors))
    rows = map(list, itertools.product(*map(types.unified, factors)))
    return values.set_of(rows) if any(isinstance(each, Set) for each in factors) else List(rows)


@function("slice", _ordered, to_integer, to_integer)
def _slice(elements: list[Value], start: int, end: int) -> Value:
    if not 0 <= start <= end <= len(elements):
        raise ValueError(f"the start and the end must be in order, from 0 to {len(elements)}")
    return type(elements)(elements[start:end])


@function("zipmap", to_strings, _ordered)
def _zipmap(keys: list[str], elements: list[Value]) -> Value:
    if len(keys) != len(elements):
        raise ValueError(f"there are {len(keys)} keys for {len(elements)} values")
    pairs = zip(keys, elements, strict=True)
    return Map(pairs) if isinstance(elements, List) else dict(pairs)
