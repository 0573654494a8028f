"""The embedded cluster's ledger: a SQLite file that a commit changes whole or not at all.

Its format is in docs/formats.md. Reading creates nothing.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from embedded_agent.job_record import JobRecord
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job
from embedded_agent.model.node import Drain

T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"NTUI")
LOCK_WAIT_S = 30
# The statements that lead to each version of the format from the one before it.
MIGRATIONS = (
    (
        "CREATE TABLE head (revision INTEGER NOT NULL, eligible INTEGER NOT NULL, drain TEXT)",
        "INSERT INTO head VALUES (0, 1, 'null')",
        "CREATE TABLE jobs (body TEXT NOT NULL)",
        "CREATE TABLE older_jobs (body TEXT NOT NULL)",
        "CREATE TABLE allocations (body TEXT NOT NULL)",
        "CREATE TABLE deployments (body TEXT NOT NULL)",
    ),
)
_TABLES = ("jobs", "older_jobs", "allocations", "deployments")


class Entries(Struct, frozen=True):
    """All that the ledger holds. The rest of the node is fingerprinted afresh."""

    revision: int = 0  # grows with every commit
    eligible: bool = True
    drain: Drain | None = None
    jobs: tuple[Job, ...] = ()
    older_jobs: tuple[Job, ...] = ()
    allocations: tuple[Allocation, ...] = ()
    deployments: tuple[Deployment, ...] = ()


class Ledger:
    """Safe to share between threads and processes: each call is a transaction of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, known: Entries | None = None) -> Entries:
        """Returns `known` itself, cheaply, if nothing has been committed since it was read."""
        with self._explained("read"):
            if not self.path.exists():
                return Entries()
            with self._transaction("BEGIN") as db:
                if self._version(db) == 0:  # its first commit never ended
                    return Entries()
                self._migrate(db)
                revision, eligible, drain = self._head(db)
                if known and known.revision == revision:
                    return known
                return Entries(
                    revision,
                    eligible,
                    drain,
                    tuple(each.job() for each in _rows(db, "jobs", JobRecord)),
                    tuple(each.job() for each in _rows(db, "older_jobs", JobRecord)),
                    _rows(db, "allocations", Allocation),
                    _rows(db, "deployments", Deployment),
                )

    def write(self, entries: Entries) -> bool:
        """Replace the revision before `entries.revision`. False if the ledger holds another."""
        with self._explained("write"):
            self._create()
            with self._transaction("BEGIN IMMEDIATE") as db:
                self._migrate(db)
                if self._head(db)[0] != entries.revision - 1:
                    return False
                db.execute(
                    "UPDATE head SET revision = ?, eligible = ?, drain = ?",
                    (entries.revision, entries.eligible, _text(entries.drain)),
                )
                for table in _TABLES:
                    db.execute(f"DELETE FROM {table}")
                    rows = ((_text(each),) for each in getattr(entries, table))
                    db.executemany(f"INSERT INTO {table} VALUES (?)", rows)
            return True

    def _create(self) -> None:
        """Creates a private file, as SQLite's own would be readable by all. Its journal follows."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():  # closing a file drops the locks that other threads hold on it
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path, LOCK_WAIT_S, isolation_level=None)) as db:
            db.execute("PRAGMA secure_delete = ON")  # a purged job's secrets go with it
            db.execute(begin)
            yield db
            db.execute("COMMIT")

    def _version(self, db: sqlite3.Connection) -> int:
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if version < 0 or (application != APPLICATION_ID and (tables or application or version)):
            raise sqlite3.DatabaseError("it is another program's database")
        if version > len(MIGRATIONS):
            raise NomadtuiError(
                f"{self.path}: the ledger has format {version}, from a newer nomadtui; upgrade"
            )
        return int(version)

    def _migrate(self, db: sqlite3.Connection) -> None:
        for version in range(self._version(db), len(MIGRATIONS)):
            for statement in MIGRATIONS[version]:
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {version + 1}")

    def _head(self, db: sqlite3.Connection) -> tuple[int, bool, Drain | None]:
        row = db.execute("SELECT revision, eligible, CAST(drain AS BLOB) FROM head").fetchone()
        revision, eligible, drain = msgspec.convert(row, tuple[int, int, bytes])
        return revision, bool(eligible), msgspec.json.decode(drain, type=Drain | None)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        def failed(reason: object) -> NomadtuiError:
            return NomadtuiError(
                f"cannot {verb} the ledger {self.path}: {reason}. Nothing was changed; "
                "NOMADTUI_HOME chooses another folder"
            )

        try:
            yield
        except OSError as error:
            raise failed(error.strerror) from error
        except (sqlite3.Error, msgspec.DecodeError, ValueError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_THE_FILES_FAULT:
                raise failed(error) from error
            raise NomadtuiError(
                f"{self.path}: the ledger is damaged ({error}). It was left as it is; "
                "restore a copy, or move it away to start an empty cluster"
            ) from error


_NOT_THE_FILES_FAULT = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


def _text(value: object) -> str:
    return msgspec.json.encode(JobRecord.of(value) if isinstance(value, Job) else value).decode()


def _rows(db: sqlite3.Connection, table: str, kind: type[T]) -> tuple[T, ...]:
    rows = db.execute(f"SELECT CAST(coalesce(body, '') AS BLOB) FROM {table} ORDER BY rowid")
    return tuple(msgspec.json.decode(body, type=kind) for (body,) in rows)
