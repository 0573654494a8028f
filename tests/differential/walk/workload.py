"""The nodes and jobs of the walk. Memory runs out first, then cores and ports."""

from tests.differential.case import constraint
from tests.support.lab import make_job, make_node

CLASSES = ("a", "b")
PRIORITIES = (20, 50, 50, 80)
MEMORIES = (200, 400, 600, 900, 1300, 1800, 2600)
A_DAY = 86_400 * 10**9  # no progress deadline passes during a walk


def some_node(rng, name):
    return make_node(
        name,
        node_class=rng.choice(CLASSES),
        meta={"rack": rng.choice("xyz")},
        cores=rng.choice((4, 8)),
        numa_nodes=1,
        mhz=1000,
        memory_mb=rng.choice((3072, 4096, 6144)),
        reserved_cores=rng.choice(((), (0,))),
    )


def some_job(rng, name, kind):
    job = make_job(name, job={"Type": kind, "Priority": rng.choice(PRIORITIES)})
    names = ["app", "aux"] if rng.random() < 0.2 else ["app"]
    job["TaskGroups"] = [_some_group(rng, each, kind) for each in names]
    return job


def _some_group(rng, name, kind):
    group = {"Name": name, "Constraints": some_constraints(rng, kind)}
    if kind == "system":
        group["Update"] = {"MaxParallel": rng.choice((3, 20)), "ProgressDeadline": A_DAY}
        return make_job("", group=group, MemoryMB=rng.choice(MEMORIES[:2]))["TaskGroups"][0]
    if kind == "service":
        group["Update"] = some_update(rng)
        group["Migrate"] = {"MaxParallel": rng.choice((1, 2))}
        if rng.random() < 0.2:
            group["ReschedulePolicy"] = {"Attempts": 0, "Unlimited": False}
        if rng.random() < 0.15:
            group["EphemeralDisk"] = {"Sticky": True}
    if rng.random() < 0.15:
        group["Networks"] = [{"ReservedPorts": [{"Label": "http", "Value": rng.choice((80, 443))}]}]
    cpu = {"Cores": rng.choice((1, 2))} if rng.random() < 0.2 else {"CPU": rng.choice((100, 500))}
    count, memory = rng.randint(1, 4), rng.choice(MEMORIES)
    return make_job("", count, group=group, MemoryMB=memory, **cpu)["TaskGroups"][0]


def some_update(rng):
    canaries = rng.choice((0, 0, 0, 1, 1, 2))
    return {
        "MaxParallel": rng.choice((1, 2, 2, 4) if canaries else (0, 1, 2, 2, 4)),
        "Canary": canaries,
        "AutoPromote": False,
        "ProgressDeadline": A_DAY,
    }


def promote_automatically(job, enabled):
    """Nomad wants it of all the groups with canaries, or of none."""
    for group in job["TaskGroups"]:
        if update := group.get("Update"):
            update["AutoPromote"] = enabled and bool(update.get("Canary"))


def some_constraints(rng, kind):
    found = []
    if rng.random() < 0.3:
        found.append(constraint("${node.class}", "=", rng.choice(CLASSES)))
    if rng.random() < 0.2:
        found.append(constraint("", "distinct_hosts", "true"))
    elif kind != "system" and rng.random() < 0.1:
        found.append(constraint("${meta.rack}", "distinct_property", "2"))
    return found
