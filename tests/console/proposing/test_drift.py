import copy
import os

import pytest

from embedded_agent.analysis.drift import job_drift
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.model.state import ClusterState
from tests.support.job_files import run_of
from tests.support.repositories import codes, counts, job, states, write

JSON = "--format", "json"
SCALING = "scaling {{\n min = 1\n max = 9\n enabled = {}\n}}"


def test_it_compares_both_ways_and_lists_the_rest_beside_a_broken_file(run):
    write({f"{name}.nomad": job(name) for name in ("same", "edited", "gone", "off", "broken")})
    run("apply", ".", "--yes")
    assert run("drift", ".").code == 0
    run("apply", "--stop", "off", "--yes")
    os.remove("gone.nomad")
    write({"edited.nomad": job("edited", job="priority = 70"), "new.nomad": job("new")})
    assert run("drift", ".").code == 1
    assert states(run("drift", "same.nomad", *JSON)) == {"same": "same"}

    write({"broken.nomad": job("broken", job="priorty = 1")})
    result = run("drift", ".", *JSON)
    assert states(result) == {
        "edited": "differs",
        "gone": "only-in-cluster",
        "new": "only-in-files",
        "off": "differs",
        "same": "same",
    }
    (diff,) = result.json["jobs"][0]["diff"]
    assert (diff["field"], diff["old"], diff["new"]) == ("Priority", "50", "70")
    (error,) = result.json["errors"]
    assert (result.code, error["file"], error["line"]) == (255, "broken.nomad", 2)
    assert "priorty" in result.err


def test_other_namespaces_are_compared_only_when_asked_for(run):
    write({"ours/a.nomad": job("a"), "theirs/b.nomad": job("b", job='namespace = "other"')})
    run("apply", ".", "--yes")
    result = run("drift", "ours", *JSON)
    assert (states(result), result.json["not_compared"]) == ({"a": "same"}, 1)
    assert states(run("drift", "ours", "--namespace", "*", *JSON))["b"] == "only-in-cluster"


@pytest.mark.parametrize(
    ("pattern", "hidden"),
    [
        ("count", {"Count"}),
        ("g.Count", {"Count"}),
        ("a:count", {"Count"}),
        ("b:count", set()),
        ("other.count", set()),
        ("env", {"Env.COUNT"}),
        ("g/t.memory", {"Resources.MemoryMB"}),
        ("Resources.MemoryMB", {"Resources.MemoryMB"}),
        ("meta.build*", {"Meta.build_id"}),
    ],
)
def test_ignoring_a_field(run, pattern, hidden):
    write({"a.nomad": job("a")})
    run("apply", ".", "--yes")
    write(
        {"a.nomad": job("a", 2, job="meta { build_id = 1 }", task="env { COUNT = 1 }", memory=20)}
    )
    (found,) = run("drift", ".", "--ignore", pattern, *JSON).json["jobs"]
    everything = {"Count", "Env.COUNT", "Resources.MemoryMB", "Meta.build_id"}
    assert {each["field"] for each in found["diff"]} == everything - hidden


def test_a_count_that_a_scaling_block_owns_is_no_drift_and_its_cut_is_loud(run):
    write({"a.nomad": job("a", 2, group=SCALING.format("true"))})
    run("apply", ".", "--set", "g.count=5", "--yes")
    assert run("drift", ".").code == 0
    for path in (".", "a.nomad"):
        report = run("plan", path).out
        assert "!!! A COUNT THAT NO FILE HAS SET IS CUT !!!" in report
        assert "a.g would be cut from 5 to its file's 2" in report
    assert codes(run("plan", ".", "--set", "g.count=3", *JSON)) == []
    kept = run("plan", "a.nomad", "--preserve-counts", *JSON)
    assert (counts(kept), codes(kept)) == ({"a": 5}, [])

    write({"a.nomad": job("a", 2, group=SCALING.format("false"))})
    run("apply", ".", "--preserve-counts", "--yes")
    assert run("drift", ".").code == 1


def test_a_file_that_lowers_its_own_count_is_not_warned_of(run):
    write({"a.nomad": job("a", 5)})
    run("apply", ".", "--yes")
    write({"a.nomad": job("a", 2)})
    assert codes(run("plan", ".", *JSON)) == []


def test_a_shared_report_holds_no_secret(run):
    write({"a.nomad": job("a", task='env { KEY = "hunter2" }')})
    run("apply", ".", "--yes")
    write({"a.nomad": job("a", task='env { KEY = "hunter3" }')})
    for form in ("text", "markdown", "json"):
        report = run("drift", ".", "--format", form).out
        assert "Env.KEY" in report
        assert "hunter" not in report


def test_the_namespace_that_an_older_server_puts_in_a_scaling_target_is_no_drift():
    ours = run_of(job("a", job='namespace = "prod"', group=SCALING.format("true")))
    held = copy.deepcopy(ours.job.stored)
    assert held["TaskGroups"][0]["Scaling"]["Target"]["Namespace"] == "prod"
    held["TaskGroups"][0]["Scaling"]["Target"]["Namespace"] = "default"
    assert job_drift(ours, ClusterState().derive(jobs=[stored_job(held)])).state == "same"
