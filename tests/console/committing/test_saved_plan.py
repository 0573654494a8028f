import json
import stat
from pathlib import Path
from typing import get_args

import pytest

from console.clusters.demo import DemoCluster
from console.committing.change_records import from_records, to_records
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.model import draft
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Drain
from embedded_agent.model.scheduler_settings import SchedulerSettings
from embedded_agent.model.variables import VariableKey
from tests.support.cli import eight_cores, job_file, nomadtui
from tests.support.mutations import mutants

SAMPLE = Path(__file__).parents[2] / "samples" / "plan-v1.json"
TEXT = SAMPLE.read_text()


@pytest.fixture
def host(tmp_path):
    return "--embedded", "--sysroot", eight_cores(tmp_path)


@pytest.fixture
def saved(tmp_path, host):
    """A plan that grows the running job `app` from one core to four."""
    job, path = job_file(tmp_path), tmp_path / "grow.plan"
    nomadtui("apply", job, "-y", *host)
    assert nomadtui("plan", job, "--set", "g/t.cores=4", "--out", path, *host).code == 1
    return path


def cores_of_app(host):
    allocations = nomadtui("status", *host, "--format", "json").json["allocations"]
    return [len(each["cores"]) for each in allocations if each["job"] == "app"]


def test_it_is_private_and_applies_without_its_job_file(saved, host, tmp_path):
    (tmp_path / "app.nomad.hcl").unlink()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert nomadtui("plan", saved, *host).code == 1
    assert (nomadtui("apply", saved, "-y", *host).code, cores_of_app(host)) == (0, [4])


def test_an_unrelated_change_leaves_it_fresh(saved, host, tmp_path):
    nomadtui("apply", job_file(tmp_path, "other"), "-y", *host)
    assert (nomadtui("apply", saved, "-y", *host).code, cores_of_app(host)) == (0, [4])


def test_it_is_refused_once_its_job_has_changed(saved, host):
    nomadtui("apply", "--job", "app", "--set", "priority=60", "-y", *host)
    assert 'the job "app" has been changed' in nomadtui("apply", saved, "-y", *host).error
    assert cores_of_app(host) == [1]


@pytest.mark.parametrize(("priority", "words"), [(50, "the verdict was fits"), (10, "other.g")])
def test_it_is_refused_once_its_outcome_has_changed(saved, host, tmp_path, priority, words):
    other = job_file(tmp_path, "other", 1, "cores = 6", job=f"priority = {priority}")
    nomadtui("apply", other, "-y", *host)
    assert words in nomadtui("apply", saved, "-y", "--force", *host).error
    assert cores_of_app(host) == [1]


def test_it_is_refused_on_another_cluster_and_with_other_changes(saved, host, tmp_path):
    assert 'made for the embedded cluster "imagined"' in nomadtui("apply", saved, "--demo").error
    assert "no flag can change it" in nomadtui("apply", saved, "--set", "g.count=2", *host).error
    assert "no other file" in nomadtui("apply", job_file(tmp_path), saved, *host).error


@pytest.mark.parametrize("supposition", [["--lose", "node-2"], ["--stop", "db", "--promote"]])
def test_a_supposition_can_be_saved_but_not_applied(tmp_path, supposition):
    nomadtui("plan", "--demo", *supposition, "--out", tmp_path / "p")
    assert nomadtui("plan", "--demo", tmp_path / "p").code == 1
    assert "supposes" in nomadtui("apply", "--demo", tmp_path / "p", "-y").error


def test_out_never_replaces_a_job_file(tmp_path):
    first, second = job_file(tmp_path, "a"), job_file(tmp_path, "b")
    assert "would be overwritten" in nomadtui("plan", "--demo", "--out", first, second).error


@pytest.mark.parametrize(
    "text",
    [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n"), json.dumps(json.loads(TEXT), sort_keys=True)],
    ids=["as written", "from Windows", "reformatted"],
)
def test_the_sample_of_format_1_applies(tmp_path, text):
    (tmp_path / "p").write_bytes(text.encode())
    commit = nomadtui("apply", tmp_path / "p", "--demo", "-y", "--format", "json").json["commit"]
    assert commit["done"] == ["stop worker", "run web with web.count=2"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT[: len(TEXT) // 2], "cut short or damaged"),
        (TEXT.replace('"format_version": 1', '"format_version": 2'), "newer nomadtui"),
        (TEXT.replace('"kind": "stop"', '"kind": "explode"'), "cut short or damaged"),
    ],
    ids=["truncated", "newer", "unknown change"],
)
def test_a_bad_file_gets_one_clear_message(tmp_path, text, words):
    (tmp_path / "p").write_text(text)
    [line] = nomadtui("apply", tmp_path / "p", "--demo", "-y").error.splitlines()
    assert words in line


def test_a_snapshot_is_not_taken_for_a_plan():
    snapshot = SAMPLE.with_name("snapshot-v1.json.gz")
    assert "opened with --snapshot" in nomadtui("apply", snapshot, "--demo").error


def test_no_contents_crash_it(tmp_path):
    codes = set()
    for mutant in mutants(json.loads(TEXT), 200):
        (tmp_path / "p").write_text(json.dumps(mutant))
        result = nomadtui("plan", tmp_path / "p", "--demo")
        assert "crashed" not in result.err
        codes.add(result.code)
    assert codes == {1, 255}


def test_every_kind_of_change_is_read_back_as_it_was():
    state, key = DemoCluster().load(), JobKey("default", "db")
    settings = ["db/pg.numa=prefer", "db.networks=http", "db/pg.devices=nvidia/gpu", "db.count=2"]
    [run] = apply_settings([draft.RunJob(state.jobs[key])], settings, state.rules)
    others = (
        draft.StopJob(key, purge=True),
        draft.LaunchJob(key, {"a": "b"}, b"\xff"),
        draft.ScaleGroup(key, "db", 3),
        draft.PromoteJob(key, ("db",)),
        draft.FailDeployment(key, "d"),
        draft.EvaluateJob(key),
        draft.RescheduleAllocation(key, "a"),
        draft.RestartAllocation(key, "an-id", "main"),
        draft.SignalAllocation(key, "an-id", "SIGHUP"),
        draft.DrainNode("n", Drain(5, True)),
        draft.CancelDrain("n"),
        draft.SetEligibility("n", False),
        draft.RepairNode("n"),
        draft.PutVariable(VariableKey("default", "a/b"), {"k": "v"}, 3, ("k",)),
        draft.DeleteVariable(VariableKey("default", "a/b"), 3),
        draft.ConfigureScheduler(SchedulerSettings("spread"), SchedulerSettings(), 5),
        draft.PublishHardware("n", "record"),
        draft.LoseNode("n"),
        draft.AddNode("n", 2),
        draft.ReserveCores("n", 1 << 200),
    )
    revert = draft.RevertJob(key, state.jobs[key])
    assert {type(each) for each in (run, revert, *others)} == set(get_args(draft.Change))
    records = json.loads(json.dumps(to_records((run, revert, *others))))
    read, back, *rest = from_records(records, state.rules)
    assert back.back_to.version == revert.back_to.version
    assert tuple(rest) == others
    assert (read.job.spec, read.base.spec, read.edits) == (run.job.spec, run.base.spec, run.edits)
