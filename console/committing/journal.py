"""The journal: a file for each commit, written before each of its writes.

So consoles that commit at once need no lock, and a file is true whenever its writer is killed. It
holds names and figures, and never a job's specification. The format is in docs/formats.md.
"""

import getpass
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from console import paths
from console.clusters.protocol import Identity
from console.clusters.writes import Evidence
from console.committing.kept_preview import KeptPreview
from console.formats import Format, encode
from console.processes import Process
from embedded_agent.files import write_atomically
from embedded_agent.model.errors import NomadtuiError

FORMAT = Format("nomadtui-commit", 2, "record of a commit")
KEPT_COMMITS = 500

Time = Annotated[float, Meta(ge=0, le=2**37)]  # seconds since the epoch
Fate = Literal["done", "unknown", "not_done"]
Status = Literal[
    "committing", "interrupted", "failed",  # while it writes, and if it does not get to the end
    "detached", "running", "successful", "awaiting-promotion", "blocked",  # its rollout's
]  # fmt: skip


class WriteRecord(Struct, frozen=True, omit_defaults=True):
    changes: tuple[str, ...]  # in words
    fate: Fate
    sent_at: Time = 0
    evidence: Evidence | None = None  # kept for as long as its fate may change


class Entry(Struct, frozen=True, kw_only=True):
    format: str = FORMAT.name
    format_version: int = FORMAT.version
    id: str
    time: Time
    by: str
    process: Process | None
    cluster: Identity
    status: Status
    summary: str = ""
    writes: tuple[WriteRecord, ...]
    preview: KeptPreview
    run: str = ""  # the ID of the run that made it

    def changes(self, fate: Fate) -> list[str]:
        return [words for each in self.writes if each.fate == fate for words in each.changes]

    @property
    def is_settled(self) -> bool:
        return self.status != "committing" and not any(each.evidence for each in self.writes)


class _Version1(Struct, frozen=True):
    """The fields of the preview stood beside these."""

    time: Time
    cluster: Identity
    done: tuple[str, ...]
    not_done: tuple[str, ...]
    error: str


def folder() -> Path:
    return paths.state_dir() / "history"


def _marks() -> Path:
    """An empty file for each entry that is not settled, so that finding them reads no other."""
    return folder() / "unsettled"


def new_entry(
    cluster: Identity, writes: tuple[WriteRecord, ...], preview: KeptPreview, run: str = ""
) -> Entry:
    now_ns = time.time_ns()
    return Entry(
        id=str(now_ns),
        time=now_ns / 1e9,
        by=operator(),
        process=Process.this_one(),
        cluster=cluster,
        status="committing",
        writes=writes,
        preview=preview,
        run=run,
    )


def operator() -> str:
    try:
        user = getpass.getuser()
    except (ImportError, KeyError, OSError):  # a user may have no name, as in a container
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def save(entry: Entry) -> None:
    mark = _marks() / entry.id
    try:
        for each in (folder().parent, folder(), _marks()):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark.touch()
        write_atomically(folder() / f"{entry.id}.json", encode(entry))
        if entry.is_settled:
            mark.unlink(missing_ok=True)
    except OSError as error:
        raise NomadtuiError(f"cannot keep a journal in {folder()}: {error.strerror}") from error


def remove(entry_id: str) -> None:
    for path in (folder() / f"{entry_id}.json", _marks() / entry_id):
        with suppress(OSError):  # another console may be pruning too
            path.unlink()


def prune() -> None:
    for path in set(saved()[KEPT_COMMITS:]).difference(unsettled()):
        remove(path.stem)


def saved() -> list[Path]:
    """Newest first."""
    return sorted(folder().glob("[0-9]*.json"), reverse=True)


def unsettled() -> list[Path]:
    marked = (folder() / f"{mark.name}.json" for mark in sorted(_marks().glob("*")))
    return [path for path in marked if path.exists()]


def read(path: Path) -> Entry:
    """A commit whose process has gone before its last write reads as interrupted."""
    with FORMAT.reading(str(path)):
        data = path.read_bytes()
        if FORMAT.version_of(data, str(path)) == 1:
            return _migrated(data, path)
        entry = structs.replace(FORMAT.decode(data, Entry, str(path)), id=path.stem)
    if entry.status == "committing" and not (entry.process and entry.process.is_running()):
        return structs.replace(entry, status="interrupted")
    return entry


def _migrated(data: bytes, path: Path) -> Entry:
    old = FORMAT.decode(data, _Version1, str(path))
    writes = [WriteRecord((words,), "done") for words in old.done]
    writes += [WriteRecord((words,), "not_done") for words in old.not_done]
    return Entry(
        id=path.stem,
        time=old.time,
        by="",
        process=None,
        cluster=old.cluster,
        status="failed" if old.error else "detached",
        summary=old.error,
        writes=tuple(writes),
        preview=FORMAT.decode(data, KeptPreview, str(path)),
    )
