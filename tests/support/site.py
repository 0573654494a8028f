"""A datacenter of its own for each test, on a Nomad server that several tests share."""

import itertools

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from console.clusters.nomad.watcher import Pace
from embedded_agent.model.job import JobKey
from tests.support.lab import make_job, make_node, wait_for

BRISK = Pace(batch_s=0.02, check_s=0.3, lag_s=0.5, survey_s=0.5, longest_pause_s=0.2)
_numbers = itertools.count()


class Site:
    def __init__(self, lab):
        self.lab, self.name = lab, f"site{next(_numbers)}"
        self.key = JobKey("default", self.name)  # of its job
        self._clusters, self._nodes = [], []

    def close(self):
        for cluster in self._clusters:
            cluster.close()
        for job in self.lab.api("GET", "/v1/jobs", namespace="*"):
            self.lab.api("DELETE", f"/v1/job/{job['ID']}", namespace=job["Namespace"], purge=True)
        for node in self.lab.api("GET", "/v1/nodes"):
            self.lab.api("POST", f"/v1/node/{node['ID']}/purge")

    def connect(self, via=None, pace=BRISK, **settings):
        """Not yet loaded. `via` is a proxy."""
        given = {"address": (via or self.lab).address, "token": self.lab.token} | settings
        self._clusters.append(NomadCluster(Connection(**given), pace))
        return self._clusters[-1]

    def cluster(self, via=None, pace=BRISK, **settings):
        cluster = self.connect(via, pace, **settings)
        cluster.load()
        return cluster

    def add_node(self, change=None, **shape):
        node = make_node(f"{self.name}-{len(self._nodes)}", datacenter=self.name, **shape)
        if change:
            change(node)
        self._nodes.append(self.lab.add_node(node))
        return self._nodes[-1]

    def job(self, count=1, *, suffix="", job=None, group=None, **resources):
        job = {"Datacenters": [self.name], **(job or {})}
        return make_job(self.name + suffix, count, job=job, group=group, **resources)

    def run(self, spec):
        """Until its allocations run, and its deployment, if it needs no operator, is over."""
        self.lab.run(spec)
        self.lab.settle(quiet=0.1)

    def deploy(self, spec):
        self.lab.run(spec)
        version = self.get(suffix=spec["ID"].removeprefix(self.name))["Version"]

        def deployed():
            self.lab.step()
            latest = self.lab.api("GET", f"/v1/job/{spec['ID']}/deployment") or {}
            return (latest.get("JobVersion"), latest.get("Status")) == (version, "successful")

        wait_for(deployed, "successful deployment")
        self.lab.settle(quiet=0.05)

    def get(self, below="", suffix="", **query):
        return self.lab.api("GET", f"/v1/job/{self.name}{suffix}{below}", **query)

    def token(self, *policies, **more):
        """A new token, with a policy for each text of rules."""
        names = [f"policy{next(_numbers)}" for _ in policies]
        for name, rules in zip(names, policies, strict=True):
            self.lab.api("POST", f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
        return self.lab.api("POST", "/v1/acl/token", {"Type": "client", "Policies": names, **more})

    def follow(self, cluster, receipt, plan):
        """The last report, with the made-up nodes doing what clients would."""
        for count, rollout in enumerate(cluster.follow(receipt, plan)):
            assert count < 150, rollout
            self.lab.step()
        return rollout


def contents(state):
    """What two states of one cluster must agree on."""
    return {
        "nodes": dict(state.nodes),
        "jobs": {key: job.stored for key, job in state.jobs.items()},
        "allocations": {each.id: each for each in state.allocations()},
        "deployments": dict(state.deployments),
        "versions": {a.id for a in state.allocations() if a.holds_resources and state.job_of(a)},
        "rules": state.rules,
        "blocked": state.blocked,
        "volumes": state.volumes,
    }


def converged(site, cluster):
    """Wait until a watching cluster is live, and has what a fresh start would find."""
    fresh = site.connect()
    try:
        wait_for(
            lambda: (
                cluster.freshness.status == "live"
                and contents(fresh.load()) == contents(cluster.state)
            ),
            "agreement",
            30,
        )
    except TimeoutError:
        assert contents(cluster.state) == contents(site.cluster().state)
        assert cluster.freshness.status == "live", cluster.freshness
