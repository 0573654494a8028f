"""Runs against a real server, killed with SIGKILL and then resumed or aborted."""

import json
import random
import signal
from pathlib import Path

import pytest

from tests.support.cli import nomadtui
from tests.support.lab import wait_for

NOTE_THE_NODE = 'printf "%s\\n" "$NOMADTUI_NODE" >> patched'
RUN = "maintenance", "--run", "--yes"


def patched():
    return Path("patched").read_text().splitlines() if Path("patched").exists() else []


def until_killed(site, proxy, chance, most_writes, *args):
    """Kills it at one of its next writes, which the server then gets or not. Returns its code."""
    left, is_passed_on = chance.randint(1, most_writes), chance.random() < 0.5

    def fault(request):
        nonlocal left
        left -= request.is_write
        if request.is_write and left == 0:
            process.kill()
            return None if is_passed_on else "reset"
        return None

    proxy.fault = fault
    process = site.spawn(*args, address=proxy.address)
    _, err = process.communicate(timeout=60)
    proxy.fault = lambda request: None
    assert process.returncode in (0, -signal.SIGKILL), err
    return process.returncode


def test_six_nodes_are_patched_with_a_kill_half_way_and_a_resume(site):
    site.gather("web", "n1")
    wait = "until [ -e go ]; do sleep 0.1; done"
    hold_the_third = f'{NOTE_THE_NODE}; [ "$(wc -l < patched)" != 3 ] || {wait}'
    process = site.spawn(*RUN, "--at-most", "1", "--exec", hold_the_third)
    wait_for(lambda: len(patched()) == 3, "third node")
    assert "another nomadtui on this workstation" in site.nomadtui("resume", "--yes").error
    process.kill()
    process.communicate()

    status = site.nomadtui("status", "--format", "json")
    assert "is unfinished (interrupted, 2 of 6 nodes done)" in status.err
    assert [each["code"] for each in status.json["notices"]] == ["unfinished-run"]
    assert "one run at a time" in site.nomadtui(*RUN, "--exec", "true").error

    Path("go").touch()  # the command has outlived nomadtui, and is not run a second time
    resumed = site.nomadtui("resume", "--yes", "--format", "json")
    assert (resumed.code, resumed.json["run"]["status"]) == (0, "successful"), resumed
    assert sorted(patched()) == site.names
    assert not Path("pwned").exists()
    assert "\x1b" not in resumed.err + resumed.out
    assert site.fewest["web"] == 3
    assert len(site.allocations("agent")) == 6
    site.assert_as_it_was()

    history = site.nomadtui("history", "--format", "json")
    [run] = history.json["runs"]
    assert (run["kind"], run["done"], run["total"], history.err) == ("maintenance", 6, 6, "")
    assert {each["run"] for each in history.json["commits"]} == {run["id"]}


def test_kills_at_random_steps_lose_no_step(site, proxy):
    site.gather("web", "n1")
    chance, kills = random.Random(1), 0
    args = *RUN, "--surge", "--at-most", "3", "--exec", NOTE_THE_NODE
    while until_killed(site, proxy, chance, 14, *args):
        args, kills = ("resume", "--yes"), kills + 1
    assert kills >= 5
    assert sorted(patched()) == site.names
    assert (site.fewest["web"], site.fewest["lone"]) == (3, 1)
    site.assert_as_it_was()


@pytest.mark.parametrize("seed", range(3))
def test_an_abort_after_a_kill_at_a_random_step_puts_everything_back(site, proxy, seed):
    chance, others = random.Random(seed), site.names[:3]
    nodes = dict.fromkeys([site.node_of("lone"), *others])
    args = *RUN, *nodes, "--surge", "--exec", "true"
    assert until_killed(site, proxy, chance, 14, *args)
    until_killed(site, proxy, chance, 4, "resume", "--abort", "--yes")
    aborted = nomadtui("resume", "--abort", "--yes", *site.flags(proxy.address))
    assert aborted.code == 0, aborted
    assert site.fewest["web"] >= 3
    assert site.fewest["lone"] == 1
    site.assert_as_it_was()


def test_work_is_steered_off_the_next_node_which_an_interrupt_reopens(site):
    site.gather("lone", "n2")
    site.gather("web", "n1")  # the fuller node goes last, and is where Nomad would put `lone`
    before = len(site.lab.api("GET", "/v1/job/lone/allocations"))
    site.is_slow = lambda allocation: allocation["JobID"] == "lone"
    process = site.spawn(*RUN, "n1", "n2", "--at-most", "1", "--exec", "true", "--format", "json")
    wait_for(lambda: site.node_of("lone") != "n2", "move", 20)
    assert site.closed() == {"n1", "n2"}
    process.terminate()
    out, err = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["run"]["status"]) == (255, "interrupted")
    assert "nomadtui resume" in err
    assert site.closed() == {"n2"}

    site.is_slow = lambda allocation: False
    assert site.nomadtui("resume", "--yes").code == 0
    assert len(site.lab.api("GET", "/v1/job/lone/allocations")) == before + 1
    site.assert_as_it_was()
