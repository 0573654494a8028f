import os
import pty
import subprocess
from collections import Counter
from contextlib import suppress

import pytest

from tests.support.cli import EXAMPLES, PROGRAM, job_file, nomadtui


def planned(*args):
    return nomadtui("plan", *args, "--format", "json").json


def kinds(plan):
    return Counter(action["kind"] for action in plan["actions"])


def running(plan):
    return {each["job"]: each["running"] for each in plan["outcome"]}


def test_the_json_of_a_placement(host, tmp_path):
    result = nomadtui("plan", job_file(tmp_path, resources="cores = 2"), *host, "--format", "json")
    plan, group = result.json, {"namespace": "default", "job": "app", "group": "g"}
    assert (result.code, result.err) == (1, "")
    assert plan["actions"][0].pop("reason")
    assert plan.pop("headline")
    assert plan == {
        "format_version": 1,
        "cluster": {"kind": "embedded", "name": "imagined", "region": ""},
        "verdict": "fits",
        "lost": 0,
        "restarts": 0,
        "changes": ["run app"],
        "diff": [],
        "jobs": [
            {
                "namespace": "default",
                "job": "app",
                "file": str(tmp_path / "app.nomad.hcl"),
                "state": "new",
            }
        ],
        "actions": [
            group
            | {"kind": "place", "wave": 1, "name": "app.g[0]", "alloc_id": None, "certain": True}
            | {"from_node": None, "node": "imagined", "cores": [0, 1], "numa_nodes": [0]}
        ],
        "failures": [],
        "warnings": [],
        "notices": [],
        "outcome": [
            group
            | {"wanted": 1, "running": 1, "outdated": 0}
            | {"running_before": 0, "awaiting_promotion": False}
        ],
    }


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ([], 0),
        (["--set", "priority=81"], 0),
        (["--set", "db.count=2"], 1),
        (["--set", "db.count=2", "--allow-changes"], 0),
        (["--set", "db.count=9"], 2),
        (["--set", "db.count=9", "--allow-changes"], 2),
    ],
)
def test_exit_codes(args, code):
    assert nomadtui("plan", "--demo", "--job", "db", *args).code == code


def test_falling_back_on_the_embedded_cluster_is_said(tmp_path, home):
    job = job_file(tmp_path)
    assert "this is the embedded one" in nomadtui("plan", job).err
    assert nomadtui("plan", job, "--embedded").err == ""
    assert not home.exists()


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize(
    "args", [["plan", "--stop", "db"], ["apply", "--stop", "db", "-y"], ["status"]]
)
def test_every_report_names_its_cluster_first(args, form):
    assert nomadtui(*args, "--demo", "--format", form).out.startswith("Cluster: demo")


def test_several_jobs_compete_for_the_same_room(host, tmp_path):
    first, second = (job_file(tmp_path, name, resources="cores = 5") for name in "ab")
    assert running(planned(first, second, *host)) == {"a": 1, "b": 0}
    assert planned(first, second, "--set", "b:g/t.cores=3", *host)["verdict"] == "fits"


def test_what_ifs_combine(host, tmp_path):
    nomadtui("apply", job_file(tmp_path, "old", resources="cores = 8"), "-y", *host)
    new = job_file(tmp_path, "new", count=2, resources="cores = 8")
    twin = "--add-node", "imagined"
    assert running(planned(new, *twin, *host)) == {"new": 1}
    assert running(planned(new, *twin, *twin, *host)) == {"new": 2}
    assert running(planned(new, *twin, "--stop", "old", *host)) == {"old": 0, "new": 2}
    assert planned("--lose", "imagined", *host)["lost"] == 1
    assert planned("--lose", "imagined", *twin, *host)["verdict"] == "fits"


def test_a_drain_can_leave_system_jobs():
    assert kinds(planned("--demo", "--drain", "node-2"))["stop"] == 1
    assert kinds(planned("--demo", "--drain", "node-2", "--ignore-system"))["stop"] == 0


def test_promote_previews_past_the_canaries(host):
    shop = EXAMPLES / "shop.nomad.hcl"
    nomadtui("apply", shop, "-y", *host)
    waiting, promoted = (
        next(
            g
            for g in planned(shop, "--var", "release=3", *more, *host)["outcome"]
            if g["group"] == "store"
        )
        for more in ([], ["--promote"])
    )
    assert (waiting["running"], waiting["outdated"], waiting["awaiting_promotion"]) == (5, 4, True)
    assert (promoted["running"], promoted["outdated"]) == (4, 0)


def test_a_job_on_standard_input():
    text = (EXAMPLES / "web.nomad.hcl").read_text()
    assert nomadtui("plan", "-", "--demo", stdin=text).code == 1


@pytest.mark.parametrize(("form", "start"), [("text", "!!! "), ("markdown", "> [!CAUTION]")])
def test_a_loss_of_running_work_comes_first_and_last(host, tmp_path, form, start):
    nomadtui("apply", job_file(tmp_path, "small", 2, "cores = 4"), "-y", *host)
    bully = job_file(tmp_path, "bully", 1, "cores = 8", job="priority = 90")
    result = nomadtui("plan", bully, *host, "--format", form)
    _, first, *_, last = result.out.split("\n\n")
    assert result.code == 2
    assert first.startswith(start)
    assert "small.g loses 2, and has none left" in first
    assert "RUNNING WORK IS LOST: 2 allocations" in last


def test_a_large_plan_fits_in_a_pull_request_comment():
    big = "--demo-nodes", 120, "--job", "frontend", "--set", "app.count=0", "--drain", "node-1"
    report = nomadtui("plan", *big, "--format", "markdown").out
    assert "Not shown" in report
    assert len(report) < 20_000


@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_only_on_a_terminal_that_wants_it(environment, coloured):
    args = "plan", "--demo", "--stop", "db"
    assert "\x1b" not in nomadtui(*args).out
    ours, theirs = pty.openpty()
    with subprocess.Popen([*PROGRAM, *args], stdout=theirs, env=os.environ | environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert b"FITS" in shown
    assert (b"\x1b[" in shown) == coloured


def test_write_changes_only_the_edited_value(host, tmp_path):
    job = job_file(tmp_path, resources="cores = 1 # for now")
    before = job.read_text()
    result = nomadtui("plan", job, "--set", "g/t.cores=3", "--write", *host)
    assert result.code == 1
    assert job.read_text() == before.replace("cores = 1", "cores = 3")
    assert "+        cores = 3 # for now" in result.out


def test_write_keeps_stdout_one_json_object(host, tmp_path):
    args = job_file(tmp_path), "--set", "g.count=2", "--write", "--format", "json"
    result = nomadtui("plan", *args, *host)
    assert (running(result.json), "count = 2" in result.err) == ({"app": 2}, True)


@pytest.mark.parametrize(
    ("choice", "old", "new"),
    [("variable", "default = 4", "default = 6"), ("expression", "var.replicas", "6")],
)
def test_write_never_replaces_an_expression_unasked(tmp_path, choice, old, new):
    job, text = tmp_path / "shop.nomad.hcl", (EXAMPLES / "shop.nomad.hcl").read_text()
    job.write_text(text)
    args = "plan", job, "--demo", "--set", "store.count=6", "--write"
    assert "--write-to variable or --write-to expression" in nomadtui(*args).error
    assert job.read_text() == text
    assert nomadtui(*args, "--write-to", choice).code == 1
    assert job.read_text() == text.replace(old, new)


def test_write_refuses_two_edits_of_one_variable_file(tmp_path):
    jobs, shared = [job_file(tmp_path, name, "var.n") for name in "ab"], tmp_path / "shared.hcl"
    for job in jobs:
        job.write_text('variable "n" {}\n' + job.read_text())
    shared.write_text("n = 1\n")
    edits = "--set", "a:g.count=2", "--set", "b:g.count=3", "--write", "--write-to", "variable"
    result = nomadtui("plan", *jobs, "--var-file", shared, *edits, "--demo")
    assert ("one job at a time" in result.error, shared.read_text()) == (True, "n = 1\n")


@pytest.mark.parametrize("command", [("snapshot",), ("plan", "--job", "auth", "--out")])
def test_a_json_job_is_not_overwritten_and_an_earlier_result_is(tmp_path, command):
    job, result = tmp_path / "web.json", tmp_path / "result.json"
    job.write_text(text := nomadtui("inspect", EXAMPLES / "web.nomad.hcl").out)
    assert "would be overwritten" in nomadtui(*command, job, "--demo").error
    assert job.read_text() == text
    assert [nomadtui(*command, result, "--demo").code for _ in range(2)] == [0, 0]
