"""Small clusters for tests, made without a server."""

from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.job import Job
from embedded_agent.model.node import Address, DeviceAttribute, DeviceInstance, Node, NodeDevice
from embedded_agent.model.rules import Rules
from embedded_agent.model.state import ClusterState
from embedded_agent.model.topology import Core, Topology
from embedded_agent.scheduler.planner import preview
from tests.support.lab import make_job


def node(name, cores=8, *, mhz=1000, numa_nodes=1, reserved=(), gpus=0, **fields):
    """Its ID is its name. `mhz` is one speed or one for each core; `fields` are Node's."""
    speeds = mhz if isinstance(mhz, list) else [mhz] * cores
    topology = Topology(
        tuple(
            Core(
                core,
                numa_node=core * numa_nodes // cores,
                mhz=speeds[core],
                state="reserved" if core in reserved else "usable",
            )
            for core in range(cores)
        )
    )
    instances = tuple(DeviceInstance(f"{name}-gpu{number}") for number in range(gpus))
    gpu = NodeDevice("nvidia", "gpu", "A100", instances, {"memory": DeviceAttribute(40, "GiB")})
    defaults = {
        "memory_mb": 8192,
        "disk_mb": 100_000,
        "attributes": {"kernel.name": "linux", "nomad.version": "1.11.3"},
        "drivers": {"raw_exec": True},
        "addresses": (Address("10.0.0.1"),),
        "devices": (gpu,) if gpus else (),
    }
    return Node(name, name, topology, **defaults | fields)


def job(name, count=1, **rest):
    """One group `app` with one task `main`; the arguments are those of `lab.make_job`."""
    return admit(make_job(name, count, **rest))


def draft(*changes, promote=False):
    """A bare job stands for running it."""
    staged = [RunJob(each) if isinstance(each, Job) else each for each in changes]
    return Draft(tuple(staged), promote)


def cluster(nodes, *jobs, rules=None):
    """The state once the jobs have been run on the nodes, one after another."""
    state = ClusterState(rules or Rules()).derive(nodes=nodes)
    for each in jobs:
        state = preview(state, draft(each)).after
    return state
