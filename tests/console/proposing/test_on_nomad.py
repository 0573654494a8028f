"""A repository's life on a real server."""

import subprocess

import pytest

from tests.support.cli import nomadtui
from tests.support.lab import Lab, make_node
from tests.support.repositories import codes, counted_by, job, states, write

JSON = "--format", "json"
NO_DEPLOYMENT = "update {\n max_parallel = 0\n}"
BATCH = 'type = "batch"\n'


@pytest.fixture(scope="module")
def lab():
    with Lab(acl=True) as lab:
        lab.add_node(make_node("one", cores=32))
        yield lab


@pytest.fixture(autouse=True)
def environment(lab, monkeypatch, tmp_path):
    monkeypatch.setenv("NOMAD_ADDR", lab.address)
    monkeypatch.setenv("NOMAD_TOKEN", lab.token)
    monkeypatch.chdir(tmp_path)


def apply(lab, *arguments):
    result = nomadtui("apply", *arguments, "--yes", "--detach", *JSON)
    assert result.code == 0, (result.err, result.json["review"])
    lab.settle(quiet=0.1)
    return result


def group_of(lab, name):
    return lab.api("GET", f"/v1/job/{name}")["TaskGroups"][0]


def test_a_folder_is_applied_scaled_by_hand_and_applied_again_with_its_counts_kept(lab):
    write(
        {
            "jobs/web.nomad.hcl": counted_by("web", group=NO_DEPLOYMENT),
            "jobs/web.vars.hcl": "n = 2",
            "jobs/auto.nomad.hcl": job("auto", group=NO_DEPLOYMENT + "\nscaling {\n max = 9\n}"),
            "jobs/cron.nomad.hcl": job("cron", job=BATCH + 'periodic {\n crons = ["@yearly"]\n}'),
            "jobs/task.nomad.hcl": job("task", job=BATCH + "parameterized {}"),
        }
    )
    assert len(apply(lab, "jobs").json["commit"]["done"]) == 4
    lab.api("POST", "/v1/job/cron/periodic/force")
    lab.api("POST", "/v1/job/task/dispatch", {})
    assert nomadtui("drift", "jobs").code == 0

    for name, count in (("web", 5), ("auto", 3)):
        lab.api("POST", f"/v1/job/{name}/scale", {"Count": count, "Target": {"Group": "g"}})
    lab.settle(quiet=0.1)
    drift = nomadtui("drift", "jobs", *JSON)
    assert drift.code == 1
    assert states(drift) == {"auto": "same", "cron": "same", "task": "same", "web": "differs"}
    plan = nomadtui("plan", "jobs", *JSON)
    assert codes(plan) == ["count-cut"] * 2
    assert "from 5 to its file's 2, though it was scaled" in plan.json["warnings"][1]

    write({"jobs/web.nomad.hcl": counted_by("web", group=NO_DEPLOYMENT, memory=20)})
    assert apply(lab, "jobs", "--preserve-counts").json["commit"]["done"] == ["update web"]
    web = group_of(lab, "web")
    assert (web["Count"], web["Tasks"][0]["Resources"]["MemoryMB"]) == (5, 20)
    assert group_of(lab, "auto")["Count"] == 3
    assert nomadtui("drift", "jobs", "--ignore", "count").code == 0


def test_a_count_that_was_edited_on_the_cluster_is_not_cut_quietly(lab):
    write({"edited.nomad": job("edited", group=NO_DEPLOYMENT)})
    apply(lab, "edited.nomad")
    apply(lab, "--job", "edited", "--set", "g.count=3")
    assert codes(nomadtui("plan", "edited.nomad", *JSON)) == ["count-cut"]
    write({"edited.nomad": job("edited", 4, group=NO_DEPLOYMENT)})
    apply(lab, "edited.nomad")
    write({"edited.nomad": job("edited", 2, group=NO_DEPLOYMENT)})
    assert codes(nomadtui("plan", "edited.nomad", *JSON)) == []


def test_what_is_preserved_is_what_nomad_job_run_preserves(lab):
    other = 'group "new" {\n count = 2\n task "t" {\n driver = "raw_exec"\n}\n}'
    for name in ("ours", "theirs"):
        first = job(name, 3, group=NO_DEPLOYMENT, memory="40\nmemory_max = 80")
        write({"first.nomad": first.replace("cpu    = 10", "cores = 1")})
        write({f"{name}.nomad": job(name, job=other, group=NO_DEPLOYMENT, task="env { A = 1 }")})
        apply(lab, "first.nomad")
    apply(lab, "ours.nomad", "--preserve-counts", "--preserve-resources")
    command = "job", "run", "-detach", "-preserve-counts", "-preserve-resources", "theirs.nomad"
    subprocess.run([lab.nomad, *command], check=True, capture_output=True)
    lab.settle(quiet=0.1)
    ours, theirs = (lab.api("GET", f"/v1/job/{name}")["TaskGroups"] for name in ("ours", "theirs"))
    assert ours == theirs
    assert [(g["Count"], g["Tasks"][0]["Resources"]["Cores"]) for g in ours] == [(2, 0), (3, 1)]


def test_drift_needs_only_to_read_one_namespace(lab, monkeypatch):
    lab.api("POST", "/v1/namespace/team", {"Name": "team"})
    rules = 'namespace "team" { policy = "read" }'
    lab.api("POST", "/v1/acl/policy/team", {"Name": "team", "Rules": rules})
    token = lab.api("POST", "/v1/acl/token", {"Type": "client", "Policies": ["team"]})
    write({"jobs/a.nomad": job("a", job='namespace = "team"', group=NO_DEPLOYMENT)})
    apply(lab, "jobs")
    monkeypatch.setenv("NOMAD_TOKEN", token["SecretID"])
    result = nomadtui("drift", "jobs", *JSON)
    assert (result.code, states(result), result.json["warnings"]) == (0, {"a": "same"}, [])
    plan = nomadtui("plan", "jobs")
    assert plan.code == 0, plan
    write({"jobs/b.nomad": job("b")})
    assert codes(nomadtui("drift", "jobs", *JSON)) == ["namespace-unseen"]


def test_every_job_that_the_cluster_would_refuse_is_reported_with_its_file():
    write(
        {"a.nomad": job("a", job='namespace = "no"'), "b.nomad": job("b", job='node_pool = "no"')}
    )
    error = nomadtui("plan", ".").error
    assert 'a.nomad: job "a" is in nonexistent namespace' in error
    assert 'b.nomad: job "b": there is no node pool' in error
