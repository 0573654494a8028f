"""From a `job` block to the API's form of it, led by the schema."""

from collections.abc import Callable
from functools import cache
from typing import Any

from embedded_agent.hcl import bodies, values
from embedded_agent.hcl.bodies import Instance
from embedded_agent.hcl.durations import parse_duration
from embedded_agent.hcl.evaluator import Scope
from embedded_agent.hcl.source import Mistake, checked
from embedded_agent.hcl.syntax import Attribute, Body, Object
from embedded_agent.jobspec.decoding import shorthands
from embedded_agent.jobspec.schema import INTEGERS, KINDS, Field
from embedded_agent.model.job import Spec


class Decoder:
    """With `lenient`, it passes over the names that it does not know."""

    def __init__(self, lenient: bool = False) -> None:
        self._lenient = lenient
        self._instances: dict[int, tuple[Spec, Instance]] = {}

    def instance_of(self, block: Spec) -> Instance | None:
        """The text that a part of the result was decoded from."""
        found = self._instances.get(id(block))
        return found[1] if found else None

    def block(self, instance: Instance, kind_name: str) -> Spec:
        kind, block = KINDS[kind_name], instance.block
        spec = dict(kind.unset)
        self._instances[id(spec)] = spec, instance
        if kind.label:
            spec[kind.label] = block.labels[0]
        for attribute in block.body.attributes.values():
            if field := kind.arguments.get(attribute.name):
                spec[field.name] = _argument(instance.scope, attribute, field)
            elif not self._lenient:
                raise bodies.misplaced(attribute, block.name, kind.arguments, kind.blocks)
        for written in block.body.blocks:
            if field := kind.blocks.get(bodies.name_of(written)):
                for child in bodies.instances(written, instance):
                    self._nest(spec, field, child)
            elif not self._lenient:
                raise bodies.misplaced(written, block.name, kind.arguments, kind.blocks)
        for name in kind.required:
            bodies.required(block, name)
        kind.drop_omitted(spec)
        shorthands.expand(kind_name, spec, lambda part: self._instances[id(part)][1])
        return spec

    def _nest(self, spec: Spec, field: Field, child: Instance) -> None:
        block, earlier = child.block, spec.get(field.name)
        bodies.check_labels(block, field.labels)
        if field.holds_blocks and field.type[0] == "[":
            spec[field.name] = earlier or []
            spec[field.name].append(self.block(child, field.item))
        elif field.holds_blocks and field.type[0] == "{":
            spec[field.name] = earlier or {}
            spec[field.name][block.labels[0]] = self.block(child, field.item)
        elif earlier is not None and "last" not in field.notes:
            raise Mistake(f"only one {block.name} block is allowed here", block.start)
        elif field.holds_blocks:
            spec[field.name] = self.block(child, field.item)
        else:
            spec[field.name] = _map(child.scope, block.body, field)


def _argument(scope: Scope, attribute: Attribute, field: Field) -> Any:
    conversion = _conversion(field.type)
    value = scope.evaluate(attribute.value)
    if value is None and "nullable" in field.notes:
        return field.zero
    return checked(conversion, value, attribute.value.start, attribute.name)


def _map(scope: Scope, body: Body, field: Field) -> dict[str, Any]:
    if field.item == "any":
        settings = checked(values.to_plain, _free_form(scope, body), body.start)
        return {name: value for name, value in settings.items() if value is not None}
    if body.blocks:
        raise Mistake(f"{field.hcl} holds only NAME = VALUE, and no block", body.blocks[0].start)
    conversion = _conversion(field.type[1:-1])
    pairs = sorted(body.attributes.items())
    return {name: scope.evaluate_as(conversion, each.value, name) for name, each in pairs}


def _free_form(scope: Scope, body: Body) -> dict[str, values.Value]:
    """A driver's `config`, where blocks and literal maps become lists of maps."""
    result: dict[str, values.Value] = {}
    for block in body.blocks:
        scope.budget.spend(1 + len(block.labels), block.start)
        value = _free_form(scope, block.body)
        for label in reversed(block.labels):
            value = {label: [value]}
        result.setdefault(block.name, []).append(value)
    for name, attribute in body.attributes.items():
        value = scope.evaluate(attribute.value)
        result.setdefault(name, [value] if isinstance(attribute.value, Object) else value)
    return result


@cache
def _conversion(type_: str) -> Callable[[values.Value], Any]:
    """For one of the schema's types. What it returns raises ValueError."""
    if type_.startswith("duration"):
        return _duration
    if type_ in INTEGERS:
        return lambda value: _within(values.to_integer(value), INTEGERS[type_])
    if type_ in ("string", "bool"):
        return values.to_string if type_ == "string" else values.to_bool
    inner = _conversion(type_[:-1] if type_[-1] == "?" else type_[1:-1])

    def unless_null(value: values.Value) -> Any:
        if value is None:
            return None
        if type_[0] == "[":
            return [inner(each) for each in values.to_sequence(value)]
        if type_[0] == "{":
            return {key: inner(each) for key, each in sorted(values.to_mapping(value).items())}
        return inner(value)

    return unless_null


def _duration(value: values.Value) -> int:
    if isinstance(value, str):
        return parse_duration(value)
    if values.kind_of(value) != "number":
        raise ValueError(f'expected a duration such as "30s", not {values.describe(value)}')
    return _within(values.to_integer(value), INTEGERS["duration"])


def _within(number: int, allowed: range) -> int:
    if number not in allowed:
        raise ValueError(f"expected a whole number from {allowed[0]:,} to {allowed[-1]:,}")
    return number
