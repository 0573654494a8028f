"""Drains, lost nodes and preemption."""

from embedded_agent.model.draft import DrainNode, LoseNode, SetEligibility
from embedded_agent.model.node import Drain
from tests.differential.case import ONE_PER_NODE, SYSTEM, static_port
from tests.differential.families.placement import ineligible

DEADLINE_S = 5


def tenants(case, group):
    case.fleet(3, 4, memory_mb=4096)
    size = case.pick({"MemoryMB": 1000}, {"Cores": 1, "MemoryMB": 1000})
    count, leaving = case.pick(3, 6, 9), case.nodes[: case.pick(1, 1, 2)]
    # On several draining nodes, what becomes of batch work is a race between their deadlines.
    batch = 1 if leaving[1:] else 2
    case.before = [
        case.job("agent", job=SYSTEM, MemoryMB=64),
        case.job("web", count, group=group, **size),
        case.job("crunch", batch, job={"Type": "batch"}, group=ONE_PER_NODE, MemoryMB=10),
    ]
    return [node["ID"] for node in leaving]


def drain(case):
    group = {"Migrate": {"MaxParallel": case.pick(1, 1, 3)}} | case.pick({}, {}, ONE_PER_NODE)
    how = Drain(case.pick(DEADLINE_S, DEADLINE_S, -1), ignore_system=case.pick(True, False, False))
    case.changes = [DrainNode(node_id, how) for node_id in tenants(case, group)]


def loss(case):
    group = {}
    if case.version >= (1, 9) and case.pick(True, False):
        group = {
            "Disconnect": {"LostAfter": 3600 * 10**9, "Replace": case.pick(True, False)},
            "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
        }
        if group["Disconnect"]["Replace"]:
            del group["ReschedulePolicy"]
    case.changes = [LoseNode(node_id) for node_id in tenants(case, group)]


def reopening(case):
    """A node becomes eligible, and takes the work that waited."""
    case.fleet(2, 3, memory_mb=4096)
    case.before = [
        ineligible(case.nodes[0]),
        case.job("agent", job=SYSTEM, MemoryMB=64),
        case.job("web", case.pick(2, 7, 12), MemoryMB=1000),
    ]
    case.changes = [SetEligibility(case.nodes[0]["ID"], True)]


def priority(level, **rest):
    return {"Priority": level, **rest}


def victims(case):
    """Who goes, among tenants of different sizes and priorities on one node."""
    case.node(cores=12)
    sizes = case.rng.sample(range(600, 2800, 100), 4)
    case.before = [
        case.job(f"low{n}", job=priority(case.pick(10, 20, 20, 75)), CPU=mhz, MemoryMB=mhz // 2)
        for n, mhz in enumerate(sizes)
    ]
    kind = case.pick("service", "batch", "system")
    size = case.pick({"CPU": case.pick(7000, 9000)}, {"MemoryMB": 6500}, {"Cores": 8})
    case.changes = [case.job("high", job=priority(80, Type=kind), **size)]


def scarce(case):
    """Ports and devices can be won by evicting; core IDs cannot."""
    case.fleet(1, 2, gpus=2, cores=4, reserved_cores=())
    asks = case.pick(
        {"group": static_port(80)}, {"Devices": [{"Name": "gpu", "Count": 2}]}, {"Cores": 3}
    )
    kind, count = case.pick(("service", 2), ("batch", 2), ("system", 1), ("sysbatch", 1))
    case.before = [case.job("low", count, job=priority(20, Type=kind), **asks)]
    case.changes = [case.job("high", job=priority(case.pick(29, 30), Type="service"), **asks)]


def cascade(case):
    """The evicted evict in turn."""
    case.node(memory_mb=4096, node_class="wanted")
    case.node(memory_mb=4096)
    only = {"Constraints": [{"LTarget": "${node.class}", "Operand": "=", "RTarget": "wanted"}]}
    elsewhere = {"Constraints": [only["Constraints"][0] | {"Operand": "!="}]}
    case.before = [
        case.job("low", 2, job=priority(10), group=elsewhere, MemoryMB=case.pick(500, 1900)),
        case.job("middle", 1, job=priority(40), MemoryMB=3500),
    ]
    kind = case.pick("service", "system")
    case.changes = [case.job("high", job=priority(80, Type=kind), group=only, MemoryMB=2000)]


def own_room(case):
    """Nomad counts a job's own allocations as room, and so can evict too little."""
    case.node()
    case.before = [case.job("low", 4, job=priority(20), CPU=1000)]
    case.changes = [case.job("high", 2, job=priority(80), CPU=case.pick(2400, 3000, 4000))]


FAMILIES = (drain, drain, loss, reopening, victims, scarce, cascade, own_room)
