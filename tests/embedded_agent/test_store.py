import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from embedded_agent import store
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Drain
from embedded_agent.store import Entries, Ledger
from tests.support.kills import kill_repeatedly

SAMPLE = Path(__file__).parents[1] / "samples" / "ledger-v1.db"
WEB = JobKey("default", "web")


def entries(revision):
    """Several pages, each of which tells its revision."""
    allocations = tuple(
        Allocation(f"{revision}-{i}", f"web.web[{i}]", WEB, "web", "node", revision, cores=1 << i)
        for i in range(100 + revision % 50)
    )
    deployments = (Deployment("d", WEB, revision, "successful"),)
    return Entries(revision, False, Drain(60), allocations=allocations, deployments=deployments)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "not" / "there" / "ledger.db")


def test_reading_creates_nothing(ledger, tmp_path):
    assert ledger.read() == Entries()
    assert not (tmp_path / "not").exists()


def test_what_is_written_is_read_back_and_private(ledger):
    assert ledger.write(entries(1))
    assert Ledger(ledger.path).read() == entries(1)
    assert stat.S_IMODE(ledger.path.stat().st_mode) == 0o600
    assert stat.S_IMODE(ledger.path.parent.stat().st_mode) == 0o700


def test_a_write_on_an_old_revision_changes_nothing(ledger):
    assert ledger.write(entries(1))
    assert not ledger.write(Entries(1))
    assert not ledger.write(Entries(3))
    assert ledger.read() == entries(1)


def test_a_kill_at_any_moment_leaves_the_old_state_or_the_new(ledger):
    revisions = [0]

    def check():
        found = ledger.read()
        assert found == entries(found.revision)
        assert found.revision >= revisions[-1]
        revisions.append(found.revision)

    kill_repeatedly(
        lambda: ledger.write(entries(ledger.read().revision + 1)),
        check,
        ledger.path.with_name("ledger.db-journal").exists,
    )


def sql(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)

    return damage


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_text("some notes\n" * 100), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "is damaged"),
        (sql("PRAGMA user_version = 2"), "newer nomadtui"),
        (sql("PRAGMA user_version = -1"), "is damaged"),
        (sql("PRAGMA application_id = 7"), "another program's"),
        (sql("DELETE FROM head"), "is damaged"),
        (sql("DROP TABLE jobs"), "is damaged"),
    ],
)
def test_a_ledger_that_cannot_be_read_is_explained_and_kept(ledger, damage, words):
    ledger.write(entries(1))
    damage(ledger.path)
    before = ledger.path.read_bytes()
    for use in (ledger.read, lambda: ledger.write(entries(2))):
        with pytest.raises(NomadtuiError, match=words) as caught:
            use()
        assert str(ledger.path) in str(caught.value)
    assert ledger.path.read_bytes() == before


def test_a_damaged_row_is_explained(ledger):
    ledger.write(entries(1))
    sql("UPDATE allocations SET body = '{\"id\": 3}'")(ledger.path)
    with pytest.raises(NomadtuiError, match="is damaged"):
        ledger.read()


def test_the_sample_of_format_1_opens(tmp_path):
    found = Ledger(Path(shutil.copy(SAMPLE, tmp_path))).read()
    assert [(job.id, job.groups[0].tasks[0].resources.cores) for job in found.jobs] == [("web", 1)]
    assert [(each.name, each.cores) for each in found.allocations] == [("web.web[0]", 1)]


def test_an_older_ledger_is_migrated(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MIGRATIONS", (*store.MIGRATIONS, ("UPDATE head SET eligible = 0",)))
    found = Ledger(Path(shutil.copy(SAMPLE, tmp_path))).read()
    assert (found.eligible, len(found.allocations)) == (False, 1)
