"""`rebalance --run` against a real server."""

import random
import signal
import subprocess
from collections import Counter

import pytest

from tests.support.cli import PROGRAM, job_file, nomadtui
from tests.support.fleet import Fleet
from tests.support.lab import Lab, make_job, wait_for
from tests.support.proxy import Proxy

NAMES = ["n1", "n2", "n3", "n4"]
RUN = "rebalance", "--run", "--yes", "--format", "json"


class Lopsided(Fleet):
    """Four nodes, of which the first runs `web` (four instances) and `api` (two)."""

    def nomadtui(self, *args, **options):
        return nomadtui(*args, "--address", self.lab.address, **options)

    def places(self):
        return {e["Name"]: e["NodeName"] for e in self.allocations() if e["JobID"] != "agent"}

    def ids(self):
        return {each["ID"] for each in self.lab.api("GET", "/v1/allocations")}

    def gather(self):
        self.is_sick = self.is_slow = lambda allocation: False
        for name in NAMES[1:]:
            self.set_eligible(name, False)
        for each in self.allocations():
            if each["NodeName"] != "n1" and each["JobID"] in ("web", "api"):
                self.lab.api("POST", f"/v1/allocation/{each['ID']}/stop")
        self.settle()
        for name in NAMES[1:]:
            self.set_eligible(name, True)
        self.settle()
        self.watch()


@pytest.fixture(scope="module")
def four_nodes():
    with Lab() as lab, Lopsided(lab) as fleet:
        fleet.add_nodes(*NAMES, cores=8, numa_nodes=1, mhz=1000)
        agent = make_job("agent", job={"Type": "system"}, CPU=100)
        fleet.run(agent, make_job("web", 4, CPU=1500), make_job("api", 2, CPU=900))
        yield fleet


@pytest.fixture
def fleet(four_nodes):
    four_nodes.gather()
    return four_nodes


def proposed(places, report):
    return places | {move["name"]: move["node"] for move in report["moves"]}


def test_a_steered_rebalance_ends_with_every_allocation_where_the_proposal_said(fleet):
    refused = fleet.nomadtui("rebalance", "--steer", "--run", stdin="n\n")
    assert "the answer was not yes" in refused.error
    assert set(fleet.places().values()) == {"n1"}

    for goal, nodes_in_use in (("even", 4), ("pack", 2)):
        before, flags = fleet.places(), ("--goal", goal, "--steer")
        result = fleet.nomadtui(*RUN, *flags)
        assert (result.code, result.json["run"]["status"]) == (0, "successful"), result
        assert all(move["certain"] for move in result.json["moves"])
        assert fleet.places() == proposed(before, result.json)
        assert len(set(fleet.places().values())) == nodes_in_use
        assert fleet.nomadtui("rebalance", *flags).code == 0
    assert (fleet.fewest["web"], fleet.fewest["api"], fleet.closed()) == (3, 1, set())


def test_a_run_that_is_killed_again_and_again_is_resumed_and_reopens_every_node(fleet):
    report = fleet.nomadtui("rebalance", "--steer", "--format", "json").json
    expected, ids = proposed(fleet.places(), report), fleet.ids()
    chance, args, left_closed = random.Random(1), (*RUN, "--steer"), 0
    with Proxy(fleet.lab.address) as proxy:
        while True:
            command = [*PROGRAM, *args, "--address", proxy.address]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            proxy.fault = killing(process, chance.randint(4, 24), chance.random() < 0.5)
            _, err = process.communicate(timeout=90)
            if process.returncode != -signal.SIGKILL:
                break
            args, left_closed = ("resume", "--yes"), left_closed + bool(fleet.closed())
    assert (process.returncode, left_closed > 0) == (0, True), err
    assert (fleet.places(), fleet.closed(), fleet.fewest["web"]) == (expected, set(), 3)
    assert len(fleet.ids() - ids) == len(report["moves"])


def killing(process, writes, is_passed_on):
    def fault(request):
        nonlocal writes
        writes -= request.is_write
        if request.is_write and writes == 0:
            process.kill()
            return None if is_passed_on else "reset"
        return None

    return fault


def test_the_nodes_reopen_before_a_replacement_is_healthy_and_a_sick_one_stops_the_run(fleet):
    fleet.is_slow = lambda allocation: True
    command = [*PROGRAM, *RUN, "--steer", "--address", fleet.lab.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_for(lambda: len(set(fleet.places().values())) > 1 and not fleet.closed(), "reopening")
        assert process.poll() is None
        fleet.is_sick, fleet.is_slow = fleet.is_slow, fleet.is_sick
        _, err = process.communicate(timeout=60)
    assert (process.returncode, b"is unhealthy" in err) == (2, True), err
    assert Counter(fleet.places().values())["n1"] == 5
    assert (fleet.nomadtui("resume", "--abort", "--yes").code, fleet.closed()) == (0, set())


def test_without_steering_no_allocation_moves_twice_and_no_node_is_closed(fleet):
    ids, indexes = fleet.ids(), [node["ModifyIndex"] for node in fleet.nodes().values()]
    result = fleet.nomadtui(*RUN)
    assert result.code in (0, 2), result
    new = [e["Name"] for e in fleet.lab.api("GET", "/v1/allocations") if e["ID"] not in ids]
    assert 0 < len(new) == len(set(new)) <= len(result.json["moves"])
    assert len(set(fleet.places().values())) > 1
    assert [node["ModifyIndex"] for node in fleet.nodes().values()] == indexes


def test_a_blocked_job_gets_the_room_that_is_made_for_it(fleet, tmp_path):
    assert fleet.nomadtui(*RUN, "--steer").code == 0
    path = job_file(tmp_path, "big", resources="cpu = 7500")
    from_file = fleet.nomadtui("rebalance", "--for", path, "--format", "json")
    assert (from_file.code, from_file.json["verdict"]) == (1, "fits")
    fleet.lab.run(make_job("big", CPU=7500))
    wait_for(lambda: fleet.lab.api("GET", "/v1/evaluations", status="blocked"), "blocked job")
    result = fleet.nomadtui(*RUN, "--for", "big", "--steer")
    assert (result.code, len(result.json["moves"])) == (0, 1), result
    [move] = result.json["moves"]
    assert wait_for(lambda: fleet.places().get("big.app[0]"), "big") == move["from_node"]
    fleet.lab.api("DELETE", "/v1/job/big")
