"""Changes to jobs that already run."""

from copy import deepcopy

from console.clusters.job_changes import failing
from embedded_agent.model.draft import LaunchJob, PromoteJob, StopJob
from embedded_agent.model.job import JobKey
from tests.differential.case import (
    ONE_PER_NODE,
    SYSTEM,
    constraint,
    group_of,
    static_port,
    task,
    task_of,
)
from tests.differential.families.placement import ineligible

ON_RACK_A = constraint("${meta.rack}", "=", "a")
SERVICE = {"Name": "web", "Provider": "nomad"}
EDITS = (
    ("job", {"Priority": 55}),
    ("job", {"Meta": {"release": "2"}}),
    ("job", {"Meta": {"own": "outer"}}),
    ("job", {"Constraints": [ON_RACK_A]}),
    ("job", {"Affinities": [ON_RACK_A | {"Weight": 50}]}),
    ("group", {"Spreads": [{"Attribute": "${meta.rack}", "Weight": 50}]}),
    ("group", ONE_PER_NODE),
    ("group", {"Services": [SERVICE]}),
    ("group", {"Networks": [{"DynamicPorts": [{"Label": "http"}]}]}),
    ("group", {"EphemeralDisk": {"SizeMB": 400}}),
    ("group", {"RestartPolicy": {"Attempts": 9}}),
    ("group", {"RestartPolicy": {"RenderTemplates": True}}),
    ("group", {"Migrate": {"MaxParallel": 2}}),
    ("group", {"ShutdownDelay": 10**9}),
    ("task", {"Env": {"MODE": "fast"}}),
    ("task", {"User": "app"}),
    ("task", {"KillTimeout": 9 * 10**9}),
    ("task", {"Services": [SERVICE]}),
    ("task", {"LogConfig": {"MaxFiles": 3}}),
    ("task", {"LogConfig": {"Disabled": True}}),
    ("task", {"Templates": [{"EmbeddedTmpl": "x", "DestPath": "local/x"}]}),
    ("task", {"Artifacts": [{"GetterSource": "local/x"}]}),
    ("task", {"Identity": {"Env": True}}),
    ("task", {"Config": {"command": "/bin/true"}}),
    ("task", {"Resources": {"Cores": 1, "MemoryMB": 300, "MemoryMaxMB": 500}}),
)


def key_of(job):
    return JobKey("default", job["ID"])


def fields(case):
    """In place or destructive, field by field."""
    case.fleet(2, 4, cores=8)
    old = case.job("web", case.pick(2, 3), Cores=1, MemoryMB=300)
    task_of(old)["Meta"] = {"own": "inner"}
    new, (level, edit) = deepcopy(old), case.pick(*EDITS)
    {"job": new, "group": group_of(new), "task": task_of(new)}[level].update(edit)
    case.before, case.changes = [old], [new]


def shape(case):
    """Counts, groups, datacenters and pools change, or the job is stopped."""
    case.fleet(2, 3)
    case.node(datacenter=f"{case.name}-b")
    case.node(pool="tools")
    old = case.job("web", 4, MemoryMB=1024)
    old["TaskGroups"].append(group_of(old) | {"Name": "extra", "Count": 2})
    new = deepcopy(old)
    match case.pick("count", "count", "groups", "datacenter", "pool", "stop"):
        case "count":
            group_of(new)["Count"] = case.pick(0, 1, 6, 30)
        case "groups":
            new["TaskGroups"][1]["Name"] = "renamed"
        case "datacenter":
            new["Datacenters"] = [f"{case.name}-b"]
        case "pool":
            new["NodePool"] = "tools"
        case "stop":
            new = StopJob(key_of(old))
    case.before, case.changes = [old], [new]


def rolling(case):
    case.fleet(1, 3)
    update = {"Update": {"MaxParallel": case.pick(0, 1, 1, 2, 3)}}
    group = update | case.pick({}, {}, ONE_PER_NODE, static_port(80))
    group["EphemeralDisk"] = {"Sticky": case.pick(True, False)}
    count = case.pick(2, 3, 4)
    small, large = case.pick(
        ({"Cores": 1}, {"Cores": 2}),
        ({"Cores": 2}, {"Cores": 3}),
        ({"CPU": 500}, {"Cores": 3}),
        ({"MemoryMB": 1000}, {"MemoryMB": case.pick(500, 2000, 3500)}),
    )
    case.before = [case.job("web", count, group=group, **small)]
    case.changes = [case.job("web", count + case.pick(-1, 0, 0, 1, 3), group=group, **large)]
    case.compare_waves = True


def canaries(case):
    case.fleet(1, 2)
    update = {"Canary": case.pick(1, 2, 4), "MaxParallel": case.pick(1, 2)}
    group = {"Update": update | {"AutoPromote": case.pick(True, True, False)}}
    size = case.pick("Cores", "MemoryMB")
    unit = 1 if size == "Cores" else 700
    case.before = [case.job("web", 3, group=group, **{size: unit})]
    count = case.pick(2, 3, 3, 5)
    case.changes = [case.job("web", count, group=group, **{size: unit * case.pick(2, 3)})]


def under_way(case):
    """A deployment waits for promotion, or has stalled or failed, when the next change comes."""
    case.fleet(2, 3, memory_mb=4096)
    waits = case.pick(True, False)
    group = {"Update": {"Canary": 1 if waits else 0}}
    first = case.job("web", 4, group=group, MemoryMB=512)
    case.before = [first, case.job("web", 4, group=group, MemoryMB=1024 if waits else 3000)]
    if case.pick(True, False, False):
        case.before.append(lambda lab: fail_deployment(lab, first))
        case.changes = [case.job("web", 4, group=group, MemoryMB=600)]
    else:
        again = (first, case.job("web", 3, group=group, MemoryMB=700), case.before[1])
        case.changes = [case.pick(*again, *[PromoteJob(key_of(first))] * 2 * waits)]


def failed_by_hand(case):
    """While it waits for promotion, or has stalled part of the way."""
    case.fleet(2, 2, memory_mb=4096)
    waits = case.pick(True, False)
    group = {"Update": {"Canary": case.pick(1, 2) * waits, "AutoRevert": case.pick(True, False)}}
    first = case.job("web", 4, group=group, MemoryMB=512)
    larger = case.job("web", case.pick(3, 4, 5), group=group, MemoryMB=700 if waits else 3000)
    case.before = [first, larger]
    case.changes = [lambda cluster: failing(cluster.state.deployments[key_of(first)], cluster)]


def fail_deployment(lab, job):
    deployment = lab.api("GET", f"/v1/job/{job['ID']}/deployment")["ID"]
    lab.api("POST", f"/v1/deployment/fail/{deployment}", {"DeploymentID": deployment})


def system_update(case):
    case.fleet(3, 5)
    update = {"MaxParallel": case.pick(1, 2), "Stagger": 10**8}
    if case.version >= (1, 11) and case.pick(True, False, False):
        update |= {"Canary": case.pick(30, 100), "AutoPromote": case.pick(True, False)}
    job = SYSTEM | {"Update": update}
    size = case.pick({"CPU": 200}, {"Cores": 1})
    case.before = [case.job("agent", job=job, **size), case.job("web", 2, MemoryMB=1024)]
    if case.pick(True, False, False):
        case.before.append(ineligible(case.nodes[0]))
    new = case.pick(
        case.job("agent", job=job, MemoryMB=case.pick(500, 5000, 9000), **size),
        case.job("agent", job=job | {"Priority": 55}, **size),
    )
    case.changes, case.must_be_certain = [new], "Canary" not in update


def batch(case):
    """Batch and sysbatch work, some of it complete, is run again."""
    case.fleet(2, 3)
    job = {"Type": case.pick("batch", "sysbatch")}
    count = 4 if job["Type"] == "batch" else 1
    old = case.job("crunch", count, job=job, MemoryMB=1024)
    case.before = [old, lambda lab: finish_one(lab, old, "complete")]
    case.changes = [
        case.pick(
            old,
            case.job("crunch", count, job=job | {"Priority": 55}, MemoryMB=1024),
            case.job("crunch", count, job=job, MemoryMB=case.pick(2000, 5000)),
        )
    ]


def finish_one(lab, job, status):
    lab.report(lab.api("GET", f"/v1/job/{job['ID']}/allocations")[0], status)


def rescheduling(case):
    """An allocation has failed, and its replacement is due after a delay."""
    case.fleet(2, 3)
    group = {"ReschedulePolicy": {"Delay": 5 * 10**9}}
    old = case.job("web", 3, group=group, MemoryMB=500)
    case.before = [old, lambda lab: finish_one(lab, old, "failed")]
    case.changes = [case.job("web", 3, group=group, MemoryMB=case.pick(600, 3500))]


def launch(case):
    case.fleet(1, 3)
    kind = case.pick(
        {"ParameterizedJob": {"Payload": "optional"}},
        {"Periodic": {"Enabled": True, "SpecType": "cron", "Spec": "0 0 29 2 *"}},
    )
    job = case.job("report", case.pick(2, 9), job={"Type": "batch"} | kind, MemoryMB=2048)
    case.before, case.changes = [job], [LaunchJob(key_of(job))]


def together(case):
    """Several jobs compete, or room is freed for one that is blocked."""
    case.fleet(2, 3, memory_mb=4096)
    old = case.job("old", 3, MemoryMB=2000)
    waiting = case.job("waiting", case.pick(1, 4), MemoryMB=2000)
    two_tasks = {"Tasks": [task("a", MemoryMB=500), task("b", MemoryMB=case.pick(500, 2500))]}
    case.before = [old, waiting]
    case.changes = case.pick(
        [StopJob(key_of(old))],
        [case.job("old", 1, MemoryMB=2000)],
        [StopJob(key_of(old)), StopJob(key_of(waiting)), case.job("new", 2, group=two_tasks)],
        [case.job("one", 2, MemoryMB=40), case.job("two", 3, MemoryMB=30)],
    )


FAMILIES = (
    fields, fields, shape, rolling, rolling, canaries, under_way, system_update, batch, launch,
    rescheduling, together, failed_by_hand,
)  # fmt: skip
