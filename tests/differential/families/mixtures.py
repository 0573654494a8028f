"""Rules that meet: several groups, a disruption during a rollout, and rarer resources."""

from copy import deepcopy

from embedded_agent.model.draft import DrainNode, EvaluateJob, LoseNode, PromoteJob, SetEligibility
from embedded_agent.model.node import Drain
from tests.differential.case import SYSTEM, group_of, static_port, task
from tests.differential.families.changes import ON_RACK_A, fail_deployment, key_of
from tests.differential.families.disruptions import DEADLINE_S, priority
from tests.differential.families.placement import ineligible
from tests.support.lab import make_node


def groups(case):
    """Each group has waves and canaries of its own, and one promotion serves them all."""
    case.fleet(2, 3)
    old = case.job("web", job={"AllAtOnce": case.pick(True, False)})
    updates = {}, {"MaxParallel": 2}, {"Canary": 1}, {"Canary": 1, "AutoPromote": True}
    old["TaskGroups"] = [
        group_of(case.job("", 2, group={"Name": name, "Update": case.pick(*updates)}))
        for name in ("front", "back")
    ]
    new = deepcopy(old)
    for group in new["TaskGroups"]:
        group["Count"] = case.pick(2, 2, 3)
        group["Tasks"][0]["Resources"] = {"MemoryMB": case.pick(300, 400, 400, 9000)}
    case.before, case.changes = [old], [new]


def interrupted(case):
    """A node is drained or lost while a rollout waits for promotion, has stalled or has failed."""
    case.fleet(2, 3, memory_mb=4096)
    waits = case.pick(True, True, False)
    group = {"Update": {"Canary": int(waits)}, "EphemeralDisk": {"Sticky": case.pick(True, False)}}
    old = case.job("web", 4, group=group, MemoryMB=case.pick(500, 1300))
    case.before = [old, case.job("web", 4, group=group, MemoryMB=1200 if waits else 2500)]
    case.before += case.pick([], [lambda lab: fail_deployment(lab, old)])
    node_id = case.nodes[0]["ID"]
    case.changes = [case.pick(DrainNode(node_id, Drain(DEADLINE_S)), LoseNode(node_id))]


def failing(case):
    """An allocation fails while a rollout waits."""
    case.fleet(2, 3)
    group = {"Update": {"Canary": 1}, "ReschedulePolicy": {"Delay": 5 * 10**9}}
    old = case.job("web", 3, group=group)

    def fail(lab):
        found = lab.api("GET", f"/v1/job/{old['ID']}/allocations")
        lab.report(min(found, key=lambda each: each["JobVersion"]), "failed")

    case.before = [old, case.job("web", 3, group=group, MemoryMB=400), fail]
    case.changes = [EvaluateJob(key_of(old))]


def moving_house(case):
    """A job changes as one of its nodes is drained."""
    case.fleet(3, 3, memory_mb=4096)
    group = {"Update": case.pick({}, {"Canary": 1}, {"Canary": 1, "AutoPromote": True})}
    case.before = [case.job("web", 4, group=group, MemoryMB=1000)]
    count, memory = case.pick((4, 900), (4, 2000), (2, 1000), (6, 1000))
    drain = DrainNode(case.nodes[0]["ID"], Drain(case.pick(DEADLINE_S, -1)))
    case.changes = case.rng.sample([case.job("web", count, group=group, MemoryMB=memory), drain], 2)


def system_groups(case):
    """A system job of two groups is renamed, narrowed or grown, perhaps at others' cost."""
    case.fleet(3, 4, memory_mb=4096)
    old = case.job("agent", job=SYSTEM | {"Update": {"MaxParallel": 2, "Stagger": 10**8}})
    old["TaskGroups"].append(deepcopy(group_of(old)) | {"Name": "other"})
    new = deepcopy(old)
    match case.pick("name", "narrow", "grow", "grow", "drop"):
        case "name":
            new["Name"] = "renamed"
        case "narrow":
            group_of(new)["Constraints"] = [ON_RACK_A]
        case "grow":
            group_of(new)["Tasks"][0]["Resources"] = {"MemoryMB": case.pick(2000, 9000)}
        case "drop":
            del new["TaskGroups"][1]
    case.before = [old, case.job("low", 2, job=priority(20), MemoryMB=3000)]
    case.changes = [new]


def connect(case):
    """The sidecar is a task, and only some changes to it replace the allocation."""
    case.fleet(1, 2)

    def web(count, connect, port="8080"):
        service = {"Name": "web", "PortLabel": port, "Connect": connect}
        group = {"Networks": [{"Mode": "bridge"}], "Services": [service]}
        return case.job("web", count, group=group, MemoryMB=1000)

    plain = {"SidecarService": {}}
    upstream = {"DestinationName": "db", "LocalBindPort": 5432}
    case.before = [web(2, plain)]
    case.changes = [
        case.pick(
            web(20, plain),
            web(2, plain, "9090"),
            web(2, None),
            web(2, {"SidecarService": {"Tags": ["new"]}}),
            web(2, {"SidecarService": {"Proxy": {"Upstreams": [upstream]}}}),
            web(2, plain | {"SidecarTask": {"Resources": {"MemoryMB": 3000}}}),
            web(2, plain | {"SidecarTask": {"KillTimeout": 9 * 10**9}}),
        )
    ]


def crowded(case):
    """A node's limit on allocations, which an eviction can make room under."""
    case.node()["NodeMaxAllocs"] = 3
    case.before = [case.job(f"low{n}", job=priority(20), CPU=100 * n) for n in (1, 2, 3)]
    kind, count = case.pick(("system", 1), ("service", 1), ("service", 2))
    case.changes = [case.job("high", count, job=priority(case.pick(25, 80, 80), Type=kind))]


def sharing(case):
    """Memory for secrets, and ports that may collide."""
    case.fleet(1, 2)
    recent = case.version >= (1, 9)
    shared = static_port(80, **{"IgnoreCollision": True} if recent else {})
    secrets = {"SecretsMB": case.pick(0, 500)} if recent else {}
    held = case.pick(shared, static_port(80))
    case.before = [case.job("proxy", group=held)]
    group = case.pick(shared, shared, static_port(80), {})
    count = 1 if group == shared != held else 9  # after one, Nomad turns the node down at random
    case.changes = [case.job("web", count, group=group, MemoryMB=1000, **secrets)]


def retimed(case):
    """A task's lifecycle changes in place, and with it the room that the group holds."""
    case.node()
    hooks = case.rng.sample(("prestart", ""), 2)
    old, new = (
        {"Tasks": [task("a", MemoryMB=1000), task("b", hook, MemoryMB=900)]} for hook in hooks
    )
    case.before, case.changes = [case.job("web", 2, group=old)], [case.job("web", 9, group=new)]


def system_canaries(case):
    """A system job's canaries wait when the next change comes."""
    case.fleet(4, 4)
    update = {"MaxParallel": 2, "Stagger": 10**8}
    if case.version >= (1, 11):
        update["Canary"] = case.pick(25, 50)
    first, second, third = (
        case.job("agent", job=SYSTEM | {"Update": update}, MemoryMB=size) for size in (50, 60, 70)
    )
    case.before = [first, second]
    options = [first, third, second | {"Priority": 55}]
    if "Canary" in update:
        options.append(PromoteJob(key_of(first)))
    case.changes = [case.pick(*options)]


def taken_back(case):
    """A node has come to reserve a core or a port that an allocation holds."""
    node = case.node()
    reserved = case.pick({"reserved_cores": (0,)}, {"reserved_ports": "80"})
    later = make_node(node["Name"], cores=8, mhz=1000, memory_mb=8192, **reserved)
    again = node | {key: later[key] for key in ("NodeResources", "ReservedResources")}
    holder = case.job("holder", group=static_port(80), Cores=1)
    case.before = [holder, lambda lab: lab.add_node(again)]
    asks = case.pick({}, {"Cores": 1}, {"group": static_port(81)})
    own = case.job("holder", group=static_port(81), Cores=1), holder | {"Priority": 55}
    case.changes = [case.pick(case.job("web", **asks), case.pick(*own))]


def newcomer(case):
    """A node becomes eligible while sysbatch work runs elsewhere."""
    case.fleet(2, 2)
    case.before = [ineligible(case.nodes[0]), case.job("sweep", job={"Type": "sysbatch"})]
    case.changes = [SetEligibility(case.nodes[0]["ID"], True)]


FAMILIES = (
    groups, interrupted, failing, moving_house, system_groups, connect, crowded, sharing, retimed,
    system_canaries, taken_back, newcomer,
)  # fmt: skip
