"""What an allocation holds besides amounts: CSI volumes, a task's own network, and devices."""

from embedded_agent.model.draft import DrainNode, LoseNode
from embedded_agent.model.node import Drain
from tests.differential.case import SYSTEM, group_of, task
from tests.support.volumes import SHARED, WRITER, add_plugin, claim_csi, csi, mode, register_csi

READER = mode("multi-node-reader-only")


def zoned(case, count, **plugin):
    """The plugin bears the case's name. The first node is in zone a."""
    for number in range(count):
        zone = case.pick("a", "b", "c") if number else "a"
        more = case.pick({}, {"region": "here"}) if number else {}
        add_plugin(case.node(memory_mb=4096), case.name, zone, **plugin, **more)


def volume(case, name, zones=(), modes=(WRITER, SHARED)):
    """The step that registers it."""
    return lambda lab: register_csi(lab, f"{case.name}-{name}", case.name, zones, modes)


def together(*steps):
    return lambda lab: [step(lab) if callable(step) else lab.run(step) for step in steps]


def csi_feasibility(case):
    zoned(case, 4)
    add_plugin(case.node(), case.name, "a", healthy=False)
    add_plugin(case.node(), f"{case.name}-other", "a")
    case.node()
    modes = case.pick([SHARED], [SHARED], [READER, SHARED], [READER])
    if case.version < (1, 7):
        modes = [SHARED]
    case.before = [volume(case, "data", case.pick((), ["a"], ["a", "b"], ["d"]), modes)]
    source = f"{case.name}-{case.pick('data', 'data', 'data', 'date')}"
    group = csi(source, SHARED, ReadOnly=case.pick(True, False, False))
    case.changes, case.must_be_certain = [case.job("probe", job=SYSTEM, group=group)], True


def csi_per_alloc(case):
    zoned(case, 4)
    case.before = [together(*(volume(case, f"d[{i}]", [case.pick("a", "b")]) for i in range(3)))]
    group = csi(f"{case.name}-d", PerAlloc=True)
    case.changes = [case.job("db", case.pick(2, 3, 4), group=group, MemoryMB=case.pick(500, 3000))]


def csi_limit(case):
    """A newcomer, or a change to a job that already has its volume, near the node's limit."""
    zoned(case, 1, most=case.pick(2, 3))

    def user(name, count=1, **resources):
        return case.job(name, count, group=csi(f"{case.name}-{name}", SHARED), **resources)

    case.before = [together(*(volume(case, name) for name in "abc")), user("a"), user("b")]
    change = case.pick(user("c"), user("c", 3), user("a", 2), user("a", MemoryMB=400))
    case.changes = [change]


def csi_claim(case):
    zoned(case, 2)
    name = f"{case.name}-data"
    first = case.job("first", group=csi(name))
    case.before = [volume(case, "data"), first, lambda lab: claim_csi(lab, name, first["ID"])]
    case.changes = [
        case.pick(
            case.job("second", group=csi(name)),
            case.job("second", group=csi(name, ReadOnly=True)),
            first | {"Priority": 60},
        )
    ]


def csi_zone(case):
    """A database leaves its node, and can go only as far as its volume's zone reaches."""
    zoned(case, 1)
    home = case.nodes[0]["ID"]
    for zone in case.pick("b", "ab", "abb"):
        add_plugin(case.node(), case.name, zone)

    def eligibility(word):
        paths = [f"/v1/node/{node['ID']}/eligibility" for node in case.nodes[1:]]
        return lambda lab: [lab.api("POST", path, {"Eligibility": word}) for path in paths]

    case.before = [
        together(volume(case, "data", ["a"]), eligibility("ineligible")),
        case.job("db", group=csi(f"{case.name}-data")),
        eligibility("eligible"),
    ]
    case.changes = [case.pick(DrainNode(home, Drain(5)), LoseNode(home))]


def task_network(case):
    for _ in range(case.pick(1, 2, 3)):
        case.node()["NodeResources"]["Networks"][0]["MBits"] = case.pick(1000, 500)

    def user(name, count):
        port = {"Label": "own", "Value": 81, "HostNetwork": case.pick("", "nowhere")}
        network = {"MBits": case.pick(0, 200, 400, 600)}
        network |= case.pick({}, {"ReservedPorts": [port]}, {"DynamicPorts": [{"Label": "own"}]})
        of_group = {"MBits": 900} | case.pick({}, {"DynamicPorts": [{"Label": "http"}]})
        group = case.pick({}, {}, {"Networks": [of_group]})
        return case.job(name, count, group=group, Networks=[network])

    case.before = [user("old", 1)]
    case.changes = [user(case.pick("new", "new", "old"), case.pick(1, 3, 6))]


def bandwidth_eviction(case):
    case.node()
    sizes = case.pick((100, 300, 500), (200, 700), (150, 250, 550))
    tenants = [
        case.job(f"t{size}", job={"Priority": case.pick(10, 20, 85)}, Networks=[{"MBits": size}])
        for size in sizes
    ]
    wanted = [{"MBits": case.pick(240, 420, 800)}]
    case.before = [together(*tenants)]
    case.changes = [case.job("high", job=SYSTEM | {"Priority": 90}, Networks=wanted)]


def device_evictions(case):
    """One or two requests. The second is for another kind, or finds what the first has freed."""
    node = case.node(gpus=4)
    (gpus,) = node["NodeResources"]["Devices"]
    instances = [{"ID": f"FPGA-{node['Name']}", "Healthy": True}]
    node["NodeResources"]["Devices"].append(gpus | {"Type": "fpga", "Instances": instances})

    def asks(**counts):
        return [{"Name": kind, "Count": count} for kind, count in counts.items()]

    layout, requests = case.pick(
        ([asks(gpu=4)], [asks(gpu=1), asks(gpu=1)]),
        ([asks(gpu=4, fpga=1)], [asks(gpu=2), asks(fpga=1)]),
        ([asks(gpu=4), asks(fpga=1)], [asks(gpu=1, fpga=1)]),
        ([asks(gpu=1), asks(gpu=3)], [asks(gpu=case.pick(1, 2, 4))]),
    )
    tenants = [
        case.job(f"low{at}", job={"Priority": 10 * (at + 1)}, Devices=held)
        for at, held in enumerate(layout)
    ]
    high = case.job("high", job=case.pick({}, SYSTEM) | {"Priority": 90})
    group_of(high)["Tasks"] = [task(f"t{at}", Devices=each) for at, each in enumerate(requests)]
    case.before, case.changes = [together(*tenants)], [high]


FAMILIES = (
    csi_feasibility, csi_per_alloc, csi_limit, csi_claim, csi_zone,
    task_network, bandwidth_eviction, device_evictions,
)  # fmt: skip
