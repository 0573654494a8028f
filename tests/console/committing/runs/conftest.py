import os
import subprocess

import pytest

from tests.support.cli import PROGRAM, nomadtui
from tests.support.fleet import Fleet
from tests.support.lab import Lab, make_job
from tests.support.proxy import Proxy

HOSTILE = "n6 $(touch pwned) `touch pwned`; touch pwned '\" \x1b[2J [/red]"
NAMES = ["n1", "n2", "n3", "n4", "n5", HOSTILE]


class Site(Fleet):
    """Six nodes with `web` (four instances), `lone` (one) and the system job `agent`."""

    names = NAMES

    def flags(self, address=None, token=None):
        return "--address", address or self.lab.address, "--token", token or self.lab.token

    def nomadtui(self, *args, token=None, **options):
        return nomadtui(*args, *self.flags(token=token), **options)

    def spawn(self, *args, address=None, **options):
        command = [*PROGRAM, *args, *self.flags(address)]
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)

    def node_of(self, job):
        return self.allocations(job)[0]["NodeName"]

    def token(self, rules):
        name = os.urandom(4).hex()
        self.lab.api("POST", f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
        body = {"Type": "client", "Policies": [name]}
        return self.lab.api("POST", "/v1/acl/token", body)["SecretID"]

    def variables(self):
        return self.lab.api("GET", "/v1/vars")

    def assert_as_it_was(self):
        assert (self.closed(), self.count("lone"), self.variables()) == (set(), 1, [])
        assert not any(node["Drain"] for node in self.nodes().values())

    def gather(self, job, name):
        """Move all of a job's allocations to one node."""
        self.clear([each for each in NAMES if each != name], self.allocations(job))

    def clear(self, names, allocations):
        """Move these allocations off those nodes."""
        leaving = [each for each in allocations if each["NodeName"] in names]
        if not leaving:
            return
        for each in names:
            self.set_eligible(each, False)
        for each in leaving:
            self.lab.api("POST", f"/v1/allocation/{each['ID']}/stop")
        self.settle()
        for each in names:
            self.set_eligible(each, True)
        self.settle()
        self.watch()

    def reset(self):
        self.is_sick = self.is_slow = lambda allocation: False
        self.lab.api("DELETE", "/v1/var/nomadtui/run")
        for name, node in self.nodes().items():
            if node["Status"] != "ready":
                self.lab.set_node_status(node["ID"], "ready")
            if node["SchedulingEligibility"] != "eligible":
                self.drain(name, None, MarkEligible=True)
        for each in self.allocations():
            if (each.get("DeploymentStatus") or {}).get("Healthy") is False:
                self.lab.api("POST", f"/v1/allocation/{each['ID']}/stop")
        if self.count("lone") != 1:
            self.lab.run(make_job("lone", 1, CPU=500))
        self.settle()
        self.watch()


@pytest.fixture(scope="package")
def six_nodes():
    with Lab(acl=True) as lab, Site(lab) as site:
        site.add_nodes(*NAMES, cores=4, numa_nodes=1, mhz=1000)
        agent = make_job("agent", job={"Type": "system"}, CPU=100)
        site.run(agent, make_job("web", 4, CPU=700), make_job("lone", 1, CPU=500))
        yield site


@pytest.fixture
def site(six_nodes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    six_nodes.reset()
    return six_nodes


@pytest.fixture
def proxy(site):
    with Proxy(site.lab.address) as proxy:
        yield proxy
