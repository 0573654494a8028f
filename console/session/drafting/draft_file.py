"""Unsaved changes on disk. The format is in docs/keys.md.

It holds what the operator did, and not the jobs themselves or the values of their variables.
"""

import hashlib
import os
import socket
from pathlib import Path

from msgspec import Struct

from console.clusters.protocol import Identity
from console.committing.change_records import ChangeRecord
from console.formats import Format, encode, read_bounded
from console.paths import state_dir
from console.processes import Process
from embedded_agent.files import write_atomically
from embedded_agent.model.draft import JobField
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey

FORMAT = Format("nomadtui-draft", 1, "draft")


class EditedJob(Struct, frozen=True, omit_defaults=True):
    job: JobKey
    edits: tuple[tuple[JobField, str], ...] = ()  # each value as it would be typed
    path: str = ""  # empty for the cluster's own copy
    text: str | None = None  # what was typed in the source pane
    variable_files: tuple[str, ...] = ()


class DraftFile(Struct, frozen=True):
    format: str
    format_version: int
    jobs: tuple[EditedJob, ...]
    changes: list[ChangeRecord]  # all but the jobs


def path_for(identity: Identity, pid: int | str) -> Path:
    """Each console has a file of its own."""
    cluster = "\n".join((identity.kind, identity.address or identity.name, identity.region))
    return (
        state_dir() / "drafts" / f"{hashlib.sha256(cluster.encode()).hexdigest()[:16]}-{pid}.json"
    )


def save(path: Path, draft: DraftFile) -> None:
    try:
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NomadtuiError(f"cannot write {path}: {error.strerror}") from error
    write_atomically(path, encode(draft))


def load(path: Path) -> DraftFile:
    with FORMAT.reading(str(path)), path.open("rb") as file:
        return FORMAT.decode(read_bounded(file), DraftFile, str(path))


def abandoned(identity: Identity) -> list[Path]:
    """This cluster's drafts whose consoles have ended, newest first."""
    pattern = path_for(identity, "*")
    written = {path: path.stat().st_mtime for path in pattern.parent.glob(pattern.name)}
    left = [path for path, time in written.items() if not _still_running(path, time)]
    return sorted(left, key=written.__getitem__, reverse=True)


def _still_running(path: Path, written: float) -> bool:
    pid = path.stem.rpartition("-")[2]
    if not pid.isdecimal() or int(pid) == os.getpid():
        return False
    return Process(socket.gethostname(), int(pid), written).is_running()
