"""HCL's own JSON syntax, `{"job": {"NAME": ...}}`, turned into the tree of the native syntax.

JSON does not tell a block from a map, so the schema has to.
"""

from collections.abc import Callable, Iterator

from embedded_agent.hcl import templates
from embedded_agent.hcl.json_syntax import members, one_or_many
from embedded_agent.hcl.parser import Parser, parse_expression
from embedded_agent.hcl.source import Mistake
from embedded_agent.hcl.syntax import (
    Attribute,
    Block,
    Body,
    Embedded,
    Literal,
    Node,
    Object,
    Parentheses,
    Tuple,
)
from embedded_agent.jobspec.schema import KINDS

# For each block that the schema does not describe: the labels and the kind of its own blocks.
_FILE, _VARIABLE, _ARGUMENTS = "(file)", "(variable)", "(arguments)"
_OUTSIDE_THE_JOB = {
    _FILE: {
        "job": (1, "Job"),
        "variable": (1, _VARIABLE),
        "variables": (0, _ARGUMENTS),
        "locals": (0, _ARGUMENTS),
    },
    _VARIABLE: {"validation": (0, _ARGUMENTS)},
    _ARGUMENTS: {},
}


def is_hcl_json(top: Object) -> bool:
    """Tells this syntax from the API's JSON, whose `job` holds plain values such as an ID."""
    jobs = [node for name, _, each in members(top) if name == "job" for node in one_or_many(each)]
    inner = [each for job in jobs if isinstance(job, Object) for each in members(job)]
    return bool(inner) and not any(isinstance(v, Literal) for name, _, v in inner if name != "//")


def file_body(top: Object) -> Body:
    return _body(top, _FILE)


def _nested(kind: str, name: str) -> tuple[int, str] | None:
    if kind in _OUTSIDE_THE_JOB:
        return _OUTSIDE_THE_JOB[kind].get(name)
    if kind not in KINDS:  # the body of a dynamic block, which is named after its content
        return (0, kind.removeprefix("dynamic ")) if name == "content" else None
    if field := KINDS[kind].blocks.get(name):
        return field.labels, field.item if field.holds_blocks else _ARGUMENTS
    return None


def _body(node: Object, kind: str) -> Body:
    body = Body(node.start, node.end, {}, [])
    for name, key, value in members(node):
        if name == "dynamic" and kind in KINDS:
            for labels, each in _labelled(value, 1):
                content = (_nested(kind, labels[0]) or (0, _ARGUMENTS))[1]
                inner = _body(each, f"dynamic {content}")
                body.blocks.append(Block(key.start, each.end, name, labels, inner))
        elif nested := _nested(kind, name):
            for labels, each in _labelled(value, nested[0]):
                body.blocks.append(Block(key.start, each.end, name, labels, _body(each, nested[1])))
        elif name in body.attributes:
            raise Mistake(f'"{name}" is already set in this block', key.start)
        elif name != "//":
            body.attributes[name] = Attribute(key.start, value.end, name, _value(kind, name, value))
    return body


def _labelled(node: Node, count: int) -> Iterator[tuple[list[str], Object]]:
    for each in one_or_many(node):
        if isinstance(each, Literal) and each.value is None:
            continue
        if not isinstance(each, Object):
            raise Mistake("expected an object, as this is a block", each.start)
        if not count:
            yield [], each
            continue
        for label, _, value in members(each):
            for labels, inner in _labelled(value, count - 1):
                yield [label, *labels], inner


def _value(kind: str, name: str, node: Node) -> Node:
    is_bare = (kind, name) == (_VARIABLE, "type") or (kind not in KINDS and name == "iterator")
    if is_bare and kind != _ARGUMENTS and isinstance(node, Literal):
        return _within(node, parse_expression)
    if kind == _VARIABLE:
        return node
    # In parentheses, a map in a driver's config stays a map, as Nomad has it in this syntax.
    value = _templated(node)
    return Parentheses(node.start, node.end, value) if isinstance(value, Object) else value


def _templated(node: Node) -> Node:
    if isinstance(node, Object):
        return Object(node.start, node.end, [(_templated(k), _templated(v)) for k, v in node.items])
    if isinstance(node, Tuple):
        return Tuple(node.start, node.end, [_templated(each) for each in node.items])
    if isinstance(node, Literal) and isinstance(node.value, str) and "{" in node.value:
        return Embedded(node.start, node.end, _within(node, lambda t: templates.bare(Parser(t))))
    return node


def _within(string: Literal, parse: Callable[[str], Node]) -> Node:
    try:
        return parse(str(string.value))
    except Mistake as mistake:
        mistake.at = string.start
        raise
