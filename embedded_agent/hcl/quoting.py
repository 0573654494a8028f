"""A line of a file, fit to be quoted: its names and structure stay, and its text is masked.

It has to work on lines that do not parse, so it goes by tokens. Each masked character becomes one
`*`, which keeps every column in its place.
"""

import re
from collections.abc import Collection

_HEADER = re.compile(r'\s*[\w-]+(?:\s+"[^"]*")*\s*\{')  # of a block, whose labels are names
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|(?:#|//|/\*).*|\w[\w.-]*')
_ASSIGNS = re.compile(r"\s*(?:=(?!=)|:|\{)")
_PLAIN = re.compile(
    r'"?[0-9]{1,5}(?:\.[0-9]{1,3})? ?[A-Za-z]{0,3}"?'  # an amount or a duration
    r"|(?:var|local|attr|node|meta)\.[\w.-]*"
    r"|true|false|null|for|in|if|string|number|bool|any"
)
_UNMASKED = re.compile(r'(\$\{(?:var|local)\.[\w.-]+\}|\A"|"\Z|\A#|\A//)')
_HEREDOC = re.compile(r"<<-?([\w-]+)\r?\n")
_LOOK_BACK = 40


def masked_line(line: str, shown: Collection[str] = ()) -> str:
    """`shown` has the strings that the caller knows to be no secret."""
    header = _HEADER.match(line)

    def masked(token: re.Match[str]) -> str:
        text, start, end = token[0], token.start(), token.end()
        before = line[max(0, start - _LOOK_BACK) : start].rstrip()
        is_first = not before or before[-1] in "{,."  # an ellipsis ends in the dot
        is_name = is_first and _ASSIGNS.match(line, end) and text[0] not in "#/"
        is_call = line[end : end + 1] == "(" and re.fullmatch("[a-z0-9_]+", text)
        in_header = header and end <= header.end()
        if in_header or is_name or is_call or _PLAIN.fullmatch(text) or text.strip('"') in shown:
            return text
        return _masked_text(text)

    return _TOKEN.sub(masked, line)


def quotable_line(text: str, start: int, end: int) -> str:
    """The line at these offsets of a file's text, masked."""
    line = text[start:end]
    return _masked_text(line) if _is_in_heredoc(text, start) else masked_line(line)


def _masked_text(text: str) -> str:
    """The text in asterisks, but for its quotes and the variables that it takes in."""
    parts = _UNMASKED.split(text)
    parts[::2] = [re.sub(r"\S", "*", each) for each in parts[::2]]
    return "".join(parts)


def _is_in_heredoc(text: str, line_start: int) -> bool:
    at = 0
    while opening := _HEREDOC.search(text, at, line_start):
        closing = re.compile(rf"^[ \t]*{re.escape(opening[1])}[ \t\r]*$", re.MULTILINE)
        if not (found := closing.search(text, opening.end(), line_start)):
            return True
        at = found.end()
    return False
