"""What expressions evaluate to.

A tuple is a plain `list` and an object a plain `dict`. The subclasses here mark the collections
whose elements share one type. No value is ever changed in place.
"""

import json
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from embedded_agent.hcl.numbers import parse_number, show_number

Value = Any  # None, bool, Number, str, or a list or dict of values
MAX_NESTING = 100


class List(list[Value]):
    pass


class Set(list[Value]):
    """In the order of iteration. Made by `set_of`."""


class Map(dict[str, Value]):
    pass


_KINDS: dict[type, str] = {
    type(None): "null", bool: "bool", int: "number", Fraction: "number", str: "string",
    list: "tuple", List: "list", Set: "set", dict: "object", Map: "map",
}  # fmt: skip


def kind_of(value: Value) -> str:
    return _KINDS[type(value)]


def describe(value: Value) -> str:
    """Names the value's kind and not its content, which may be a secret."""
    kind = kind_of(value)
    return {"null": "null", "object": "a map", "tuple": "a list"}.get(kind, f"a {kind}")


def normalised(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def equal(left: Value, right: Value) -> bool:
    """Values of different types are never equal, so no list equals the tuple `[]`."""
    if type(left) is not type(right):
        return False
    if isinstance(left, list):
        return len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    return bool(left == right)


def signature(value: Value) -> str:
    """Tells values of one type apart, and sorts them as a set does."""
    if isinstance(value, dict):
        # Objects of one type have the same keys, so only a map's are part of its signature.
        names = {key: signature(key) if isinstance(value, Map) else "" for key in value}
        parts = (f"{names[key]}:{signature(value[key])};" for key in sorted(value))
        return f"<{''.join(parts)}>"
    if isinstance(value, list):
        return f"[{''.join(f'{signature(each)};' for each in value)}]"
    return show_number(value) if kind_of(value) == "number" else json.dumps(value)


def set_of(elements: Iterable[Value]) -> Set:
    """The elements must have one type."""
    unique = {signature(each): each for each in elements}

    def order(key: str) -> tuple[bool, Value]:
        value = unique[key]
        return value is None, key if isinstance(value, list | dict) else value

    return Set(unique[key] for key in sorted(unique, key=order))


def entries(collection: Value) -> Iterable[tuple[Value, Value]]:
    """Keys and values, in the order of a `for`. Raises ValueError, as do the functions below."""
    if isinstance(collection, dict):
        return ((key, collection[key]) for key in sorted(collection))
    if isinstance(collection, Set):
        return ((each, each) for each in collection)
    if isinstance(collection, list):
        return enumerate(collection)
    raise ValueError(f"expected a list or a map, not {describe(collection)}")


def anything(value: Value) -> Value:
    return value


def to_string(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | Fraction):
        return show_number(value)
    raise ValueError(f"expected a string, not {describe(value)}")


def to_number(value: Value) -> int | Fraction:
    if isinstance(value, str):
        return parse_number(value)
    if isinstance(value, int | Fraction) and not isinstance(value, bool):
        return value
    raise ValueError(f"expected a number, not {describe(value)}")


def to_integer(value: Value) -> int:
    number = to_number(value)
    if not isinstance(number, int):
        raise ValueError("expected a whole number")
    return number


def to_bool(value: Value) -> bool:
    if isinstance(value, bool):
        return value
    if value in ("true", "1", "false", "0"):
        return value in ("true", "1")
    raise ValueError(f"expected true or false, not {describe(value)}")


def to_sequence(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise ValueError(f"expected a list, not {describe(value)}")
    return value


def to_strings(value: Value) -> list[str]:
    return [to_string(each) for each in to_sequence(value)]


def to_mapping(value: Value) -> dict[str, Value]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a map, not {describe(value)}")
    return value


def to_plain(value: Value, depth: int = 0) -> Any:
    """The value in the plain types that JSON has."""
    if depth > MAX_NESTING:
        raise ValueError(f"this value is nested more than {MAX_NESTING} deep")
    if isinstance(value, dict):
        return {key: to_plain(value[key], depth + 1) for key in sorted(value)}
    if isinstance(value, list):
        return [to_plain(each, depth + 1) for each in value]
    is_float = isinstance(value, Fraction) or (isinstance(value, int) and value.bit_length() > 63)
    return float(value) if is_float else value


def element_of(collection: Value, key: Value) -> Value:
    """What `collection[key]` gives. Raises ValueError."""
    if isinstance(collection, dict):
        name = to_string(key)
        if name not in collection:
            raise ValueError(f'this map has no key "{name[:80]}"')
        return collection[name]
    if isinstance(collection, Set) or not isinstance(collection, list):
        raise ValueError(f"nothing can be looked up in {describe(collection)}")
    position = to_integer(key)
    if not 0 <= position < len(collection):
        raise ValueError(f"there is no element {position} in a list of {len(collection)}")
    return collection[position]
