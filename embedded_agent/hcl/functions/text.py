"""Functions of strings."""

import re
from collections.abc import Callable
from typing import Any

from embedded_agent.hcl.budget import CHARACTERS_PER_STEP, Spend, check_size
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.patterns import compile_pattern
from embedded_agent.hcl.values import List, to_integer, to_string, to_strings

_MATCH_STEPS = 30
_GROUP = re.compile(r"\$(?:\$|(\w+)|\{(\w+)\})")
_WORD_START = re.compile(r"(?:^|(?<=[\s\x00-/:-@\[-^`{-\x7f])).", re.DOTALL)
_ASCII_SPACE = " \t\n\v\f\r"
_SPACE = _ASCII_SPACE + "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_SPACE += "".join(map(chr, range(0x2000, 0x200B)))


def characters(text: str) -> list[str]:
    """The characters as a reader counts them: a letter with its accents, or a flag, is one."""
    if text.isascii() and "\r\n" not in text:
        return list(text)
    import regex  # a large library, which few jobs need

    return regex.findall(r"\X", text)


def _letter_by_letter(change: Callable[[str], str]) -> Callable[[str], str]:
    """Go never changes the number of letters, so ß has no upper case."""

    def one(letter: str) -> str:
        changed = change(letter).removesuffix("\u0307")  # İ becomes a plain i
        return changed if len(changed) == 1 else letter

    return lambda text: change(text) if text.isascii() else "".join(map(one, text))


_title = _letter_by_letter(str.title)

function("upper", to_string)(_letter_by_letter(str.upper))
function("lower", to_string)(_letter_by_letter(str.lower))
function("title", to_string)(lambda text: _WORD_START.sub(lambda first: _title(first[0]), text))
function("chomp", to_string)(lambda text: text.rstrip("\r\n"))
function("strlen", to_string)(lambda text: len(characters(text)))
function("trim", to_string, to_string)(str.strip)
function("trimprefix", to_string, to_string)(str.removeprefix)
function("trimsuffix", to_string, to_string)(str.removesuffix)
function("trimspace", to_string)(lambda text: text.strip(_SPACE))


@function("reverse", to_string)
@function("strrev", to_string)
def _reverse(text: str) -> str:
    return "".join(reversed(characters(text)))


@function("indent", to_integer, to_string)
def _indent(spaces: int, text: str) -> str:
    if spaces < 0:
        raise ValueError("the number of spaces cannot be below 0")
    check_size(characters=spaces)
    return _replace(text, "\n", "\n" + " " * spaces)


@function("replace", to_string, to_string, to_string)
def _replace(text: str, old: str, new: str) -> str:
    check_size(characters=text.count(old) * len(new))
    return text.replace(old, new)


@function("join", to_string, to_strings, rest=to_strings)
def _join(separator: str, *lists: list[str]) -> str:
    parts = [part for each in lists for part in each]
    check_size(characters=len(parts) * len(separator))
    return separator.join(parts)


@function("split", to_string, to_string)
def _split(separator: str, text: str) -> List:
    check_size(text.count(separator))
    return List(text.split(separator) if separator else text)


@function("substr", to_string, to_integer, to_integer)
def _substr(text: str, offset: int, length: int) -> str:
    rest = characters(text)[offset:]
    # With an offset from the end, Nomad takes a length of 0 to mean all.
    return "".join(rest if length < 0 or (offset < 0 and not length) else rest[:length])


@function("regex_replace", to_string, to_string, to_string, cost=200, given="spend")
def _regex_replace(spend: Spend, text: str, pattern: str, replacement: str) -> str:
    compiled = compile_pattern(pattern)
    spend(len(text) * compiled.programsize // (8 * CHARACTERS_PER_STEP))
    parts: list[str] = []
    end = size = 0
    for count, match in enumerate(compiled.finditer(text)):
        if count and match.end() == end:
            continue  # Go takes no empty match right after another
        size += len(replacement) + replacement.count("$") * (match.end() - match.start())
        spend(_MATCH_STEPS)
        check_size(characters=size)
        parts += text[end : match.start()], _expanded(replacement, match)
        end = match.end()
    return "".join(parts) + text[end:]


def _expanded(replacement: str, match: Any) -> str:
    def group(mention: re.Match[str]) -> str:
        name = mention[1] or mention[2]
        if not name:
            return "$"
        number = int(name) if re.fullmatch("0|[1-9][0-9]{0,8}", name) else None
        index = match.re.groupindex.get(name, number)
        if index is None or index > match.re.groups:
            return ""
        return match.group(index) or ""

    return _GROUP.sub(group, replacement)
