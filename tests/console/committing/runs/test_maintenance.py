"""`maintenance --run` and `resume` against a real server."""

import os
import re
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.cli import ROOT, Answers, nomadtui
from tests.support.fleet import Fleet
from tests.support.lab import Lab, find_nomad, make_job, make_node, wait_for

RUN = "maintenance", "--run", "--yes"
ABORT = "resume", "--abort", "--yes"
NO_VARIABLES = """
node { policy = "write" }
namespace "*" { capabilities = ["list-jobs", "read-job", "alloc-lifecycle", "scale-job"] }
"""


def idle_nodes(site):
    """Three that run only the system job."""
    names = site.names[:3]
    site.clear(names, [each for each in site.allocations() if each["JobID"] != "agent"])
    return names


def test_nothing_is_done_without_a_yes_and_a_lone_instance_is_named_first(site):
    result = site.nomadtui("maintenance", "--run", "--exec", "touch ran", stdin="n\n")
    assert "the answer was not yes" in result.error
    assert "6 nodes can be drained" in result.out
    assert f"lone.app runs on {site.node_of('lone')[:2]}" in result.out
    assert "Outages" in result.out
    assert not Path("ran").exists()
    site.assert_as_it_was()


def test_an_unhealthy_replacement_stops_the_run_before_a_second_instance_moves(site):
    site.gather("web", "n1")
    site.is_sick = lambda allocation: allocation["JobID"] == "web"
    stopped = site.nomadtui(*RUN, "n1", "--exec", "touch ran")
    assert stopped.code == 2, stopped
    [sick] = [each for each in site.allocations("web") if each["NodeName"] != "n1"]
    assert f"{sick['Name']} ({sick['ID'][:8]})" in stopped.err
    assert "is unhealthy" in stopped.err
    assert site.nomadtui("resume", "--yes").code == 2
    assert (site.fewest["web"], Path("ran").exists()) == (3, False)

    site.is_sick = lambda allocation: False
    site.lab.api("POST", f"/v1/allocation/{sick['ID']}/stop")
    site.settle()
    assert site.nomadtui("resume", "--yes").code == 0
    assert (site.fewest["web"], Path("ran").exists()) == (3, True)
    site.assert_as_it_was()


def test_a_replacement_that_finds_no_room_after_all_stops_the_run(site, proxy):
    site.gather("lone", "n1")

    def close_the_others_first(request):
        if request.is_write and request.path.endswith(("/drain", "/stop")):
            for name in site.names[1:]:
                site.set_eligible(name, False)

    proxy.fault = close_the_others_first
    stopped = nomadtui(*RUN, "n1", "--exec", "true", *site.flags(proxy.address))
    assert stopped.code == 2, stopped
    assert "there is no room for the replacement of lone.app[0]" in stopped.err


def test_a_run_outlives_a_server_that_is_away_for_a_moment(site, proxy):
    proxy.fault = lambda request: "500" if Path("away").exists() else None
    command = "touch away; (sleep 3; rm away) &"
    result = nomadtui(*RUN, idle_nodes(site)[0], "--exec", command, *site.flags(proxy.address))
    assert (result.code, Path("away").exists()) == (0, False), result
    site.assert_as_it_was()


@pytest.mark.parametrize(
    ("command", "words"), [("echo oops; exit 3", "exited with 3"), ("sleep 60", "after 2 s")]
)
def test_a_failing_or_overdue_command_leaves_just_its_node_out_of_service(site, command, words):
    first, *others = idle_nodes(site)
    stopped = site.nomadtui(*RUN, first, *others, "--timeout", "2s", "--exec", command)
    assert (stopped.code, site.closed()) == (2, {first}), stopped
    assert f"the command for {first}" in stopped.err
    assert words in stopped.err
    aborted = site.nomadtui(*ABORT)
    assert (aborted.code, site.closed(), site.variables()) == (0, {first}, [])
    assert f"{first} stays out of service" in aborted.out


def test_a_failed_command_is_run_again_and_gets_the_node_but_no_token(site):
    name = idle_nodes(site)[0]
    assert site.nomadtui(*RUN, name, "--exec", "[ -e mended ] && env > seen").code == 2
    Path("mended").touch()
    assert site.nomadtui("resume", "--yes").code == 0
    seen = Path("seen").read_text()
    assert f"NOMADTUI_NODE_ID={site.nodes()[name]['ID']}\n" in seen
    assert "NOMADTUI_NODE_ADDRESS=127.0.0.1\n" in seen
    assert site.lab.token not in seen
    site.assert_as_it_was()


def test_a_node_that_was_ineligible_is_patched_and_stays_so(site):
    closed, other = idle_nodes(site)[:2]
    site.set_eligible(closed, False)
    result = site.nomadtui(*RUN, closed, other, "--exec", "touch $NOMADTUI_NODE")
    assert (result.code, site.closed(), Path(closed).exists()) == (0, {closed}, True)


def test_without_a_command_it_waits_for_the_operator_and_then_for_the_node(site):
    name = idle_nodes(site)[0]
    node_id = site.nodes()[name]["ID"]

    def reboot():
        assert name not in {each["NodeName"] for each in site.allocations()}
        site.drain(name, {"Deadline": 0}, Meta={"message": "shutting down"})  # as its client may
        site.lab.set_node_status(node_id, "down")
        return "\n"

    stopped = site.nomadtui(*RUN, name, "--timeout", "2s", stdin=Answers(reboot))
    assert (stopped.code, site.closed()) == (2, {name})
    assert f"{name} is not ready" in stopped.err

    site.lab.set_node_status(node_id, "ready")
    site.is_slow = lambda allocation: True
    assert site.nomadtui("resume", "--yes").code == 0
    assert name in {
        a["NodeName"] for a in site.allocations("agent") if a["ClientStatus"] == "running"
    }
    site.assert_as_it_was()


def test_a_system_job_that_does_not_come_back_stops_the_run(site):
    first, second = idle_nodes(site)[:2]
    site.is_sick = lambda allocation: allocation["JobID"] == "agent"
    stopped = site.nomadtui(*RUN, first, second, "--at-most", "1", "--exec", "touch $NOMADTUI_NODE")
    assert (stopped.code, Path(second).exists()) == (2, False), stopped
    assert "a system job is not back: agent.app[0]" in stopped.err


def test_with_nobody_to_answer_it_stops_and_a_resume_says_that_the_work_is_done(site):
    name = idle_nodes(site)[0]
    assert (site.nomadtui(*RUN, name).code, site.closed()) == (2, {name})
    resumed = site.nomadtui("resume", stdin="y\n")
    assert f"Resuming says that you have finished with {name}" in resumed.out
    assert resumed.code == 0
    site.assert_as_it_was()


def test_an_abort_leaves_what_someone_else_has_changed_since(site):
    drained, cordoned = idle_nodes(site)[:2]
    home = site.node_of("lone")
    site.is_slow = lambda allocation: allocation["JobID"] == "lone"
    stopped = site.nomadtui(*RUN, home, drained, cordoned, "--surge", "--timeout", "1s")
    assert (stopped.code, site.count("lone")) == (2, 2), stopped
    site.is_slow = lambda allocation: False
    site.drain(drained, {"Deadline": 0})
    site.set_eligible(cordoned, True)
    site.set_eligible(cordoned, False)
    site.run(make_job("lone", 3, CPU=500))

    aborted = site.nomadtui(*ABORT, "--format", "json")
    assert (aborted.code, len(aborted.json["run"]["left"])) == (0, 3), aborted
    assert (site.closed(), site.count("lone")) == ({drained, cordoned}, 3)


def test_an_abort_scales_back_though_the_second_instance_has_failed(site):
    site.is_sick = lambda allocation: allocation["Name"] == "lone.app[1]"
    stopped = site.nomadtui(*RUN, site.node_of("lone"), "--surge", "--exec", "true")
    assert (stopped.code, site.count("lone")) == (2, 2), stopped
    assert site.nomadtui(*ABORT).code == 0
    assert site.fewest["lone"] == 1
    site.assert_as_it_was()


def test_batch_work_is_waited_for_and_an_abort_ends_the_drain(site):
    name = idle_nodes(site)[0]
    here = [{"LTarget": "${node.unique.name}", "RTarget": name, "Operand": "="}]
    site.run(make_job("report", job={"Type": "batch", "Constraints": here}, CPU=100))
    [report] = site.allocations("report")
    try:
        for was_eligible in (True, False):
            site.set_eligible(name, was_eligible)
            stopped = site.nomadtui(*RUN, name, "--exec", "true", "--timeout", "1s")
            assert stopped.code == 2, stopped
            assert "still runs" in stopped.err
            assert site.nomadtui(*ABORT).code == 0
            assert (site.nodes()[name]["Drain"], name not in site.closed()) == (False, was_eligible)
        assert [each["DesiredStatus"] for each in site.allocations("report")] == ["run"]
    finally:
        site.lab.report(report, "complete")


def test_another_workstation_is_kept_out_and_can_abort_a_run_by_its_name(site, monkeypatch, home):
    name = idle_nodes(site)[0]
    run = site.nomadtui(*RUN, name, "--format", "json").json["run"]

    monkeypatch.setenv("NOMADTUI_HOME", str(home.with_name("elsewhere")))
    assert f"run {run['id']} of {run['by']} is unfinished" in site.nomadtui("status").err
    assert run["id"] in site.nomadtui(*RUN, "--exec", "true").error
    assert "only where" in site.nomadtui("resume", run["id"], "--yes").error
    assert "only where" in site.nomadtui(*ABORT).error
    assert site.closed() == {name}
    assert site.nomadtui(*ABORT, run["id"]).code == 0
    site.assert_as_it_was()


def test_of_two_workstations_that_start_together_one_is_refused(site, proxy, home):
    both_have_looked = threading.Barrier(2, timeout=30)

    def hold_the_first_writes(request):
        if request.is_write and request.query.get("cas") == ["0"]:
            both_have_looked.wait()

    proxy.fault = hold_the_first_writes
    processes = [
        site.spawn(*RUN, name, address=proxy.address, env=os.environ | {"NOMADTUI_HOME": name})
        for name in idle_nodes(site)[:2]
    ]
    errors = [each.communicate(timeout=60)[1] for each in processes]
    assert sorted(each.returncode for each in processes) == [2, 255], errors
    assert "has the maintenance run" in "".join(errors)
    assert len(site.closed()) == 1


def test_the_documented_policy_is_enough(site):
    [policy] = re.findall(r"```hcl\n(.*?)```", (ROOT / "docs" / "runs.md").read_text(), re.DOTALL)
    args = *RUN, site.node_of("lone"), "--surge", "--exec", "true"
    result = site.nomadtui(*args, token=site.token(policy))
    assert (result.code, site.fewest["lone"]) == (0, 1), result
    site.assert_as_it_was()


def test_a_run_that_was_taken_over_writes_nothing_more(site, monkeypatch, home):
    name = idle_nodes(site)[0]
    process = site.spawn(*RUN, name, "--format", "json", stdin=subprocess.PIPE)
    wait_for(lambda: "Press Enter" in process.stderr.readline(), "question")
    run_id = site.lab.api("GET", "/v1/var/nomadtui/run")["Items"]["run"]
    monkeypatch.setenv("NOMADTUI_HOME", str(home.with_name("elsewhere")))
    assert site.nomadtui(*ABORT, run_id).code == 0
    site.set_eligible(name, False)
    _, err = process.communicate("\n", timeout=30)
    assert (process.returncode, site.closed()) == (255, {name})
    assert "has been taken over" in err


def test_a_token_that_cannot_lock_the_cluster_has_to_say_so(site):
    token, args = site.token(NO_VARIABLES), (*RUN, idle_nodes(site)[0], "--exec", "true")
    refused = site.nomadtui(*args, token=token).error
    assert 'the variable "nomadtui/run"' in refused
    assert "--local-lock" in refused
    assert site.nomadtui("history", "--format", "json").json["runs"] == []
    result = site.nomadtui(*args, "--local-lock", token=token)
    assert result.code == 0, result
    site.assert_as_it_was()


def test_a_server_with_no_variables_and_a_node_that_comes_back_with_a_new_id():
    with Lab(nomad=find_nomad("1.3.14")) as lab, Fleet(lab) as fleet:
        old_id, _ = fleet.add_nodes("a", "b")
        fleet.run(make_job("web", 2, job={"Datacenters": ["dc1"]}, CPU=100))
        args = *RUN, "a", "--address", lab.address
        assert "too old to have variables" in nomadtui(*args).error

        def install_afresh():
            lab.set_node_status(old_id, "down")
            lab.add_node(make_node("a"))
            return "\n"

        result = nomadtui(*args, "--local-lock", stdin=Answers(install_afresh))
        assert result.code == 0, result
