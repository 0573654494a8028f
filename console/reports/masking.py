"""Telling what looks like a secret. It guesses, so it serves a screen and never a shared report."""

import re

MASK = "••••••••"

_WORD = re.compile(
    r"pass(?:w|phrase|\b|_)|pwd|secret|token|credential|auth|private|bearer|cookie|salt"
    r"|key(?![a-z]{2})|licen[sc]e|webhook|signature|\bdsn|_dsn|conn(?:ection)?_?str",
    re.IGNORECASE,
)
_LOGIN_IN_URL = re.compile(r"://[^\s/@]{1,512}@")
_RANDOM_LOOKING = re.compile(r"(?<![\w+=-])(?=[\w+=-]*[0-9])[\w+=-]{24,}")
_SETTING = re.compile(r"\s*(?:export |- )?[\"']?[\w.-]+[\"']?\s*[=:]\s*")
_GOES_ON = re.compile(r"(?:[=:|>\[{(\\]-?|<<-?\w+|\"\"\")\s*\Z")


def looks_sensitive(text: str) -> bool:
    """Of a key, or of a value."""
    return any(each.search(text) for each in (_WORD, _LOGIN_IN_URL, _RANDOM_LOOKING))


def masked_lines(lines: list[str]) -> list[str]:
    """As many lines, with the names of sensitive settings kept and their values hidden."""
    found, depth, in_pem = [], None, False
    for line in lines:
        indent = len(line) - len(line.lstrip())
        in_pem = in_pem or "-----BEGIN" in line
        if depth is not None and line.strip() and indent <= depth:
            depth = None
        if in_pem or depth is not None:
            found.append(line[:indent] + MASK)
        elif looks_sensitive(line):
            setting = _SETTING.match(line)
            found.append((setting[0] if setting else line[:indent]) + MASK)
            depth = indent if _GOES_ON.search(line[-80:]) else None  # its value is indented below
        else:
            found.append(line)
        in_pem = in_pem and "-----END" not in line
    return found
