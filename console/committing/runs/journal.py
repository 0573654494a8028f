"""The journal of runs: a file for each, saved before anything that it would have to undo.

The format is in docs/formats.md.
"""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from console import paths
from console.clusters.protocol import Identity
from console.committing.journal import Time
from console.formats import Format, encode
from console.processes import Process
from embedded_agent.files import write_atomically
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural

FORMAT = Format("nomadtui-run", 1, "record of a run")
KEPT_RUNS = 100

RunId = Annotated[str, Meta(pattern=r"\A[0-9]{8}-[0-9]{6}-[0-9a-f]{4}\Z")]  # it names a file
Status = Literal["running", "stopped", "interrupted", "successful", "aborted"]


class HeldNode(Struct, frozen=True, omit_defaults=True):
    """A node that the run has closed or drained, or is about to."""

    index: int  # its modify index before that
    was_eligible: bool = True
    steering: bool = False  # it is closed only to keep work off it
    drains: int = 0  # how many the run has sent
    unsafe: bool = False  # the operator's command has begun on it, and has not succeeded


class HeldCount(Struct, frozen=True):
    """A group that the run has scaled, or is about to."""

    job: JobKey
    group: str
    before: int
    count: int
    version: int  # of the job, before


class Awaited(Struct, frozen=True, omit_defaults=True):
    """A group that the last step has disturbed."""

    job: JobKey
    group: str
    healthy: int  # how many must be before the run goes on
    leaving: tuple[str, ...] = ()  # allocations that must have stopped by then
    excused: tuple[str, ...] = ()  # allocations that had failed before the step


class Tally(Struct, frozen=True):
    done: int = 0
    total: int = 0
    unit: str = "step"
    share: float | None = None  # of the time that all of it takes, if not `done / total`

    def __str__(self) -> str:
        return f"{self.done:,} of {plural(self.total, self.unit)} done"


class RunRecord(Struct, frozen=True, kw_only=True):
    format: str = FORMAT.name
    format_version: int = FORMAT.version
    id: RunId
    kind: str
    time: Time
    by: str
    process: Process | None = None
    cluster: Identity
    status: Status = "running"
    summary: str = ""
    timeout_s: float = 0  # for each wait; 0 is none
    local_lock: bool = False  # it may go on without the cluster's lock
    tally: Tally = Tally()
    worked_s: float = 0
    nodes: dict[str, HeldNode] = {}
    counts: tuple[HeldCount, ...] = ()
    awaited: tuple[Awaited, ...] = ()
    left: tuple[str, ...] = ()  # a sentence for each thing that it has skipped, or not put back
    work: dict[str, Any] = {}  # the fields of its `Work`; another workstation's run has none

    @property
    def is_finished(self) -> bool:
        return self.status in ("successful", "aborted")

    @property
    def is_from_elsewhere(self) -> bool:
        return not self.work


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"


def folder() -> Path:
    return paths.state_dir() / "runs"


def scratch(run_id: str) -> Path:
    """A folder that exists for as long as the run is unfinished, and by which it is found."""
    return folder() / "unfinished" / run_id


def cannot_keep(error: OSError) -> NomadtuiError:
    return NomadtuiError(f"a run needs a journal, and {folder()} cannot hold it: {error.strerror}")


def make_folder(path: Path) -> None:
    try:
        for each in (folder().parent, folder(), path):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_keep(error) from error


def save(record: RunRecord) -> None:
    make_folder(scratch(record.id))
    write_atomically(folder() / f"{record.id}.json", encode(record))
    if record.is_finished:
        _remove_scratch(record.id)
        for path in set(saved()[KEPT_RUNS:]).difference(unfinished()):
            remove(path.stem)


def remove(run_id: str) -> None:
    with suppress(OSError):
        (folder() / f"{run_id}.json").unlink()
    _remove_scratch(run_id)


def _remove_scratch(run_id: str) -> None:
    with suppress(OSError):
        for each in scratch(run_id).iterdir():
            each.unlink()
        scratch(run_id).rmdir()


def saved() -> list[Path]:
    """Newest first."""
    return sorted(folder().glob("[0-9]*.json"), reverse=True)


def unfinished() -> list[Path]:
    marked = (folder() / f"{each.name}.json" for each in sorted(folder().glob("unfinished/*")))
    return [path for path in marked if path.exists()]


def read(path: Path) -> RunRecord:
    """A run whose process has gone reads as interrupted."""
    with FORMAT.reading(str(path)):
        record = FORMAT.decode(path.read_bytes(), RunRecord, str(path))
    if record.status == "running" and not (record.process and record.process.is_running()):
        return structs.replace(record, status="interrupted")
    return record


def find(run_id: str) -> RunRecord | None:
    path = folder() / f"{run_id}.json"
    return read(path) if path.exists() else None
