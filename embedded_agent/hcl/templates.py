"""Strings and heredocs: their escapes, `${ }`, `%{ }`, `~` and indentation."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from embedded_agent.hcl import syntax
from embedded_agent.hcl.source import Mistake
from embedded_agent.hcl.syntax import Literal, Node
from embedded_agent.hcl.values import normalised

if TYPE_CHECKING:
    from embedded_agent.hcl.parser import Parser

_MARKS = r"\$\$\{|%%\{|[$%](?!\{)"
_PLAIN = re.compile(r'"[^"\\$%\r\n]*+"')
_QUOTED_TEXT = re.compile(rf'(?>(?:[^"\\$%\r\n]++|\\[^\r\n]|{_MARKS})+)')
_LINE_OF_TEXT = re.compile(rf"(?>(?:[^$%\n]++|{_MARKS})*)\n?")
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|\$\$\{|%%\{")
_ESCAPES = {
    r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"', r"\\": "\\", "$${": "${", "%%{": "%{"
}  # fmt: skip
_HEREDOC = re.compile(r"<<(-?)([^\W\d][\w-]*)\r?\n")


class _Sequence(NamedTuple):
    """One `${ }`, whose keyword is `$`, or one `%{ }`."""

    start: int
    keyword: str
    content: Any
    strips_before: bool
    strips_after: bool


_Piece = str | _Sequence


def quoted(parser: Parser) -> Node:
    start = parser.at
    if plain := parser.take_match(_PLAIN):  # most strings are, so this is for speed
        return Literal(start, parser.at, normalised(plain[1:-1]))
    parser.at += 1
    pieces: list[_Piece] = []
    while (ahead := parser.text[parser.at : parser.at + 1]) != '"':
        if text := parser.take_match(_QUOTED_TEXT):
            pieces.append(_unescaped(text, parser.at - len(text)))
        elif ahead in ("$", "%"):
            pieces.append(_sequence(parser))
        else:
            raise Mistake('this string is not closed on its line: a " is missing', start)
    parser.at += 1
    return _assembled(parser, start, _stripped(pieces))


def heredoc(parser: Parser) -> Node:
    start, opening = parser.at, _HEREDOC.match(parser.text, parser.at)
    if not opening:
        raise Mistake("a heredoc opens with <<NAME or <<-NAME, and nothing after it", start)
    parser.at = opening.end()
    pieces: list[_Piece] = []
    while True:
        line = parser.take_match(_LINE_OF_TEXT)
        ends_file = parser.at == len(parser.text)
        if line.strip() == opening[2] and (line.endswith("\n") or ends_file):
            parser.at -= len(line) - len(line.rstrip("\r\n"))
            break
        if ends_file:
            first = parser.text.count("\n", 0, start) + 1
            message = f"the heredoc of line {first} never ends: no line holds only {opening[2]}"
            raise Mistake(message, parser.at)
        _finish_line(parser, line, pieces)
    pieces = _stripped(pieces)
    return _assembled(parser, start, _unindented(pieces) if opening[1] else pieces)


def bare(parser: Parser) -> Node:
    """The whole text as a template, as HCL's JSON syntax reads a string."""
    pieces: list[_Piece] = []
    while parser.at < len(parser.text):
        _finish_line(parser, parser.take_match(_LINE_OF_TEXT), pieces)
    return _assembled(parser, 0, _stripped(pieces))


def _finish_line(parser: Parser, text: str, pieces: list[_Piece]) -> None:
    while True:
        if text:
            pieces.append(text.replace("$${", "${").replace("%%{", "%{"))
        if text.endswith("\n") or parser.at == len(parser.text):
            return
        pieces.append(_sequence(parser))
        text = parser.take_match(_LINE_OF_TEXT)


def _unescaped(text: str, start: int) -> str:
    def meaning(match: re.Match[str]) -> str:
        if match[0] in _ESCAPES:
            return _ESCAPES[match[0]]
        code = int(match[0][2:] or "-1", 16)
        if 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF:
            return chr(code)
        raise Mistake(rf"{match[0]} is no escape; a backslash is written \\", start + match.start())

    return _ESCAPE.sub(meaning, text)


def _sequence(parser: Parser) -> _Sequence:
    start = parser.at
    strips_before = parser.text.startswith("~", start + 2)
    parser.at += 3 if strips_before else 2
    outer = parser.enter(multiline=True)
    keyword = "$" if parser.text[start] == "$" else parser.name()
    content: Any = None
    if keyword in ("$", "if"):
        content = parser.expression()
    elif keyword == "for":
        content = parser.loop_header()
    elif keyword not in ("else", "endif", "endfor"):
        raise Mistake("expected if, else, endif, for or endfor; a plain %{ is written %%{", start)
    strips_after = parser.take("~}")
    if not (strips_after or parser.take("}")):
        mark = parser.text[start]
        mistake = parser.expected(f"}} to close the {mark}{{")
        raise Mistake(f"{mistake}; a plain {mark}{{ is written {mark * 2}{{", mistake.at)
    parser.leave(outer)
    return _Sequence(start, keyword, content, strips_before, strips_after)


def _stripped(pieces: list[_Piece]) -> list[_Piece]:
    """A `~` takes the space from the piece of text beside it, which is at most one line."""
    for position, piece in enumerate(pieces):
        if isinstance(piece, str):
            continue
        if piece.strips_before and position and isinstance(text := pieces[position - 1], str):
            pieces[position - 1] = text.rstrip()
        following = pieces[position + 1 : position + 2]
        if piece.strips_after and following and isinstance(following[0], str):
            pieces[position + 1] = following[0].lstrip()
    return pieces


def _unindented(pieces: list[_Piece]) -> list[_Piece]:
    indents, starts_line = {}, True
    for position, piece in enumerate(pieces):
        text = piece if isinstance(piece, str) else ""
        if starts_line and not (text.isspace() and text.endswith("\n")):
            indents[position] = len(text) - len(text.lstrip())
        starts_line = text.endswith("\n")
    least = min(indents.values(), default=0)
    return [
        piece[least:] if position in indents and isinstance(piece, str) else piece
        for position, piece in enumerate(pieces)
    ]


def _assembled(parser: Parser, start: int, pieces: list[_Piece]) -> Node:
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) == len(pieces):
        return Literal(start, parser.at, normalised("".join(texts)))
    if len(pieces) == 1 and isinstance(only := pieces[0], _Sequence) and only.keyword == "$":
        return syntax.Parentheses(start, parser.at, only.content)  # so it keeps its type
    template, closer = _until_closer(parser, start, iter(pieces))
    if closer:
        raise Mistake(f"this {closer.keyword} belongs to no if or for", closer.start)
    return template


def _until_closer(
    parser: Parser, start: int, pieces: Iterator[_Piece]
) -> tuple[Node, _Sequence | None]:
    template = syntax.Template(start, parser.at, [])
    for piece in pieces:
        if isinstance(piece, str):
            template.parts.append(Literal(start, start, piece))
        elif piece.keyword == "$":
            template.parts.append(piece.content)
        elif piece.keyword in ("if", "for"):
            template.parts.append(_directive(parser, piece, pieces))
        else:
            return template, piece
    return template, None


def _directive(parser: Parser, opener: _Sequence, pieces: Iterator[_Piece]) -> Node:
    outer, span = parser.enter(parser.multiline), (opener.start, parser.at)
    body, closer = _until_closer(parser, opener.start, pieces)
    otherwise: Node = Literal(*span, "")
    if opener.keyword == "if" and closer and closer.keyword == "else":
        otherwise, closer = _until_closer(parser, closer.start, pieces)
    if not closer or closer.keyword != f"end{opener.keyword}":
        message = f"expected %{{ end{opener.keyword} }}, to end an earlier {opener.keyword}"
        raise Mistake(message, closer.start if closer else parser.at)
    parser.leave(outer)
    if opener.keyword == "if":
        return syntax.Conditional(*span, opener.content, body, otherwise)
    key_name, value_name, collection = opener.content
    return syntax.Join(*span, syntax.For(*span, key_name, value_name, collection, None, body))
