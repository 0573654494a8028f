import json
import stat
from pathlib import Path

import pytest

from console.clusters.protocol import Identity, Receipt
from console.committing import history
from embedded_agent.model.errors import InputError
from embedded_agent.scheduler.planner import preview
from tests.support import build

SAMPLE = Path(__file__).parents[2] / "samples" / "commit-v1.json"


def commit(name="web"):
    job = build.job(name, 2, job={"Meta": {"password": "hunter2"}}, Cores=1)
    draft = build.draft(job)
    plan = preview(build.cluster([build.node("node-1")]), draft)
    history.record(Identity("nomad", "prod"), draft, plan, Receipt(draft.changes))


def test_a_commit_is_kept_privately_with_its_preview_and_no_secret():
    commit()
    [path] = history.saved()
    record = history.read(path)
    assert (record.cluster.name, record.done, record.verdict) == ("prod", ("run web",), "fits")
    assert [(step.kind, step.node, step.cores) for step in record.steps] == [
        ("place", "node-1", "0"),
        ("place", "node-1", "1"),
    ]
    assert b"hunter2" not in path.read_bytes()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


def test_only_the_newest_are_kept(monkeypatch):
    monkeypatch.setattr(history, "KEPT_COMMITS", 2)
    for name in "abc":
        commit(name)
    assert [history.read(path).done for path in history.saved()] == [("run c",), ("run b",)]


def test_the_first_format_opens_however_it_was_saved(tmp_path):
    saved_again = tmp_path / "1.json"
    text = json.dumps(json.loads(SAMPLE.read_text()), indent=2)
    saved_again.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert history.read(SAMPLE).not_done == ("drain node-2",)
    assert history.read(saved_again) == history.read(SAMPLE)


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "newer nomadtui"),
        (lambda text: text[:200], "cut short"),
        (lambda text: text.replace("1772461800.0", "1e300"), "damaged"),
        (lambda text: "[]", "not a nomadtui record"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(tmp_path, damage, why):
    path = tmp_path / "1.json"
    path.write_text(damage(SAMPLE.read_text()))
    with pytest.raises(InputError, match=why):
        history.read(path)
