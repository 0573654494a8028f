"""HCL's native syntax, by recursive descent. It stops at the first thing that it cannot use."""

import re

from embedded_agent.hcl import syntax, templates
from embedded_agent.hcl.numbers import parse_number
from embedded_agent.hcl.scanner import Scanner
from embedded_agent.hcl.source import Mistake
from embedded_agent.hcl.syntax import Attribute, Block, Body, Literal, Node, Splat, Step

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_OPERATOR = re.compile(r"\|\||&&|[=!<>]=|[-+*<>%]|/(?!\*)")
_LEVELS = ("||", "&&", "== !=", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {each: level for level, group in enumerate(_LEVELS) for each in group.split()}
_KEYWORDS = {"true": True, "false": False, "null": None}


def parse_file(text: str) -> Body:
    return Parser(text).body(None)


def parse_expression(text: str) -> Node:
    parser = Parser(text)
    parser.multiline = True
    node = parser.expression()
    if parser.peek():
        raise parser.expected("nothing more")
    return node


class Parser(Scanner):
    def body(self, brace: int | None) -> Body:
        """What follows an opening brace, or the whole file."""
        body = Body(brace or 0, 0, {}, [])
        while (ahead := self.peek_past_lines()) != ("" if brace is None else "}"):
            if not ahead and brace is not None:
                raise Mistake("this block is never closed: a } is missing", brace)
            if ahead == "}":
                raise Mistake("this } closes no block", self.at)
            self._item(body)
            if not self.at_line_end():
                raise self.expected("a new line")
        body.end = self.at = self.at + len(ahead)
        return body

    def _item(self, body: Body, blocks: bool = True) -> None:
        start, name = self.at, self.name()
        if not name:
            quoted = ", with no quotes" if self.peek() == '"' else ""
            raise self.expected(f"the name of an argument or a block{quoted}")
        if self.take("="):
            value = self.expression()
            if name in body.attributes:
                raise Mistake(f'"{name}" is already set in this block', start)
            body.attributes[name] = Attribute(start, value.end, name, value)
        elif blocks:
            body.blocks.append(self._block(start, name))
        else:
            raise self.expected("=, as a block on one line can hold only one argument")

    def _block(self, start: int, name: str) -> Block:
        labels = []
        while not self.take("{"):
            if self.peek() == '"':
                label = templates.quoted(self)
                if not isinstance(label, Literal):
                    raise Mistake("a block's label cannot hold ${ } or %{ }", label.start)
                labels.append(label.value)
            elif word := self.name():
                labels.append(word)
            elif labels:
                raise self.expected(f'{{ to open the block, or = after "{name}"')
            else:
                raise self.expected(f'= or {{ after "{name}"')
        brace, outer = self.at - 1, self.enter(multiline=False)
        if self.at_line_end() or self.peek() == "}":
            body = self.body(brace)
        else:
            body = Body(brace, 0, {}, [])
            self._item(body, blocks=False)
            self.expect("}", "after the one argument of a block on one line")
            body.end = self.at
        self.leave(outer)
        return Block(start, body.end, name, labels, body)

    def expression(self) -> Node:
        condition = self._operation(0)
        if not self.take("?"):
            return condition
        outer = self.enter(self.multiline)
        if_true = self.expression()
        self.expect(":", "and the value for a false condition")
        if_false = self.expression()
        self.leave(outer)
        return syntax.Conditional(condition.start, if_false.end, condition, if_true, if_false)

    def _operation(self, lowest: int) -> Node:
        first, rest = self._term(), []
        while self.peek() and (match := _OPERATOR.match(self.text, self.at)):
            if _PRECEDENCE[match[0]] < lowest:
                break
            self.at = match.end()
            rest.append((match[0], self._operation(_PRECEDENCE[match[0]] + 1)))
        return syntax.Operation(first.start, rest[-1][1].end, first, rest) if rest else first

    def _term(self) -> Node:
        ahead, start = self.peek(), self.at
        node: Node
        if ahead == '"':
            node = templates.quoted(self)
        elif digits := self.take_match(_NUMBER):
            node = self._number(digits)
        elif name := self.name():
            node = self._named(start, name)
        elif ahead in ("-", "!"):
            self.at += 1
            outer = self.enter(self.multiline)
            operand = self._term()
            self.leave(outer)
            return syntax.Unary(start, operand.end, ahead, operand)
        elif ahead in ("(", "[", "{"):
            node = self._bracketed(ahead)
        elif self.text.startswith("<<", start):
            return templates.heredoc(self)
        else:
            raise self.expected("a value")
        if self.peek() not in (".", "[") or not (steps := self._steps()):
            return node
        if isinstance(node, syntax.Reference):
            return syntax.Reference(start, steps[-1].end, node.name, steps, self.text)
        return syntax.Access(start, steps[-1].end, node, steps)

    def _number(self, digits: str) -> Literal:
        start = self.at - len(digits)
        try:
            return Literal(start, self.at, parse_number(digits))
        except ValueError:
            raise Mistake("this number is too large or too small", start) from None

    def _named(self, start: int, name: str) -> Node:
        end = self.at
        if self.take("("):
            outer = self.enter(multiline=True)
            arguments = self._separated(")")
            expands = bool(arguments) and self.take("...")
            self.expect(")", "or a comma")
            self.leave(outer)
            return syntax.Call(start, self.at, name, arguments, expands)
        if name in _KEYWORDS:
            return Literal(start, end, _KEYWORDS[name])
        return syntax.Reference(start, end, name, [], self.text)

    def _separated(self, closer: str) -> list[Node]:
        items = []
        while self.peek() != closer:
            items.append(self.expression())
            if not self.take(","):
                break
        return items

    def _bracketed(self, opener: str) -> Node:
        start = self.at
        self.at += 1
        outer = self.enter(multiline=True)
        node: Node
        if opener == "(":
            node = syntax.Parentheses(start, 0, self.expression())
            self.expect(")")
        elif self.take_word("for"):
            node = self._for(start, makes_object=opener == "{")
        elif opener == "[":
            node = syntax.Tuple(start, 0, self._separated("]"))
            self.expect("]", "or a comma")
        else:
            node = syntax.Object(start, 0, self._pairs())
        node.end = self.at
        self.leave(outer)
        return node

    def _pairs(self) -> list[tuple[Node, Node]]:
        self.multiline, pairs = False, []
        while self.peek_past_lines() != "}":
            key = self._key()
            if not (self.take("=") or self.take(":")):
                raise self.expected("= after the key")
            pairs.append((key, self.expression()))
            if not (self.take(",") or self.peek() == "}" or (self.peek() and self.at_line_end())):
                raise self.expected("a comma, a new line or }")
        self.at += 1
        return pairs

    def _key(self) -> Node:
        key = self.expression()
        if isinstance(key, syntax.Reference) and len(key.fixed_keys) == len(key.steps):
            if key.steps:
                message = "a key with dots needs quotes, or parentheses if it names a value"
                raise Mistake(message, key.start)
            return Literal(key.start, key.end, key.name)
        if isinstance(key, Literal) and key.value is None:
            return Literal(key.start, key.end, "null")
        return key

    def loop_header(self) -> tuple[str, str, Node]:
        """What follows the word `for`: the key's name if any, the value's, and the collection."""
        names = [self.name()]
        if self.take(","):
            names.append(self.name())
        if not all(names):
            raise self.expected("a name for each element")
        if not self.take_word("in"):
            raise self.expected('"in"')
        key_name = names[0] if len(names) == 2 else ""
        return key_name, names[-1], self.expression()

    def _for(self, start: int, makes_object: bool) -> Node:
        header, key = self.loop_header(), None
        self.expect(":", "after the collection")
        if makes_object:
            key = self.expression()
            self.expect("=>", "after the key")
        value = self.expression()
        groups = makes_object and self.take("...")
        condition = self.expression() if self.take_word("if") else None
        self.expect("}" if makes_object else "]", "to end the for expression")
        return syntax.For(start, 0, *header, key, value, condition, groups)

    def _steps(self, dots_only: bool = False) -> list[Step | Splat]:
        steps: list[Step | Splat] = []
        while (ahead := self.peek()) == "." or (ahead == "[" and not dots_only):
            start = self.at
            if self.text.startswith("...", start):
                break
            self.at += 1
            outer = self.enter(self.multiline or ahead == "[")
            key: Node | None = None
            if not self.take("*"):
                key = self._dotted() if ahead == "." else self.expression()
            if ahead == "[":
                self.expect("]")
            end, self.multiline = self.at, outer
            if key is None:
                # `.*` reaches only over the names that follow it, and `[*]` over everything.
                inner = self._steps(dots_only=ahead == ".")
                steps.append(Splat(start, inner[-1].end if inner else end, inner))
            else:
                steps.append(Step(start, end, key))
            self.leave(outer)
        return steps

    def _dotted(self) -> Literal:
        start = self.at
        if digits := self.take_match(_NUMBER):
            if "." in digits:
                raise Mistake("positions that follow each other are written [0][1]", start)
            return self._number(digits)
        if name := self.name():
            return Literal(start, self.at, name)
        raise self.expected("a name after the dot")
