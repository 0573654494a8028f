"""Constraints and affinities on nodes: what a target stands for, and each operator."""

import re
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter

from embedded_agent.hcl.patterns import compile_pattern
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Constraint
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.placement.versions import COMPARISONS, satisfies

Target = Callable[[Node], str | None]  # None where the node has no such value

# These look at where the job's other allocations are, so `census` judges them.
DISTINCT = ("distinct_hosts", "distinct_property")
ALIASES = {"==": "=", "is": "=", "not": "!=", "set_contains_all": "set_contains"}
NODE_FIELDS = {
    "${node.unique.id}": "id",
    "${node.unique.name}": "name",
    "${node.datacenter}": "datacenter",
    "${node.class}": "node_class",
    "${node.pool}": "pool",
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_FLOAT = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.I)


def target(text: str) -> Target:
    if not text.startswith("${"):
        return lambda _: text
    if text in NODE_FIELDS:
        return attrgetter(NODE_FIELDS[text])
    family, _, key = text[2:].removesuffix("}").partition(".")
    if family == "attr":
        return lambda node: node.attributes.get(key)
    if family == "meta":
        return lambda node: node.meta.get(key)
    return lambda _: None


def matcher(constraint: Constraint, rules: Rules) -> Callable[[Node], bool]:
    left, right = target(constraint.left), target(constraint.right)
    operator, numeric = constraint.operator, rules.compares_constraints_as_numbers
    return lambda node: holds(left(node), operator, right(node), numeric)


def number(text: str) -> int | float | None:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else None


@lru_cache(maxsize=4096)  # a fleet has few distinct values
def holds(left: str | None, operator: str, right: str | None, numeric: bool = True) -> bool:
    operator = ALIASES.get(operator, operator)
    if operator in ("is_set", "is_not_set"):
        return (left is not None) == (operator == "is_set")
    if operator == "!=":
        return (left or "") != (right or "")
    if left is None or right is None:
        return False
    match operator:
        case "=":
            return left == right
        case "<" | "<=" | ">" | ">=":
            numbers = number(left), number(right)
            sides = numbers if numeric and None not in numbers else (left, right)
            return COMPARISONS[operator](*sides)
        case "set_contains":
            return items(right) <= items(left)
        case "set_contains_any":
            return bool(items(right) & items(left))
        case "version" | "semver":
            return satisfies(left, right, semver=operator == "semver")
        case "regexp":
            return _search(right, left)
    return False


def items(text: str) -> set[str]:
    return {item.strip() for item in text.split(",")}


def _search(pattern: str, text: str) -> bool:
    try:
        return compile_pattern(pattern).search(text) is not None
    except ValueError:
        return False
