"""The commands on a real server, with ACLs on."""

import gzip
import threading
from contextlib import contextmanager

import pytest

from tests.support.cli import Answers, job_file, nomadtui
from tests.support.lab import Lab, make_node

QUICK = 'update {\n      min_healthy_time = "1ms"\n      max_parallel = 4\n    }'


@pytest.fixture(scope="module")
def lab():
    with Lab(acl=True) as lab:
        for name in ("one", "two"):
            lab.add_node(make_node(name, cores=32))
        yield lab


@pytest.fixture(autouse=True)
def environment(lab, monkeypatch):
    monkeypatch.setenv("NOMAD_ADDR", lab.address)
    monkeypatch.setenv("NOMAD_TOKEN", lab.token)


@contextmanager
def clients(lab, report=None):
    """The made-up nodes report on their allocations meanwhile."""
    done = threading.Event()

    def work():
        while not done.wait(0.1):
            (report or lab.step)()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def stored_cores(lab, name):
    return lab.api("GET", f"/v1/job/{name}")["TaskGroups"][0]["Tasks"][0]["Resources"]["Cores"]


def test_a_job_is_resized_through_a_saved_plan_and_seen_to_land(lab, tmp_path):
    saved = tmp_path / "resize.plan"
    with clients(lab):
        assert nomadtui("apply", job_file(tmp_path, "db", 2, group=QUICK), "-y").code == 0
        assert nomadtui("plan", "--job", "db", "--set", "g/t.cores=3", "--out", saved).code == 1
        assert stored_cores(lab, "db") == 1
        result = nomadtui("apply", saved, "-y", "--format", "json")
    commit = result.json["commit"]
    assert (result.code, commit["status"], stored_cores(lab, "db")) == (0, "successful", 3)
    assert [len(each["cores"]) for each in commit["landed"]] == [3, 3]
    assert "stale" in nomadtui("apply", saved, "-y").error
    assert "was made for the nomad cluster" in nomadtui("apply", saved, "-y", "--demo").error


def test_detach_returns_at_once_and_a_timeout_fails(lab, tmp_path):
    detached = nomadtui("apply", job_file(tmp_path, "a"), "-y", "--detach", "--format", "json")
    assert (detached.code, detached.json["commit"]["status"]) == (0, "detached")
    late = nomadtui("apply", job_file(tmp_path, "b"), "-y", "--timeout", "200ms")
    assert "was committed" in late.error
    assert "--timeout passed" in late.error
    assert stored_cores(lab, "a") == stored_cores(lab, "b") == 1


def test_what_is_blocked_exits_with_2(tmp_path):
    huge = job_file(tmp_path, "huge", resources="cores = 33")
    result = nomadtui("apply", huge, "-y", "--force", "--format", "json")
    assert (result.code, result.json["commit"]["status"]) == (2, "blocked")


def test_a_failed_rollout_exits_with_255(lab, tmp_path):
    def fail():
        for deployment in lab.api("GET", "/v1/job/doomed/deployments"):
            if deployment["Status"] == "running":
                lab.api(
                    "POST",
                    f"/v1/deployment/fail/{deployment['ID']}",
                    {"DeploymentID": deployment["ID"]},
                )

    with clients(lab, fail):
        assert (
            "committed, and failed" in nomadtui("apply", job_file(tmp_path, "doomed"), "-y").error
        )


def test_a_colleagues_change_is_never_overwritten(lab, tmp_path):
    job = job_file(tmp_path, "shared")
    nomadtui("apply", job, "-y", "--detach")

    def meddle():
        nomadtui("apply", job, "--set", "g/t.cores=2", "-y", "--detach")
        return "y\n"

    result = nomadtui("apply", job, "--set", "g/t.cores=4", "--detach", stdin=Answers(meddle))
    assert "changed in shared: g/t Resources.Cores" in result.error
    assert stored_cores(lab, "shared") == 2


def test_the_first_failure_stops_the_rest(lab, tmp_path):
    lab.api("POST", "/v1/namespace/locked", {"Name": "locked"})
    rules = 'node { policy = "read" }\nnamespace "*" { policy = "write" }'
    lab.api("POST", "/v1/acl/policy/deploy", {"Name": "deploy", "Rules": rules})
    token = lab.api("POST", "/v1/acl/token", {"Type": "client", "Policies": ["deploy"]})["SecretID"]
    jobs = [job_file(tmp_path, name) for name in ("first", "second", "third")]
    jobs[1] = job_file(tmp_path, "second", job='namespace = "locked"')

    def remove_the_namespace():
        lab.api("DELETE", "/v1/namespace/locked")
        return "y\n"

    answers = Answers(remove_the_namespace)
    result = nomadtui("apply", *jobs, "--token", token, "--format", "json", stdin=answers)
    commit = result.json["commit"]
    assert "locked" in result.error.splitlines()[-1]
    assert (commit["done"], commit["not_done"]) == (
        ["run first"],
        ["run locked/second", "run third"],
    )
    assert not lab.api("GET", "/v1/jobs", prefix="third")


def test_a_planted_token_and_secret_appear_in_nothing_that_is_kept_or_shared(lab, tmp_path, home):
    def version(secret):
        task = (
            f'env {{ HARMLESS = "{secret}" }}\n      meta {{ note = "{secret}" }}\n'
            f'      template {{\n destination = "local/a"\n data = "a\\n{secret}\\n"\n }}\n'
            f'      artifact {{ source = "https://example.invalid/{secret}" }}'
        )
        job = job_file(tmp_path, "secretive", task=task)
        job.write_text(job.read_text().replace("/bin/true", f"/bin/{secret}"))
        return job

    snapshot, shared = tmp_path / "cluster.snap", []

    def keep(*args):
        result = nomadtui(*args)
        assert result.code in (0, 1), result
        shared.append(result.out + result.err)
        return result

    keep("apply", version("PLANTED-1"), "-y", "--detach", "--format", "markdown")
    keep("snapshot", snapshot)
    assert (
        keep("plan", version("PLANTED-1"), "--snapshot", snapshot, "--format", "json").json["diff"]
        == []
    )
    assert "Env.HARMLESS" in keep("plan", version("PLANTED-2"), "--snapshot", snapshot).out
    for form in ("json", "markdown"):
        assert "Env.HARMLESS" in keep("plan", version("PLANTED-2"), "--format", form).out
        keep("status", "--format", form)
    keep("apply", version("PLANTED-2"), "-y", "--detach", "--format", "markdown")
    keep("apply", version("PLANTED-3"), "-y", "--detach", "--format", "json")

    kept = [path for path in home.rglob("*") if path.is_file()]
    assert kept
    assert all(path.stat().st_mode & 0o077 == 0 for path in (*kept, snapshot))
    everything = b"".join(path.read_bytes() for path in kept) + "".join(shared).encode()
    everything += gzip.decompress(snapshot.read_bytes())
    assert b"PLANTED" not in everything
    assert lab.token.encode() not in everything
