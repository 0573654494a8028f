import json
import shutil
import stat
import time
from pathlib import Path
from unittest.mock import Mock

import pytest
from msgspec import structs

from console.clusters.demo import DemoCluster
from console.clusters.embedded import EmbeddedCluster
from console.clusters.writes import Registered
from console.committing import history, journal
from embedded_agent.model.draft import StopJob
from embedded_agent.model.errors import InputError
from embedded_agent.scheduler.planner import preview
from tests.support import build
from tests.support.cli import eight_cores, job_file, nomadtui
from tests.support.commits import commit

SAMPLES = Path(__file__).parents[2] / "samples"


class Absent(DemoCluster):
    def has_landed(self, evidence):
        return False


def run(name="web", cluster=None):
    cluster = cluster or DemoCluster()
    draft = build.draft(build.job(name, 2, job={"Meta": {"password": "hunter2"}}, Cores=1))
    return commit(cluster, draft, preview(cluster.load(), draft))


def test_a_commit_is_kept_privately_with_its_preview_and_no_secret():
    run("shop")
    [path] = journal.saved()
    entry = journal.read(path)
    assert (entry.cluster.name, entry.changes("done")) == ("demo", ["run shop"])
    assert (entry.status, entry.by) == ("detached", journal.operator())
    assert [step.kind for step in entry.preview.steps] == ["place", "place"]
    assert b"hunter2" not in path.read_bytes()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert journal.unsettled() == []


def test_only_the_newest_are_kept_and_those_in_doubt(monkeypatch):
    monkeypatch.setattr(journal, "KEPT_COMMITS", 2)
    journal.save(journal.read(SAMPLES / "commit-v2.json"))
    (journal.folder() / "commit-v2.json").rename(journal.folder() / "1.json")
    (journal.folder() / "unsettled" / "1").touch()
    for name in "abc":
        run(name)
    kept = [journal.read(path).changes("done") for path in journal.saved()]
    assert kept == [["run c"], ["run b"], ["run a"]]
    assert journal.saved()[-1].name == "1.json"


@pytest.mark.parametrize("moment", ["before", "after"])
def test_an_interrupted_write_to_the_ledger_is_settled(tmp_path, moment):
    class Interrupted(EmbeddedCluster):
        def send(self, write, plan):
            if moment == "after":
                super().send(write, plan)
            raise KeyboardInterrupt

    sysroot = str(eight_cores(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        run(cluster=Interrupted(sysroot=sysroot))
    assert journal.read(journal.saved()[0]).changes("unknown") == ["run web"]
    [listed] = nomadtui("history", "--sysroot", sysroot, "--format", "json").json["commits"]
    assert listed["status"] == "interrupted"
    assert listed["done" if moment == "after" else "not_done"] == ["run web"]


def test_a_write_that_is_not_found_is_looked_for_only_while_it_may_be_on_its_way(monkeypatch):
    sample = journal.read(SAMPLES / "commit-v2.json")
    just_sent = structs.replace(sample.writes[1], sent_at=time.time() - 5)
    journal.save(structs.replace(sample, id="1", cluster=Absent().identity, writes=(just_sent,)))
    monkeypatch.setattr(history, "IN_FLIGHT_S", float("inf"))
    assert "was not made" in history.settle(Absent())[0]
    assert (history.settle(Absent()), len(journal.unsettled())) == ([], 1)
    monkeypatch.setattr(history, "IN_FLIGHT_S", 1)
    assert (history.settle(Absent()), journal.unsettled()) == ([], [])


def test_a_commit_gives_up_looking_only_for_writes_that_it_may_repeat(monkeypatch):
    sample = journal.read(SAMPLES / "commit-v2.json")
    journal.save(structs.replace(sample, id="1", cluster=Absent().identity))
    monkeypatch.setattr(history, "IN_FLIGHT_S", float("inf"))
    run("another", Absent())
    assert len(journal.unsettled()) == 1
    history.settle(Absent(), build.draft(StopJob(sample.writes[1].evidence.job)))
    assert journal.unsettled() == []


def test_a_new_job_that_is_not_found_hours_later_may_have_run_and_gone():
    sample = journal.read(SAMPLES / "commit-v2.json")
    evidence = structs.replace(sample.writes[1].evidence, index_before=0)
    write = structs.replace(sample.writes[1], evidence=evidence, sent_at=time.time() - 5 * 3600)
    journal.save(structs.replace(sample, id="1", cluster=Absent().identity, writes=(write,)))
    assert "may or may not" in history.settle(Absent())[0]


def test_a_disk_that_fills_during_a_commit_leaves_no_record_that_is_behind(monkeypatch):
    class Filling(DemoCluster):
        def send(self, write, plan):
            monkeypatch.setattr(journal, "write_atomically", Mock(side_effect=OSError(28, "full")))
            return super().send(write, plan)

    assert run(cluster=Filling()).done
    assert journal.saved() == []


def test_a_journal_that_cannot_be_written_is_said_and_stops_nothing(tmp_path, home):
    home.write_text("a file")
    result = nomadtui("apply", "--demo", "-y", job_file(tmp_path, resources="cpu = 100"))
    assert (result.code, result.err.count("not in the history")) == (0, 1)


def test_history_lists_one_clusters_commits_and_names_a_damaged_record(tmp_path):
    run("first"), run("second")
    shutil.copy(SAMPLES / "commit-v1.json", journal.folder() / "1.json")
    (journal.folder() / "2.json").write_text("{")
    listed = nomadtui("history", "--demo", "--format", "json").json
    assert [each["done"] for each in listed["commits"]] == [["run second"], ["run first"]]
    assert "2.json" in listed["warnings"][0]
    assert journal.operator() in nomadtui("history", "--demo").out


def test_the_first_format_opens_whole():
    old = json.loads((SAMPLES / "commit-v1.json").read_text())
    entry = journal.read(SAMPLES / "commit-v1.json")
    assert [entry.changes("done"), entry.changes("not_done")] == [old["done"], old["not_done"]]
    assert (entry.time, entry.status, entry.summary) == (old["time"], "failed", old["error"])
    assert (len(entry.preview.steps), entry.preview.warnings) == (2, ("A quota may apply.",))


def test_the_second_format_opens_with_its_evidence():
    entry = journal.read(SAMPLES / "commit-v2.json")
    assert entry.status == "interrupted"  # its process has gone
    assert [each.fate for each in entry.writes] == ["done", "unknown", "not_done"]
    assert isinstance(entry.writes[1].evidence, Registered)


@pytest.mark.parametrize("name", ["commit-v1.json", "commit-v2.json"])
def test_a_record_opens_however_it_was_saved(tmp_path, name):
    text = json.dumps(json.loads((SAMPLES / name).read_text()), indent=2)
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert journal.read(tmp_path / name) == journal.read(SAMPLES / name)


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda text: text.replace('"format_version":1', '"format_version":3'), "newer nomadtui"),
        (lambda text: text[:200], "cut short"),
        (lambda text: text.replace("1772461800.0", "1e300"), "damaged"),
        (lambda text: "[]", "not a nomadtui record"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(tmp_path, damage, why):
    path = tmp_path / "1.json"
    path.write_text(damage((SAMPLES / "commit-v1.json").read_text()))
    with pytest.raises(InputError, match=why):
        journal.read(path)
