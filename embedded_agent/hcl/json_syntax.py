"""JSON as a syntax tree, for the offsets that the `json` module does not keep."""

import json
import re

from embedded_agent.hcl.numbers import parse_number
from embedded_agent.hcl.scanner import Scanner
from embedded_agent.hcl.source import BYTE_ORDER_MARK, Mistake
from embedded_agent.hcl.syntax import Literal, Node, Object, Tuple
from embedded_agent.hcl.values import Value

_OPENING = re.compile(rf"{BYTE_ORDER_MARK}?\s*\{{")
_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = re.compile(r'"(?>(?:[^"\\\n]++|\\.)*)"')
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_KEYWORD = re.compile(r"true|false|null")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def is_json(text: str) -> bool:
    return _OPENING.match(text) is not None


def parse_json(text: str) -> Node:
    parser = _JsonParser(text)
    node = parser.value()
    if parser.peek():
        raise parser.expected("nothing more")
    return node


def members(node: Object) -> list[tuple[str, Node, Node]]:
    """Each member's name, with the nodes of its key and its value."""
    return [(key.value, key, value) for key, value in node.items if isinstance(key, Literal)]


def plain(node: Node) -> Value:
    """The value of a tree that holds only literals. Of a repeated key, the last counts."""
    if isinstance(node, Object):
        return {name: plain(value) for name, _, value in members(node)}
    if isinstance(node, Tuple):
        return [plain(each) for each in node.items]
    assert isinstance(node, Literal)
    return node.value


def one_or_many(node: Node) -> list[Node]:
    """Where JSON stands for HCL, a repeated block is a list."""
    return node.items if isinstance(node, Tuple) else [node]


class _JsonParser(Scanner):
    def peek(self) -> str:
        self.take_match(_SPACE)
        return self.text[self.at : self.at + 1]

    def value(self) -> Node:
        ahead, start = self.peek(), self.at
        if ahead in ("{", "["):
            return self._container(ahead)
        try:
            if token := self.take_match(_STRING):
                return Literal(start, self.at, _LONE_SURROGATE.sub("\ufffd", json.loads(token)))
            if token := self.take_match(_NUMBER):
                return Literal(start, self.at, parse_number(token))
        except json.JSONDecodeError as error:
            raise Mistake("this must be escaped in a JSON string", start + error.pos) from None
        except ValueError:
            raise Mistake("this number is too large or too small", start) from None
        if token := self.take_match(_KEYWORD):
            return Literal(start, self.at, json.loads(token))
        if ahead == '"':
            raise Mistake('this string is not closed on its line: a " is missing', start)
        raise self.expected("a JSON value")

    def _container(self, opener: str) -> Node:
        node = Object(self.at, 0, []) if opener == "{" else Tuple(self.at, 0, [])
        closer = "}" if opener == "{" else "]"
        self.at += 1
        outer = self.enter(multiline=True)
        while not self.take(closer):
            if node.items:
                self.expect(",", f"or {closer}")
            if isinstance(node, Tuple):
                node.items.append(self.value())
                continue
            if self.peek() != '"':
                raise self.expected("a JSON key in double quotes")
            key = self.value()
            self.expect(":", "after the key")
            node.items.append((key, self.value()))
        self.leave(outer)
        node.end = self.at
        return node
