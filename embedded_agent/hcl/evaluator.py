"""From expressions to values, within a budget of work."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeVar

from embedded_agent.hcl import syntax, types, values
from embedded_agent.hcl.budget import EXPRESSION_STEPS, FAILURE_STEPS, ITERATION_STEPS, Budget
from embedded_agent.hcl.functions.calls import call
from embedded_agent.hcl.functions.files import Folders
from embedded_agent.hcl.numbers import Number, rounded
from embedded_agent.hcl.source import Misspelling, Mistake, Refusal, checked
from embedded_agent.hcl.syntax import Node
from embedded_agent.hcl.values import Value

T = TypeVar("T")


class Scope:
    """The names that an expression can see.

    `folders` are those that `file()` may read. If it is None, no function may be called at all.
    """

    def __init__(
        self,
        budget: Budget,
        names: Mapping[str, Value] | None = None,
        folders: Folders | None = None,
        unknown: Callable[[syntax.Reference], str] | None = None,
    ) -> None:
        self.budget, self.names, self.folders, self._unknown = budget, names or {}, folders, unknown

    def having(self, names: Mapping[str, Value]) -> Scope:
        return Scope(self.budget, {**self.names, **names}, self.folders, self._unknown)

    def evaluate(self, node: Node) -> Value:
        self.budget.spend(EXPRESSION_STEPS, node.start)
        return _EVALUATORS[type(node)](self, node)

    def evaluate_as(self, conversion: Callable[[Value], T], node: Node, what: str = "") -> T:
        return checked(conversion, self.evaluate(node), node.start, what)

    def _literal(self, node: syntax.Literal) -> Value:
        return self.budget.counted(node.value, node.start)

    def _parentheses(self, node: syntax.Parentheses) -> Value:
        return self.evaluate(node.inner)

    def _embedded(self, node: syntax.Embedded) -> Value:
        try:
            return self.evaluate(node.inner)
        except Mistake as mistake:
            mistake.at = node.start
            raise

    def _tuple(self, node: syntax.Tuple) -> Value:
        return [self.evaluate(each) for each in node.items]

    def _object(self, node: syntax.Object) -> Value:
        return {self.evaluate_as(values.to_string, k): self.evaluate(v) for k, v in node.items}

    def _reference(self, node: syntax.Reference) -> Value:
        if node.name in self.names:
            value = self._follow(self.names[node.name], node.steps, node.name)
        elif self._unknown:
            value = self._follow(self._unknown(node), node.steps[len(node.fixed_keys) :])
        else:
            raise Mistake("expected a value here, not a name; text needs quotes", node.start)
        # Every reuse of a value comes through here, so none can grow past the budget unseen.
        return self.budget.counted(value, node.start)

    def _access(self, node: syntax.Access) -> Value:
        return self._follow(self.evaluate(node.target), node.steps)

    def _follow(
        self, value: Value, steps: Sequence[syntax.Step | syntax.Splat], root: str = ""
    ) -> Value:
        for step in steps:
            if isinstance(step, syntax.Step):
                key = self.evaluate(step.key)
                try:
                    value = values.element_of(value, key)
                except ValueError as error:
                    if isinstance(value, dict) and isinstance(key, str):
                        message = f"there is no {root}.{key[:80]}" if root else str(error)
                        raise Misspelling(message, step.start, key, value) from None
                    raise Mistake(str(error), step.start) from None
            else:
                elements = _splatted(value)
                self.budget.spend(len(elements), step.start)
                kind = values.List if isinstance(value, values.List | values.Set) else list
                value = kind(self._follow(each, step.steps) for each in elements)
            root = ""
        return value

    def _call(self, node: syntax.Call) -> Value:
        if self.folders is None:
            raise Mistake("a variable's value cannot call a function; a local can", node.start)
        return self.budget.counted(call(self, node), node.start)

    def _unary(self, node: syntax.Unary) -> Value:
        if node.operator == "!":
            return not self.evaluate_as(values.to_bool, node.operand)
        return -self.evaluate_as(values.to_number, node.operand)

    def _operation(self, node: syntax.Operation) -> Value:
        result = self.evaluate(node.first)
        for symbol, operand in node.rest:
            conversion, apply = _OPERATORS[symbol]
            left = checked(conversion, result, node.start, f"left of {symbol}")
            right = self.evaluate_as(conversion, operand, f"right of {symbol}")
            try:
                result = self.budget.counted(apply(left, right), operand.start)
            except ZeroDivisionError:
                raise Refusal("this divides by zero", operand.start) from None
            except ValueError as error:
                raise Refusal(str(error), operand.start) from None
        return result

    def _conditional(self, node: syntax.Conditional) -> Value:
        holds = self.evaluate_as(values.to_bool, node.condition, "the condition")
        taken, other = (node.if_true, node.if_false) if holds else (node.if_false, node.if_true)
        result = self.evaluate(taken)
        try:
            alternative = self.evaluate(other)  # only for its type: `true ? 1 : "a"` is "1"
        except Mistake:
            self.budget.spend(FAILURE_STEPS, other.start)
            return result
        return checked(types.unified, [result, alternative], node.if_true.start, "the results")[0]

    def _iterations(self, node: syntax.For) -> Iterator[Scope]:
        for key, value in self.evaluate_as(values.entries, node.collection):
            self.budget.spend(ITERATION_STEPS, node.start)
            scope = self.having({node.key_name: key, node.value_name: value})
            if not node.condition or scope.evaluate_as(values.to_bool, node.condition):
                yield scope

    def _for(self, node: syntax.For) -> Value:
        if node.key is None:
            return [scope.evaluate(node.value) for scope in self._iterations(node)]
        result: dict[str, Value] = {}
        for scope in self._iterations(node):
            key, value = scope.evaluate_as(values.to_string, node.key), scope.evaluate(node.value)
            if node.groups:
                result.setdefault(key, []).append(value)
            elif key in result:
                message = "two elements have the same key; ... after the value would group them"
                raise Mistake(message, node.key.start)
            else:
                result[key] = value
        return result

    def _template(self, node: syntax.Template) -> Value:
        parts = [self.evaluate_as(values.to_string, part) for part in node.parts]
        return values.normalised("".join(parts))

    def _join(self, node: syntax.Join) -> Value:
        return "".join(self._for(node.loop))


def _splatted(value: Value) -> list[Value]:
    """A splat takes null as no elements, and any other single value as one."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def _remainder(left: Number, right: Number) -> Number:
    return rounded(left - right * int(Fraction(left) / right)) if right else left


_OPERATORS: dict[str, tuple[Callable[[Value], Value], Callable[[Value, Value], Value]]] = {
    "||": (values.to_bool, operator.or_),
    "&&": (values.to_bool, operator.and_),
    "==": (values.anything, values.equal),
    "!=": (values.anything, lambda left, right: not values.equal(left, right)),
    "<": (values.to_number, operator.lt),
    "<=": (values.to_number, operator.le),
    ">": (values.to_number, operator.gt),
    ">=": (values.to_number, operator.ge),
    "+": (values.to_number, lambda left, right: rounded(left + right)),
    "-": (values.to_number, lambda left, right: rounded(left - right)),
    "*": (values.to_number, lambda left, right: rounded(left * right)),
    "/": (values.to_number, lambda left, right: rounded(Fraction(left) / right)),
    "%": (values.to_number, _remainder),
}
_EVALUATORS: dict[type, Callable[[Scope, Any], Value]] = {
    syntax.Literal: Scope._literal,
    syntax.Parentheses: Scope._parentheses,
    syntax.Embedded: Scope._embedded,
    syntax.Tuple: Scope._tuple,
    syntax.Object: Scope._object,
    syntax.Reference: Scope._reference,
    syntax.Access: Scope._access,
    syntax.Call: Scope._call,
    syntax.Unary: Scope._unary,
    syntax.Operation: Scope._operation,
    syntax.Conditional: Scope._conditional,
    syntax.For: Scope._for,
    syntax.Template: Scope._template,
    syntax.Join: Scope._join,
}
