"""Validation of constraints, affinities and spreads."""

import re

from embedded_agent.hcl.patterns import compile_pattern
from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.validation.problem import Problem, Problems, listed, one_of, within
from embedded_agent.model.errors import near_miss
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release

_COMPARISONS = ("=", "==", "is", "!=", "not", "<", "<=", ">", ">=")
_NEED_A_VALUE = (*_COMPARISONS, "set_contains", "set_contains_all", "set_contains_any")
_AFFINITY_OPERATORS = (*_NEED_A_VALUE, "regexp", "version", "semver")
_OPERATORS = (*_AFFINITY_OPERATORS, "is_set", "is_not_set", "distinct_hosts", "distinct_property")
_NODE_TARGETS = tuple(
    f"${{node.{name}}}" for name in ("unique.id", "unique.name", "datacenter", "class", "pool")
)
_TARGET_PREFIXES = ("${attr.", "${meta.", "${device.")
_VERSION_RANGE = re.compile(
    r"\s*(?P<operator>[!<>]?=|[<>]|~>)?\s*v?[0-9]+(?>(?:\.[0-9]+)*)[0-9A-Za-z.~+-]*\s*"
)


def placement_problems(owner: Spec, path: SpecPath, release: Release, system: bool) -> Problems:
    for constraint, at in listed(owner, "Constraints", path):
        yield from _comparison(constraint, at, _OPERATORS)
        left = constraint.get("LTarget", "")
        known = left in _NODE_TARGETS or (left.startswith(_TARGET_PREFIXES) and left[-1] == "}")
        if left.startswith("$") and not known and release.validates_constraint_targets:
            hint = near_miss(left, _NODE_TARGETS)
            yield Problem((*at, "LTarget"), f"{left} is no attribute of a node{hint}")
    for affinity, at in listed(owner, "Affinities", path):
        if system:
            yield Problem(at, "a system job cannot have an affinity")
        yield from _comparison(affinity, at, _AFFINITY_OPERATORS)
        yield from within(affinity["Weight"], -100, 100, "an affinity's weight", (*at, "Weight"))
        if affinity["Weight"] == 0:
            yield Problem((*at, "Weight"), "an affinity's weight cannot be 0")
    for spread, at in listed(owner, "Spreads", path):
        if system:
            yield Problem(at, "a system job cannot have a spread")
        yield from _spread(spread, at)


def _comparison(rule: Spec, path: SpecPath, operators: tuple[str, ...]) -> Problems:
    left, operator, right = (rule.get(key, "") for key in ("LTarget", "Operand", "RTarget"))
    value = (*path, "RTarget")
    yield from one_of(operator, operators, "the operator", (*path, "Operand"))
    if not left and operator != "distinct_hosts":
        yield Problem(path, f'the operator "{operator}" needs an attribute')
    if operator in _NEED_A_VALUE and not right:
        yield Problem(path, f'the operator "{operator}" needs a value')
    elif operator in ("is_set", "is_not_set") and right:
        yield Problem(value, f'the operator "{operator}" takes no value')
    elif operator == "distinct_property" and not re.fullmatch("(0*[1-9][0-9]{0,18})?", right):
        yield Problem(value, "the value of distinct_property must be a count of 1 or more")
    elif operator in ("version", "semver"):
        ranges = [_VERSION_RANGE.fullmatch(part) for part in right.split(",")]
        if not all(each and (operator, each["operator"]) != ("semver", "~>") for each in ranges):
            yield Problem(value, f'"{right}" is not a {operator} range, such as ">= 1.2, < 2"')
    elif operator == "regexp":
        try:
            compile_pattern(right)
        except ValueError as error:
            yield Problem(value, str(error))


def _spread(spread: Spec, path: SpecPath) -> Problems:
    if not spread.get("Attribute"):
        yield Problem(path, "a spread needs an attribute")
    yield from within(spread["Weight"], 1, 100, "a spread's weight", (*path, "Weight"))
    seen, total = set(), 0
    for target, at in listed(spread, "SpreadTarget", path):
        value, total = target.get("Value", ""), total + target.get("Percent", 0)
        if value in seen:
            yield Problem(at, f'there is already a target "{value}"')
        if total > 100:
            yield Problem((*at, "Percent"), f"the targets add up to {total}%, more than 100%")
        seen.add(value)
