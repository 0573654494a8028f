"""Calling a function: its arguments, its cost, and its failures."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

from embedded_agent.hcl import types, values
from embedded_agent.hcl.budget import FAILURE_STEPS, Budget, Excess
from embedded_agent.hcl.functions import (  # noqa: F401 (each adds its functions to FUNCTIONS)
    arithmetic,
    collections,
    crypto,
    dates,
    encoding,
    files,
    formatting,
    networks,
    text,
    yaml_text,
)
from embedded_agent.hcl.functions.registry import FUNCTIONS
from embedded_agent.hcl.source import Mistake, Refusal, UnknownName, checked
from embedded_agent.hcl.syntax import Call, Node
from embedded_agent.hcl.values import Value
from embedded_agent.model.text import plural

T = TypeVar("T")

_CALL_STEPS = 8


class Scope(Protocol):
    """What a call needs of the evaluator."""

    budget: Budget
    folders: files.Folders | None

    def evaluate(self, node: Node) -> Value: ...

    def evaluate_as(self, conversion: Callable[[Value], T], node: Node, what: str = "") -> T: ...


def call(scope: Scope, node: Call) -> Value:
    if node.name in _FORMS:
        return _FORMS[node.name](scope, node)
    if node.name not in FUNCTIONS:
        known = (*FUNCTIONS, *_FORMS)
        raise UnknownName(f'unknown function "{node.name}"', node.start, node.name, known)
    apply, parameters, rest, cost, wants = FUNCTIONS[node.name]
    given = [(scope.evaluate(each), each.start) for each in node.arguments]
    if node.expands:
        last, at = given.pop()
        given += [(each, at) for each in checked(values.to_sequence, last, at, "before ...")]
    if len(given) < len(parameters) or (len(given) > len(parameters) and not rest):
        takes = "takes at least" if rest else "takes"
        raise Mistake(f"{node.name} {takes} {plural(len(parameters), 'argument')}", node.start)
    conversions = list(parameters)
    if rest:
        conversions += [rest] * (len(given) - len(parameters))
    arguments = [checked(to, *each, node.name) for to, each in zip(conversions, given, strict=True)]
    spend = partial(scope.budget.spend, at=node.start)
    spend(_CALL_STEPS + cost)
    if wants:
        arguments.insert(0, spend if wants == "spend" else scope.folders)
    try:
        result = apply(*arguments)
    except (ValueError, ArithmeticError) as error:
        kind = Refusal if isinstance(error, Excess) else Mistake
        raise kind(f"{node.name}: {error}", node.start) from None
    return values.normalised(result) if isinstance(result, str) else result


def _attempt(scope: Scope, node: Node) -> Value | Mistake:
    try:
        return scope.evaluate(node)
    except (Refusal, UnknownName):  # here we cannot tell what Nomad would make of it
        raise
    except Mistake as mistake:
        scope.budget.spend(FAILURE_STEPS, node.start)
        return mistake


def _try(scope: Scope, node: Call) -> Value:
    result: Value = Mistake("try takes at least 1 argument", node.start)
    for each in node.arguments:
        if not isinstance(result := _attempt(scope, each), Mistake):
            return result
    raise result


def _can(scope: Scope, node: Call) -> Value:
    if len(node.arguments) != 1:
        raise Mistake("can takes 1 argument", node.start)
    return not isinstance(_attempt(scope, node.arguments[0]), Mistake)


def _convert(scope: Scope, node: Call) -> Value:
    if len(node.arguments) != 2:
        raise Mistake("convert takes a value and a type", node.start)
    scope.budget.spend((node.end - node.arguments[1].start) // 4, node.start)
    to = types.read_type(node.arguments[1])
    return scope.evaluate_as(lambda value: types.convert(value, to), node.arguments[0], "convert")


_FORMS = {"try": _try, "can": _can, "convert": _convert}  # these take expressions, not values
