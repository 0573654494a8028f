"""A position in a text, and the steps that parsers take over it."""

import re
import unicodedata

from embedded_agent.hcl.source import BYTE_ORDER_MARK, Mistake, Refusal
from embedded_agent.hcl.values import MAX_NESTING

# Repeated groups are atomic and not possessive: those match wrongly in Python 3.11.2.
_COMMENT = r"(?:\#|//)(?>(?:[^\r\n]++|\r(?!\n))*)|/\*.*?\*/"
_SPACE = re.compile(rf"(?>(?:[ \t]++|{_COMMENT})*)", re.DOTALL)
_SPACE_AND_LINES = re.compile(rf"(?>(?:[ \t\n]++|\r\n|{_COMMENT})*)", re.DOTALL)
# Beyond ASCII this is generous, and `name` then asks Unicode.
_NAME = re.compile(r"[^\W\d](?>(?:[\w-]|[^\x00-\x7f\s])*)")
_HINTS = {
    '"': "a string",
    "'": "a single quote; strings take double quotes",
    ";": "a semicolon; each argument goes on its own line",
    "\n": "the end of the line",
    "\r\n": "the end of the line",
    "\r": "a carriage return with no line feed; save the file with LF or CRLF line ends",
    "/*": "a comment that is never closed",
    "": "the end of the file",
}


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 1 if text.startswith(BYTE_ORDER_MARK) else 0
        self.multiline = False  # whether line ends are mere space here, as within brackets
        self._depth = 0

    def peek(self) -> str:
        """Move over space and comments, and give the next character, if any."""
        if (ahead := self.text[self.at : self.at + 1]) not in " \t\r\n#/":
            return ahead
        pattern = _SPACE_AND_LINES if self.multiline else _SPACE
        self.at = pattern.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text[self.at : self.at + 1]

    def peek_past_lines(self) -> str:
        self.at = _SPACE_AND_LINES.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text[self.at : self.at + 1]

    def at_line_end(self) -> bool:
        return self.peek() in ("", "\n") or self.text.startswith("\r\n", self.at)

    def take(self, token: str) -> bool:
        self.peek()
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def take_match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        if not match:
            return ""
        self.at = match.end()
        return match[0]

    def name(self) -> str:
        """The identifier that comes next, if one does."""
        self.peek()
        name = self.take_match(_NAME)
        if not name.isascii():
            odd = (
                n for n, each in enumerate(name) if not f"a{each}".isidentifier() and each != "-"
            )
            length = next(odd, len(name))
            self.at -= len(name) - length
            return name[:length]
        return name

    def take_word(self, word: str) -> bool:
        start = self.at
        if self.name() == word:
            return True
        self.at = start
        return False

    def expect(self, token: str, purpose: str = "") -> None:
        if not self.take(token):
            raise self.expected(f"{token} {purpose}".strip())

    def expected(self, what: str) -> Mistake:
        self.peek()
        ahead = self.text[self.at : self.at + 2]
        found = _HINTS.get(ahead) or _HINTS.get(ahead[:1]) or _describe(ahead[0])
        return Mistake(f"expected {what}, but found {found}", self.at)

    def enter(self, multiline: bool) -> bool:
        """Go one level in. The result is for `leave`."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise Refusal(f"this is nested more than {MAX_NESTING} deep", self.at)
        outer, self.multiline = self.multiline, multiline
        return outer

    def leave(self, outer: bool) -> None:
        self._depth -= 1
        self.multiline = outer


def _describe(character: str) -> str:
    """Names a character for a message. Words are not quoted, as they may be secrets."""
    if character.isalnum():
        return "a number" if character.isdigit() else "a name"
    if character.isascii() and character.isprintable():
        return f'"{character}"'
    return f"the character U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


def is_name(text: str) -> bool:
    return bool(text) and Scanner(text).name() == text
