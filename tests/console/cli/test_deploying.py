"""`promote`, `fail`, `revert`, `scale`, `restart` and `wait`, with tasks that really run."""

import json

import pytest

from tests.support.cli import nomadtui
from tests.support.lab import wait_for
from tests.support.tasks import QUICK_UPDATE, lab_with_client, running_allocations, shell_job


@pytest.fixture(scope="module")
def lab():
    with lab_with_client() as lab:
        lab.api("POST", "/v1/namespace/prod", {"Name": "prod"})
        yield lab


@pytest.fixture(autouse=True)
def environment(lab, monkeypatch):
    monkeypatch.setenv("NOMAD_ADDR", lab.address)


def status(*args):
    result = nomadtui(*args, "--format", "json")
    return result.code, result.json["commit"]["status"]


def deploy(lab, spec):
    lab.run(spec)
    assert status("wait", spec["ID"], "--timeout", "60s") == (0, "successful")


def events(lab, name, kind):
    """For each allocation, the times of its task's events of that type."""
    tasks = [each["TaskStates"]["main"] for each in running_allocations(lab, name)]
    return [[each["Time"] for each in task["Events"] if each["Type"] == kind] for task in tasks]


def test_a_restart_waits_for_each_allocation_to_run_again(lab):
    deploy(lab, shell_job("pair", count=2))
    declined = nomadtui("restart", "pair", stdin="n\n")
    assert "one at a time" in declined.out
    assert events(lab, "pair", "Restart Signaled") == [[], []]

    assert status("restart", "pair", "--yes") == (0, "successful")
    (_, first_is_back), (_, _) = events(lab, "pair", "Started")
    (_,), (second_is_told,) = events(lab, "pair", "Restart Signaled")
    assert first_is_back < second_is_told


def test_a_restart_stops_at_an_allocation_that_does_not_stay_up(lab):
    update = {"Update": QUICK_UPDATE | {"MaxParallel": 2, "MinHealthyTime": 3 * 10**9}}
    once = "test -e local/ran && exit 1; touch local/ran; exec sleep 600"
    deploy(lab, shell_job("frail", once, count=2, group=update))
    assert "so the rest was not restarted" in nomadtui("restart", "frail", "--yes").error
    assert events(lab, "frail", "Restart Signaled")[-1] == []
    (journaled,) = nomadtui("history", "--format", "json").json["commits"]
    assert (len(journaled["done"]), len(journaled["not_done"])) == (1, 1)


def test_canaries_are_failed_and_a_rollback_is_not_taken_for_success(lab):
    def version(script, **more):
        update = QUICK_UPDATE | {"Canary": 1, "AutoRevert": True, **more}
        no_restart = {"RestartPolicy": {"Attempts": 0, "Mode": "fail"}}
        deadlines = {"ProgressDeadline": 0, "HealthyDeadline": 60 * 10**9}
        return shell_job("bird", script, group={"Update": update | deadlines, **no_restart})

    deploy(lab, version("exec sleep 600"))
    assert "no canaries" in nomadtui("promote", "bird", "--yes").error
    lab.run(version("exec sleep 601"))
    assert status("wait", "bird") == (0, "awaiting-promotion")
    assert "during a deployment" in nomadtui("scale", "bird", 2, "--yes").error
    assert "at version 1, and not at 0" in nomadtui("fail", "bird", "--if-version", 0, "-y").error
    assert status("fail", "bird", "--if-version", 1, "--yes") == (0, "successful")
    assert status("wait", "bird") == (0, "successful")

    # A busy client could call it healthy before it notices the exit.
    lab.run(version("exit 1", MinHealthyTime=30 * 10**9))
    wait_for(lambda: lab.api("GET", "/v1/job/bird")["Version"] == 4, "auto_revert")
    assert "rolling back to job version 2" in nomadtui("wait", "bird").error


def test_a_job_in_another_namespace_is_scaled_and_reverted_and_twice_changes_nothing(lab):
    lab.run(shell_job("web", count=0, job={"Namespace": "prod", "Type": "batch"}))
    assert "write prod/web" in nomadtui("scale", "web", 1, "--yes").error
    scaled = nomadtui("scale", "prod/web", "app", 1, "--yes")
    assert (scaled.code, "~ app Count: 0 → 1" in scaled.out) == (0, True)
    again = nomadtui("scale", "prod/web", 1)
    assert (again.code, "Nothing to do: web.app already has" in again.out) == (0, True)

    assert "no stable version before 1" in nomadtui("revert", "prod/web", "--yes").error
    reverted = nomadtui("revert", "prod/web", 0, "--yes", "--format", "json").json
    assert reverted["commit"]["done"] == ["revert prod/web to version 0"]
    assert [(each["field"], each["new"]) for each in reverted["diff"]] == [("Count", "0")]
    assert status("revert", "prod/web", 0, "--yes") == (0, "successful")
    assert lab.api("GET", "/v1/job/web", namespace="prod")["Version"] == 2
    assert nomadtui("plan", "--job", "prod/web", "--set", "prod/web:app.count=1").code == 1
    assert nomadtui("apply", "--stop", "prod/web", "--yes").code == 0


@pytest.mark.parametrize(
    "launching",
    [{"Periodic": {"Spec": "0 0 1 1 *", "SpecType": "cron"}}, {"ParameterizedJob": {}}],
    ids=["periodic", "parameterized"],
)
def test_an_unchanged_job_that_only_launches_others_exits_with_0(tmp_path, launching, request):
    path = tmp_path / "job.json"
    spec = shell_job(request.node.callspec.id, job={"Type": "batch", **launching})
    path.write_text(json.dumps({"Job": spec}))
    for _ in range(2):
        assert nomadtui("apply", path, "--yes", "--timeout", "20s").code == 0
    assert nomadtui("plan", path).code == 0


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["scale", "api", "many"], "COUNT is a whole number"),
        (["scale", "api", "a", "b", "1"], "expected JOB [GROUP] COUNT"),
        (["scale", "api", "ap", "1"], 'has no group "ap"; did you mean "app"?'),
        (["revert", "api", "99"], "has no version 99"),
        (["restart", "api"], "nothing really runs"),
        (["wait", "apj"], 'did you mean "api"?'),
    ],
)
def test_a_mistake_gets_one_message(words, why):
    assert why in nomadtui(*words, "--demo").error
