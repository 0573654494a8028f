"""One run at a time on a cluster.

A lock on a local file keeps out other processes of this workstation, and ends with its holder. A
Nomad variable keeps out other workstations. It names the run and what that has to undo, and stays
until the run is finished, since a killed run has nodes closed as well.
"""

import hashlib
import secrets
import sqlite3
from contextlib import suppress

from msgspec import structs

from console.clusters.protocol import Cluster, Identity, Unsupported
from console.clusters.run_support import LOCK_PATH, LockValue
from console.committing.runs import journal
from console.committing.runs.journal import FORMAT, RunRecord
from console.formats import encode
from embedded_agent.model.errors import NomadtuiError

LARGEST_RECORD = 60_000  # a variable holds 64 KiB
PURGE = f"`nomad var purge -namespace default {LOCK_PATH}`"


class Locked(NomadtuiError):
    """Another run, or another process of this run, has the cluster."""


class NoSharedLock(Unsupported):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"the cluster cannot be locked against other workstations' runs: {reason}. "
            "Pass --local-lock if you know that nobody else will start one"
        )
        self.reason = reason


def holder_of(value: LockValue) -> RunRecord | None:
    if "record" not in value.items:
        return None
    place = f"the variable {LOCK_PATH}"
    with FORMAT.reading(place):
        record = FORMAT.decode(value.items["record"].encode(), RunRecord, place)
    return structs.replace(record, work={})


def is_abridged(value: LockValue) -> bool:
    """Whether the record in it lacks what the run has to undo."""
    return "abridged" in value.items


class RunLock:
    def __init__(self, cluster: Cluster) -> None:
        """Takes the local lock."""
        self._support = cluster.run_support()
        self._value = LockValue({})
        self._turn = secrets.token_hex(8)  # tells this holder from an earlier one of the same run
        self._file = _lock_file(cluster.identity)

    def acquire(self, record: RunRecord) -> None:
        """Takes the cluster's lock, if it is free or belongs to this run."""
        if not self._support:
            return
        try:
            self._value = self._support.read_lock()
            holder = holder_of(self._value)
            if holder and holder.id != record.id:
                raise _held_by(holder)
            self.renew(record)
        except Unsupported as error:
            if not record.local_lock:
                raise NoSharedLock(str(error)) from None
            self._support = None

    def renew(self, record: RunRecord) -> None:
        """Shares the record. Raises `Locked` if someone has taken the run over since."""
        if not self._support:
            return
        items = {"run": record.id, "by": record.by, "turn": self._turn} | _shared(record)
        now = self._support.swap_lock(self._value, items)
        if now.items != items and now.items.get("turn") == self._turn:
            # An earlier write of ours was made after all, though its answer was lost.
            now = self._support.swap_lock(now, items)
        if now.items != items:
            holder = holder_of(now)
            if holder and holder.id != record.id:
                raise _held_by(holder)
            raise Locked(f"run {record.id} has been taken over, or its lock has been removed")
        self._value = now

    def release(self) -> None:
        """Frees the cluster for other runs."""
        if not self._support:
            return
        try:
            self._support.swap_lock(self._value, {})
        except Unsupported:  # the token may write the variable, and not destroy it
            self._support.swap_lock(self._value, {"run": "none"})

    def close(self) -> None:
        """Gives up the local lock."""
        with suppress(sqlite3.Error):
            self._file.close()


def _lock_file(cluster: Identity) -> sqlite3.Connection:
    """SQLite's lock works on every system, also between threads, and ends with its process."""
    name = hashlib.sha256(repr((cluster.kind, cluster.address, cluster.region)).encode())
    journal.make_folder(journal.folder())
    path = journal.folder() / f"lock-{name.hexdigest()[:16]}"
    try:
        file = sqlite3.connect(path, timeout=0.2, isolation_level=None, check_same_thread=False)
        file.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise Locked("another nomadtui on this workstation has a run on this cluster") from None
        raise NomadtuiError(f"a run needs a journal, and cannot lock {path}: {error}") from None
    return file


def _shared(record: RunRecord) -> dict[str, str]:
    """Without its work, whose command may hold a secret."""
    shared = structs.replace(record, work={}, awaited=(), summary="", left=())
    if len(text := encode(shared)) <= LARGEST_RECORD:
        return {"record": text.decode()}
    abridged = structs.replace(shared, nodes={}, counts=())
    return {"record": encode(abridged).decode(), "abridged": "true"}


def _held_by(holder: RunRecord) -> Locked:
    return Locked(
        f"{holder.by} has the {holder.kind} run {holder.id} on this cluster. It must be finished "
        f"or aborted there; if that cannot be, `nomadtui resume {holder.id} --abort` does it here"
    )
