"""Functions of files and paths. As in Nomad, a relative path starts from the working folder.

Unlike Nomad's, they read only below certain folders: someone else's job must not be able to put
the reviewer's keys in a template.
"""

import base64
import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from embedded_agent.hcl.budget import Excess
from embedded_agent.hcl.functions.encoding import from_utf8
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.patterns import compile_pattern
from embedded_agent.hcl.source import read_bytes
from embedded_agent.hcl.values import Set, set_of, to_string
from embedded_agent.model.errors import InputError

MAX_LISTED = 20_000  # the entries that one `fileset` may look at
_GLOB = re.compile(r"\*\*/|\*\*|\[[^]]+\]|\\.|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}

function("abspath", to_string)(os.path.abspath)
function("dirname", to_string)(
    lambda path: posixpath.normpath(posixpath.dirname(path)).replace("//", "/")
)
function("basename", to_string)(lambda path: path.rstrip("/").rpartition("/")[2] or path[:1] or ".")


@function("pathexpand", to_string)
def _pathexpand(path: str) -> str:
    if path.startswith("~") and path[1:2] not in ("", "/"):
        raise ValueError("~ can only stand for your own home")
    return os.path.normpath(os.path.expanduser(path)) if path.startswith("~") else path


class Folders:
    """The folders below which one job may read, and the paths that it has asked for."""

    def __init__(self, roots: Sequence[str] = ()) -> None:
        self._roots = roots
        self.consulted: set[str] = set()

    def allowed(self, path: str) -> Path:
        """The real path, if it lies below one of the folders once its links are followed."""
        written = os.path.normpath(_pathexpand(path))
        real = Path(os.path.realpath(written))
        if not any(real.is_relative_to(os.path.realpath(root)) for root in self._roots):
            outside = f"{path} is outside the job's folder and the working folder"
            raise Excess(f"{outside}; --allow-read {real.parent} would allow it")
        self.consulted.add(written)
        return real


@function("fileexists", to_string, cost=100, given="folders")
def _fileexists(folders: Folders, path: str) -> bool:
    real = folders.allowed(path)
    if os.path.exists(real) and not os.path.isfile(real):
        raise ValueError(f"{path} is not a regular file")
    return os.path.isfile(real)


def _read(folders: Folders, path: str) -> bytes:
    if not _fileexists(folders, path):
        raise ValueError(f"there is no file {path}; a path starts from the working folder")
    try:
        return read_bytes(str(folders.allowed(path)))
    except InputError as error:
        raise Excess(f"{path}: {error.message}") from None


@function("file", to_string, cost=200, given="folders")
def _file(folders: Folders, path: str) -> str:
    return from_utf8(_read(folders, path))


@function("filebase64", to_string, cost=200, given="folders")
def _filebase64(folders: Folders, path: str) -> str:
    return base64.b64encode(_read(folders, path)).decode()


@function("fileset", to_string, to_string, cost=10_000, given="folders")
def _fileset(folders: Folders, path: str, glob: str) -> Set:
    glob = posixpath.normpath(glob).lstrip("/")
    pattern = compile_pattern(glob_pattern(glob))
    fixed = posixpath.dirname(re.split(r"[*?[{\\]", glob)[0])
    top = folders.allowed(posixpath.join(path, fixed))
    found, seen = [], 0
    for folder, inner, names in os.walk(top):
        if (seen := seen + len(inner) + len(names)) > MAX_LISTED:
            raise Excess(f"it would look through more than {MAX_LISTED:,} files")
        within = posixpath.normpath(posixpath.join(fixed, os.path.relpath(folder, top)))
        for name in names:
            relative = os.fsencode(posixpath.normpath(f"{within}/{name}")).decode(errors="replace")
            if pattern.fullmatch(relative) and os.path.isfile(os.path.join(folder, name)):
                found.append(relative)
        depth = 0 if within == "." else within.count("/") + 1
        if "**" not in glob and depth >= glob.count("/"):
            inner.clear()
    return set_of(found)


def glob_pattern(glob: str) -> str:
    """The regular expression for a glob with `*`, `**`, `?`, `[a-z]` and `{a,b}`."""
    parts, depth = [], 0
    for token in _GLOB.findall(glob):
        depth += {"{": 1, "}": -1}.get(token, 0)
        if token == "," and depth:
            parts.append("|")
        elif token[0] == "[" and token[1:]:
            parts.append(token.replace("[!", "[^", 1))
        else:
            parts.append(_WILDCARDS.get(token) or re.escape(token[-1]))
    return "".join(parts)
