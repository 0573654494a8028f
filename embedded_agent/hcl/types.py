"""Types: how they are written, what converts to them, and what several values have in common."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from embedded_agent.hcl import syntax, values
from embedded_agent.hcl.source import Mistake
from embedded_agent.hcl.values import List, Map, Value


class Type(NamedTuple):
    kind: str
    members: "tuple[Type, ...]" = ()  # a collection's one element type, or a structure's several
    names: tuple[str, ...] = ()  # an object's, in order

    def __str__(self) -> str:
        if self.kind == "object":
            pairs = zip(self.names, self.members, strict=True)
            return f"object({{{', '.join(f'{name} = {each}' for name, each in pairs)}}})"
        inner = ", ".join(map(str, self.members))
        if self.kind == "tuple":
            return f"tuple([{inner}])"
        return f"{self.kind}({inner})" if inner else self.kind


ANY, STRING, NUMBER, BOOL = Type("any"), Type("string"), Type("number"), Type("bool")
_PRIMITIVES = {"string": values.to_string, "number": values.to_number, "bool": values.to_bool}
_COLLECTIONS = ("list", "set", "map")


def read_type(node: syntax.Node) -> Type:
    match node:
        case syntax.Reference(name="any" | "string" | "number" | "bool", steps=[]):
            return Type(node.name)
        case syntax.Call(name="list" | "set" | "map", arguments=[element]):
            return Type(node.name, (read_type(element),))
        case syntax.Call(name="tuple", arguments=[syntax.Tuple(items=members)]):
            return Type("tuple", tuple(map(read_type, members)))
        case syntax.Call(name="object", arguments=[syntax.Object(items=items)]):
            named = {k.value: read_type(v) for k, v in items if isinstance(k, syntax.Literal)}
            if len(named) == len(items) and all(isinstance(name, str) for name in named):
                return _object(named)
    message = "expected a type with no quotes, such as string, list(number) or map(string)"
    raise Mistake(message, node.start)


def _object(members: dict[str, Type]) -> Type:
    names = tuple(sorted(members))
    return Type("object", tuple(members[name] for name in names), names)


def type_of(value: Value) -> Type:
    kind = values.kind_of(value)
    if kind in _COLLECTIONS:
        return Type(kind, (_unify(map(type_of, value.values() if kind == "map" else value)),))
    if kind == "tuple":
        return Type(kind, tuple(map(type_of, value)))
    if kind == "object":
        return _object({name: type_of(each) for name, each in value.items()})
    return ANY if value is None else Type(kind)


def _unify(given: Iterable[Type]) -> Type:
    types = [each for each in dict.fromkeys(given) if each != ANY]
    if len(types) < 2:
        return types[0] if types else ANY
    kinds = {each.kind for each in types}
    if "string" in kinds and kinds <= _PRIMITIVES.keys():
        return STRING
    if len({(each.kind, len(each.members), each.names) for each in types}) == 1:
        columns = zip(*(each.members for each in types), strict=True)
        return types[0]._replace(members=tuple(map(_unify, columns)))
    if kinds <= {"map", "object"}:
        kind = "map"
    elif kinds <= {"list", "set", "tuple"}:
        kind = "set" if kinds == {"set", "tuple"} else "list"
    else:
        raise ValueError(f"values of the types {' and '.join(sorted(kinds))} cannot be mixed")
    return Type(kind, (_unify(member for each in types for member in each.members),))


def unified(elements: Sequence[Value]) -> List:
    """The values in the one type that they all convert to. Raises ValueError."""
    if set(map(type, elements)) in ({str}, {int}, {bool}):  # most are, so this is for speed
        return List(elements)
    common = _unify(map(type_of, elements))
    return List(convert(each, common) for each in elements)


def convert(value: Value, to: Type) -> Value:
    """Raises ValueError."""
    if value is None or to.kind == "any":
        return value
    if to.kind in _PRIMITIVES:
        return _PRIMITIVES[to.kind](value)
    if to.kind == "object":
        given = values.to_mapping(value)
        if missing := [name for name in to.names if name not in given]:
            raise ValueError(f'the attribute "{missing[0]}" is missing')
        return {n: convert(given[n], each) for n, each in zip(to.names, to.members, strict=True)}
    if to.kind == "tuple":
        if len(values.to_sequence(value)) != len(to.members):
            raise ValueError(f"expected a list of exactly {len(to.members)}")
        return list(map(convert, value, to.members))
    elements = values.to_mapping(value).values() if to.kind == "map" else values.to_sequence(value)
    converted = List(convert(each, to.members[0]) for each in elements)
    if _is_open(to):
        converted = unified(converted)
    if to.kind == "map":
        return Map(zip(value, converted, strict=True))
    return values.set_of(converted) if to.kind == "set" else converted


def _is_open(type_: Type) -> bool:
    return type_ == ANY or any(map(_is_open, type_.members))
