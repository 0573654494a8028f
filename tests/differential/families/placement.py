"""New jobs. A system job shows which nodes are feasible; a large count shows how many fit."""

from tests.differential.case import (
    ONE_PER_NODE,
    SYSTEM,
    constraint,
    group_of,
    static_port,
    task,
    task_of,
)

VALUES = ("9", "10", "10.0", "9x", "1.2.3", "1.2.3-beta1", "v1.10", "2", "a, b", "b,c", "", "abc")
OPERATORS = {
    "=": VALUES[:-2],
    "!=": VALUES[:-2],
    **dict.fromkeys(("<", "<=", ">", ">="), ("10", "9.5", "9x", "1.2.3")),
    "is_set": ("",),
    "is_not_set": ("",),
    "regexp": ("^1", r"\.", "[a-c]$", "(?i)ABC"),
    "set_contains": ("b", "a,b", " c "),
    "set_contains_any": ("a,9", "c"),
    "version": (">= 1.0", "~> 1.2", "~> 1.2.0", ">= 1.2.3-alpha, < 9", "!= 10", "1.10.0", "~> 2"),
    "semver": (">= 1.0.0", "< 1.2.3", "> 1.2.3-beta0, <= 9.0.0", "= 10.0.0"),
}


def operators(case):
    case.node()
    for value in VALUES:
        case.node(meta={"value": value})
    job = case.job("probe", job=SYSTEM)
    job["TaskGroups"] = []
    for number, operator in enumerate(case.rng.sample(list(OPERATORS), 5)):
        rule = constraint("${meta.value}", operator, case.pick(*OPERATORS[operator]))
        own = {"Name": f"g{number}", "Constraints": [rule]}
        job["TaskGroups"].append(group_of(case.job("", group=own)))
    case.changes, case.must_be_certain = [job], True


def scope(case):
    """Datacenter wildcards, pools, eligibility and driver health."""
    for _ in range(8):
        node = case.node(
            datacenter=f"{case.name}-{case.pick('east1', 'east2', 'west')}",
            pool=case.pick("default", "default", "tools"),
        )
        node["Drivers"]["raw_exec"]["Healthy"] = case.rng.random() > 0.2
    case.node(pool="tools")
    case.before = [ineligible(case.nodes[0])]
    where = case.pick(["east*"], ["*t*"], ["west", "east2"], ["east?"])
    job = SYSTEM | {
        "Datacenters": [f"{case.name}-{each}" for each in where],
        "NodePool": case.pick("default", "tools", "all"),
    }
    case.changes, case.must_be_certain = [case.job("probe", job=job)], True


def ineligible(node):
    path = f"/v1/node/{node['ID']}/eligibility"
    return lambda lab: lab.api("POST", path, {"Eligibility": "ineligible"})


def implied(case):
    """The constraints that the server adds, network modes and host networks."""
    for _ in range(8):
        node = case.node()
        lacks = ("consul.version", "nomad.service_discovery", "plugins.cni.version.portmap")
        del node["Attributes"][case.pick(*lacks, "os.signals", "cpu.arch")]
        resources = node["NodeResources"]
        if case.pick(True, False, False):
            del resources["Networks"][1], resources["NodeNetworks"][1]
        if case.pick(True, False):
            public = {"Family": "ipv4", "Alias": "public", "Address": "192.0.2.1"}
            resources["NodeNetworks"][0]["Addresses"].append(public)
    port = {"Label": "http", "HostNetwork": case.pick("default", "public")}
    group = {
        "Networks": [{"Mode": case.pick("host", "bridge"), "DynamicPorts": [port]}],
        "Services": case.pick([], *([{"Name": "web", "Provider": p}] for p in ("consul", "nomad"))),
    }
    job = case.job("probe", job=SYSTEM, group=group)
    task_of(job)["KillSignal"] = case.pick("", "SIGUSR1")
    case.changes, case.must_be_certain = [job], True


def volumes(case):
    for _ in range(5):
        node = case.node(host_volumes=case.rng.sample(("data", "data[0]", "data[1]", "logs"), 2))
        for volume in node["HostVolumes"].values():
            volume["ReadOnly"] = case.pick(True, False, False)
    request = {"Name": "v", "Type": "host", "Source": "data", "ReadOnly": case.pick(True, False)}
    group = {"Volumes": {"v": request | {"PerAlloc": case.pick(True, False)}}}
    case.changes = [case.job("db", case.pick(2, 3, 9), group=group, MemoryMB=3000)]


def distinct(case):
    case.fleet(3, 7)
    case.node()
    rule = case.pick(
        ONE_PER_NODE,
        {"Constraints": [constraint("${meta.rack}", "distinct_property", case.pick("", "2"))]},
    )
    whole_job = case.pick(True, False)
    job = case.job("web", case.pick(2, 4, 9), **{"job" if whole_job else "group": rule})
    if case.pick(True, False):
        job["TaskGroups"].append(group_of(job) | {"Name": "other", "Count": 1})
    case.changes = [job]


def distinct_growth(case):
    case.fleet(3, 5)
    rule = {"Constraints": [constraint("${meta.rack}", "distinct_property", case.pick("2", "3"))]}
    job = {"Type": case.pick("service", "batch")}
    case.before = [case.job("web", 2, job=job, group=rule)]
    case.changes = [case.job("web", case.pick(4, 9), job=job, group=rule)]


def amounts(case):
    """Cores with holes and mixed speeds, MHz, memory and disk, over tasks with lifecycles."""
    for _ in range(case.pick(1, 1, 3)):
        case.node(
            cores=12,
            mhz=[case.pick(1000, 2000, 3000) for _ in range(12)],
            reserved_cores=case.pick((), (0, 3), (1, 2, 7)),
            reserved_cpu=case.pick(0, 3000),
            reserved_memory_mb=case.pick(0, 2000),
            disk_mb=case.pick(5000, 50000),
        )
    case.before = [case.job("filler", 2, CPU=case.pick(100, 3000))]
    # Before 1.10.1, Nomad loses count of the cores of tasks with a lifecycle.
    pins = case.pick(True, False)
    tasks = [task("main", MemoryMB=700, **{"Cores": 2} if pins else {"CPU": 1500})]
    for hook in case.rng.sample(("prestart", "prestart", "poststart", "poststop", ""), 3):
        pinned = pins and (not hook or case.version >= (1, 11)) and case.pick(True, False)
        size = {"Cores": 1} if pinned else {"CPU": case.pick(100, 900, 4000)}
        size |= {"MemoryMB": case.pick(100, 500, 1500), "MemoryMaxMB": case.pick(0, 99999)}
        sidecar = hook != "poststop" and case.pick(True, False)
        tasks.append(task(f"t{len(tasks)}", hook, sidecar, **size))
    group = {"Tasks": tasks, "EphemeralDisk": {"SizeMB": case.pick(500, 1400)}}
    case.changes = [case.job("web", 20, group=group)]
    case.must_be_certain = len(case.nodes) == 1


def ports(case):
    for _ in range(4):
        node = case.node(reserved_ports=case.pick("", "80", "79-81,20001"))
        resources = node["NodeResources"]
        resources["MaxDynamicPort"] = case.pick(20003, 32000)
        if case.pick(True, False):
            second = {"Family": "ipv4", "Alias": "default", "Address": "192.0.2.2"}
            resources["NodeNetworks"][0]["Addresses"].append(second)
    case.before = [case.job("proxy", 1, group=static_port(case.pick(80, 81)))]
    dynamic = {"Networks": [{"DynamicPorts": [{"Label": "a"}, {"Label": "b"}]}]}
    group = case.pick(static_port(80), static_port(81), dynamic)
    case.changes = [case.job("web", 30, group=group, MemoryMB=1000)]


def devices(case):
    for _ in range(4):
        model, memory = case.pick(("A100", 40960), ("T4", 16384))
        node = case.node(gpus=case.pick(0, 2, 3, 4), gpu_model=model, gpu_memory_mib=memory)
        for device in node["NodeResources"]["Devices"]:
            device["Instances"][0]["Healthy"] = case.pick(True, True, False)
    rules = case.pick(
        [],
        [constraint("${device.model}", case.pick("=", "!="), "T4")],
        [constraint("${device.attr.memory}", ">", case.pick("42 GB", "43GB", "16 GiB", "100"))],
        [constraint("${device.attr.memory}", case.pick("!=", "<="), case.pick("16GiB", "16384"))],
        [constraint("${device.attr.absent}", case.pick("!=", "="), "x")],
        [constraint("${device.attr.absent}", case.pick("is_set", "is_not_set"))],
    )
    name = case.pick("gpu", "nvidia/gpu", "nvidia/gpu/A100")
    request = {"Name": name, "Count": case.pick(1, 2), "Constraints": rules}
    tasks = [task(f"t{number}", Devices=[request]) for number in range(case.pick(1, 2))]
    case.changes = [case.job("train", 9, group={"Tasks": tasks})]


def scores(case):
    """One more allocation, where an affinity or a spread has Nomad compare every node."""
    case.fleet(3, 5, gpus=4)
    liking = constraint("${meta.rack}", "=", "a") | {"Weight": case.pick(-40, 70)}
    other = constraint("${attr.cpu.numcores}", ">", "4") | {"Weight": 25}
    even = {"Attribute": "${meta.rack}", "Weight": 60}
    targets = [{"Value": "a", "Percent": 50}, {"Value": "b", "Percent": case.pick(20, 50)}]
    group = case.pick(
        {"Affinities": [liking, other]},
        {"Spreads": [even]},
        {"Spreads": [even | {"SpreadTarget": targets}]},
        {"Affinities": [liking], "Spreads": [even]},
    )
    fond = {"Name": "gpu", "Affinities": [constraint("${device.model}", "=", "A100")]}
    size = {"CPU": 700, "MemoryMB": 600, "Devices": case.pick([], [fond])}
    count = case.pick(1, 2, 4)
    case.before = [case.job("filler", 2, CPU=900), case.job("web", count, group=group, **size)]
    case.changes = [case.job("web", count + 1, group=group, **size)]
    case.compare_scores = True


FAMILIES = (
    operators, scope, implied, volumes, distinct, distinct_growth, amounts, ports, devices, scores,
)  # fmt: skip
