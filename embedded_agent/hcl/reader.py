"""Nomad's agent configuration, which is the older HCL 1, or JSON.

That dialect has no expressions and a looser layout: keys may be quoted or repeated, and commas
and line ends may come anywhere.
"""

import json
import re
import textwrap
from typing import Any

from embedded_agent.hcl.json_syntax import is_json, members, one_or_many, parse_json, plain
from embedded_agent.hcl.numbers import parse_number
from embedded_agent.hcl.scanner import Scanner
from embedded_agent.hcl.source import Mistake, Source
from embedded_agent.hcl.syntax import Literal, Node, Object, Tuple
from embedded_agent.hcl.values import to_plain
from embedded_agent.model.errors import InputError

_KEY = re.compile(r"[^\W\d][\w.-]*")
_STRING = re.compile(r'"(?>(?:[^"\\\n$]++|\\.|\$\{[^{}\n]{0,999}\}|\$)*)"')
_STRING_PART = re.compile(r'\$\{[^{}\n]{0,999}\}|\\(?:u[0-9a-fA-F]{4}|["\\nrtbf])')
_NUMBER = re.compile(r"-?(?:0[xX][0-9a-fA-F]{1,16}|[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")
_HEREDOC = re.compile(r"<<(-?)(\w+)\r?\n(.*?)^[ \t]*\2(?=\r?$)", re.DOTALL | re.MULTILINE)


class Section:
    """The whole file, or one block of it."""

    def __init__(self, source: Source, node: Object) -> None:
        self._source, self._node = source, node
        self.values: dict[str, Any] = to_plain(plain(node))  # of a repeated key, the last

    def sections(self, name: str) -> list["Section"]:
        """The blocks or maps of that name, in order. A block's label is one more level."""
        found = [value for key, _, value in members(self._node) if key == name]
        nodes = [node for each in found for node in one_or_many(each)]
        return [Section(self._source, node) for node in nodes if isinstance(node, Object)]

    def error(self, message: str, key: str = "") -> InputError:
        places = {name: value.start for name, _, value in members(self._node)}
        return self._source.error(message, places.get(key, self._node.start))


def read_plain(text: str, path: str) -> Section:
    source = Source(path, text, secret=True)  # it holds tokens and keys
    with source.blamed():
        tree = parse_json(text) if is_json(text) else _PlainParser(text).pairs(None)
        assert isinstance(tree, Object)
        return Section(source, tree)


class _PlainParser(Scanner):
    def pairs(self, brace: int | None) -> Object:
        node = Object(brace or 0, 0, [])
        outer = self.enter(multiline=True)
        while not self._ends(brace):
            if not self.peek():
                raise Mistake("this block is never closed: a } is missing", node.start)
            node.items.append(self._pair("the name of a setting or a block"))
            self.take(",")
        self.leave(outer)
        return node

    def _ends(self, brace: int | None) -> bool:
        """A block ends at its closing brace, and the file where its text does."""
        return not self.peek() if brace is None else self.take("}")

    def _pair(self, wanted: str) -> tuple[Node, Node]:
        start = self.at
        key = self._string() if self.peek() == '"' else self.take_match(_KEY)
        if self.at == start:
            raise self.expected(wanted)
        if self.take("=") or self.peek() == "{":
            return Literal(start, start, key), self._value()
        outer = self.enter(multiline=True)
        labelled = Object(start, 0, [self._pair("= or {")])
        self.leave(outer)
        if not isinstance(labelled.items[0][1], Object):
            raise Mistake(f'expected = or {{ after "{key}"', start)
        return Literal(start, start, key), labelled

    def _value(self) -> Node:
        ahead, start = self.peek(), self.at
        if self.take("{"):
            return self.pairs(start)
        if self.take("["):
            outer, items = self.enter(multiline=True), []
            while not self.take("]"):
                items.append(self._value())
                if self.peek() != "]":
                    self.expect(",", "or ]")
            self.leave(outer)
            return Tuple(start, self.at, items)
        value = self._string() if ahead == '"' else self._scalar()
        return Literal(start, self.at, value)

    def _scalar(self) -> Any:
        if heredoc := _HEREDOC.match(self.text, self.at):
            self.at = heredoc.end()
            return textwrap.dedent(heredoc[3]) if heredoc[1] else heredoc[3]
        if digits := self.take_match(_NUMBER):
            try:
                return int(digits, 16) if "x" in digits.lower() else parse_number(digits)
            except ValueError:
                raise Mistake("this number is too large or too small", self.at) from None
        if self.take_word("true"):
            return True
        if self.take_word("false"):
            return False
        raise self.expected("a string in double quotes, a number, true, false or a list")

    def _string(self) -> str:
        token = self.take_match(_STRING)
        if not token:
            raise Mistake('this string is not closed on its line: a " is missing', self.at)

        def meaning(part: re.Match[str]) -> str:
            return part[0] if part[0][0] == "$" else str(json.loads(f'"{part[0]}"'))

        return _STRING_PART.sub(meaning, token[1:-1])
