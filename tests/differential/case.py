"""One experiment. It has a datacenter of its own, so that many can share a server."""

from dataclasses import dataclass, field
from random import Random

from tests.support.lab import make_job, make_node


@dataclass
class Case:
    name: str
    rng: Random
    version: tuple  # the server's
    nodes: list = field(default_factory=list)
    # Steps, with the cluster settling after each: a job to run, or a function of the lab.
    before: list = field(default_factory=list)
    # Jobs to run, a draft's other changes, or functions of the cluster that give one.
    changes: list = field(default_factory=list)
    must_be_certain: bool = False
    compare_waves: bool = False
    compare_scores: bool = False

    def pick(self, *options):
        return self.rng.choice(options)

    def node(self, **shape):
        shape = {"datacenter": self.name, "cores": 8, "mhz": 1000, "memory_mb": 8192} | shape
        # Nomad judges like nodes by the first that it meets, so each has a class of its own.
        shape.setdefault("attributes", {"serial": str(len(self.nodes))})
        self.nodes.append(make_node(f"{self.name}-n{len(self.nodes)}", **shape))
        return self.nodes[-1]

    def fleet(self, fewest, most, **shape):
        for _ in range(self.rng.randint(fewest, most)):
            varied = {
                "cores": self.pick(4, 8, 12),
                "memory_mb": self.pick(4096, 6144, 8192),
                "reserved_cores": self.pick((), (0,), (0, 2)),
                "reserved_cpu": self.pick(0, 0, 500),
                "meta": {"rack": self.pick("a", "b", "c")},
            }
            self.node(**varied | shape)

    def job(self, name, count=1, *, job=None, **rest):
        own = {"Datacenters": [self.name], **(job or {})}
        return make_job(f"{self.name}-{name}", count, job=own, **rest)

    def owns(self, job_id):
        return job_id.startswith(f"{self.name}-")


def constraint(left, operator, right=""):
    return {"LTarget": left, "Operand": operator, "RTarget": right}


def task(name, hook="", sidecar=False, **resources):
    lifecycle = {"Lifecycle": {"Hook": hook, "Sidecar": sidecar}} if hook else {}
    return make_job("", **resources)["TaskGroups"][0]["Tasks"][0] | {"Name": name} | lifecycle


def group_of(job):
    return job["TaskGroups"][0]


def task_of(job):
    return group_of(job)["Tasks"][0]


def static_port(number, **rest):
    return {"Networks": [{"ReservedPorts": [{"Label": "http", "Value": number, **rest}]}]}


ONE_PER_NODE = {"Constraints": [constraint("", "distinct_hosts", "true")]}
SYSTEM = {"Type": "system"}
