"""Who runs where in the demo. It is laid out directly, which is quicker than scheduling it."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from uuid import UUID

from console.clusters.demo.machines import COMPUTE, EDGE, GENERAL, GPU, LARGE, Machine
from console.clusters.demo.workloads import registered, workloads
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation, HeldPort
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.rules import EMBEDDED_RULES
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage

ALLOCATIONS_PER_NODE = 10
NODES_PER_ZONE = 120  # each zone has jobs of its own, so that counts stay lifelike

# Each node's standing tenants, with the NUMA node of their cores. The compute nodes are too full
# for a larger db, while the others have room for what it evicts and for a drain.
_COMPUTE = "transcode:0 kafka:0 search:1 transcode:1 cache:1"
_PATTERN = (
    (COMPUTE, f"db:0 {_COMPUTE}"),
    (GENERAL, "ingress cache:0"),
    (GPU, "inference:0 transcode:0 inference:1 transcode:1"),
    (COMPUTE, f"db:0 {_COMPUTE}"),
    (EDGE, "ingress cache:0"),
    (GENERAL, "transcode:0"),
    (COMPUTE, f"db:0 {_COMPUTE}"),
    (LARGE, "search:0 kafka:0 reports:1 transcode:1 search:2 transcode:3"),
    (GPU, "inference:0 transcode:0 inference:1 cache:1"),
    (COMPUTE, f"transcode:0 {_COMPUTE}"),
    (EDGE, "ingress"),
    (GENERAL, "cache:0 kafka:0"),
)
_FILLERS = ("frontend", "frontend", "api", "auth", "worker")


def demo_state(nodes: int) -> ClusterState:
    fleet = _Fleet()
    for number in range(1, nodes + 1):
        fleet.add(number, *_PATTERN[(number - 1) % len(_PATTERN)])
    state = ClusterState(EMBEDDED_RULES).derive(
        nodes=fleet.nodes, jobs=fleet.jobs(), allocations=fleet.allocations
    )
    return replace(state, index=1)


class _Fleet:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.allocations: list[Allocation] = []
        self._workloads = workloads()
        self._counts: Counter[tuple[str, JobKey]] = Counter()
        self._random = random.Random(1)

    def jobs(self) -> Iterator[Job]:
        for (name, key), count in self._counts.items():
            job = self._workloads[name]
            yield registered(job, key.id, 1 if job.on_every_node else count)

    def add(self, number: int, machine: Machine, tenants: str) -> None:
        node = machine.node(self._uuid(), number)
        usage = Usage.of(node, (), EMBEDDED_RULES)
        zone = (number - 1) // NODES_PER_ZONE
        for tenant in (*tenants.split(), "metrics"):
            name, _, numa_node = tenant.partition(":")
            usage = usage.plus(self._allocation(name, zone, usage, int(numa_node or 0)))
        while spare := ALLOCATIONS_PER_NODE - len(usage.allocations):
            # The smallest filler once memory is short, so that all ten fit.
            roomy = usage.free_memory_mb > (spare + 6) * 1024
            name = _FILLERS[int(self._random.random() * len(_FILLERS))] if roomy else "auth"
            usage = usage.plus(self._allocation(name, zone, usage))
        self.nodes.append(node)
        self.allocations += usage.allocations

    def _allocation(self, name: str, zone: int, usage: Usage, numa_node: int = 0) -> Allocation:
        job, node = self._workloads[name], usage.node
        group = job.groups[0]
        resources = group.tasks[0].resources
        key = JobKey(
            job.namespace, f"{name}-{zone + 1}" if zone and not job.on_every_node else name
        )
        index = 0 if job.on_every_node else self._counts[name, key]
        self._counts[name, key] += 1
        cores = _whole_cores(usage, numa_node, resources.cores) if resources.cores else 0
        dynamic = 20000 + 1000 * len(usage.allocations) + int(self._random.random() * 1000)
        return Allocation(
            self._uuid(),
            f"{key.id}.{group.name}[{index}]",
            key,
            group.name,
            node.id,
            cpu_mhz=resources.cpu_mhz or node.topology.mhz_of(cores),
            memory_mb=resources.memory_mb,
            disk_mb=group.disk.size_mb,
            cores=cores,
            ports=tuple(
                HeldPort(node.addresses[0].ip, port.value or dynamic, port.label)
                for network in group.networks
                for port in network.static_ports + network.dynamic_ports
            ),
            devices=(_gpu_near(node, numa_node),) if resources.devices else (),
        )

    def _uuid(self) -> str:
        return str(UUID(int=self._random.getrandbits(128)))


def _whole_cores(usage: Usage, numa_node: int, count: int) -> cpuset.CoreSet:
    """Both threads of each physical core go to one tenant."""
    topology, taken = usage.node.topology, 0
    free = usage.free_cores & topology.numa_cores[numa_node]
    while taken.bit_count() < count:
        lowest = cpuset.lowest(free & ~taken, 1).bit_length() - 1
        taken |= cpuset.of(topology.by_id[lowest].siblings)
    return taken


def _gpu_near(node: Node, numa_node: int) -> str:
    return next(each.id for each in node.devices[0].instances if each.numa_node == numa_node)
