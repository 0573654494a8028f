"""A file's new text: its diff, and putting it on disk without losing anyone's work."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from embedded_agent.files import write_atomically
from embedded_agent.hcl.source import BYTE_ORDER_MARK, is_pipe, read_bytes
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean

_HEADING = re.compile(r'\s*((?:job|group|task|variable)\s+"[^"]*")')
_LONG_LINE = 200


class ChangedOnDisk(NomadtuiError):
    """Someone has saved the file since it was read, and nothing was written."""


class FileChange(NamedTuple):
    path: str
    old: str
    new: str

    def __repr__(self) -> str:
        return f"FileChange({self.path!r})"  # the text holds secrets

    def diff(self, quote: Callable[[str], str] = str) -> str:
        """A unified diff. It has no lines of context, and `quote` may mask those that changed."""
        return "".join(f"{clean(line.expandtabs(4))}\n" for line in self._diff_lines(quote))

    def _diff_lines(self, quote: Callable[[str], str]) -> Iterator[str]:
        old, new = (
            re.split(r"\r?\n", t.removeprefix(BYTE_ORDER_MARK)) for t in (self.old, self.new)
        )
        yield from (f"--- {self.path}", f"+++ {self.path}")
        changes = difflib.SequenceMatcher(None, old, new).get_opcodes()
        for verb, start, end, new_start, new_end in changes:
            if verb == "equal":
                continue
            heading = next(filter(None, map(_HEADING.match, reversed(old[:start]))), None)
            ranges = f"-{_range(start, end)} +{_range(new_start, new_end)}"
            yield f"@@ {ranges} @@" + (f" {heading[1]}" if heading else "")
            removed, added = old[start:end], new[new_start:new_end]
            if len(removed) == len(added) == 1 and len(removed[0]) > _LONG_LINE:
                removed, added = _changed_parts(removed[0], added[0])
            yield from (f"-{quote(line)}" for line in removed)
            yield from (f"+{quote(line)}" for line in added)


def _range(start: int, end: int) -> str:
    """As in a unified diff, where an empty range is named after the line before it."""
    if start == end:
        return f"{start},0"
    return f"{start + 1}" if end - start == 1 else f"{start + 1},{end - start}"


def _changed_parts(old: str, new: str) -> tuple[list[str], list[str]]:
    """Only the changed parts of a long line, such as a whole JSON job."""
    before, after = (re.split(r"(?<=[,{}])|(?=[,}])", line) for line in (old, new))
    changes = difflib.SequenceMatcher(None, before, after).get_opcodes()
    spans = [each[1:] for each in changes if each[0] != "equal"]
    removed = " ... ".join("".join(before[start:end]) for start, end, _, _ in spans)
    added = " ... ".join("".join(after[start:end]) for _, _, start, end in spans)
    return [f"... {removed} ..."], [f"... {added} ..."]


def save(files: Iterable[FileChange]) -> None:
    """Each file is replaced in one step, and none is unless all are as they were read."""
    changed = [each for each in files if each.new != each.old]
    for path, old, _ in changed:
        if is_pipe(path):
            raise NomadtuiError("the job came from a pipe, so there is no file to write")
        if not os.path.exists(path) or read_bytes(path) != old.encode():
            raise ChangedOnDisk(
                f"{path} has changed on disk since it was read; nothing was written"
            )
        if not os.access(path, os.W_OK):
            raise NomadtuiError(f"cannot write {path}: it is read-only")
    for path, _, new in changed:
        write_atomically(Path(path), new.encode(), private=False)
