"""Jobs with a past: allocations that failed or were stopped, and jobs that are run again."""

from embedded_agent.model.draft import RescheduleAllocation
from tests.differential.case import constraint
from tests.differential.families.changes import finish_one, key_of
from tests.support.lab import wait_for

NEVER_AGAIN = {"ReschedulePolicy": {"Attempts": 0, "Unlimited": False}}


def given_up(case):
    """An allocation has failed for good, and the job changes in place or destructively."""
    case.fleet(2, 3)
    kind = {"Type": case.pick("service", "service", "batch")}
    old = case.job("web", 3, job=kind, group=NEVER_AGAIN, MemoryMB=500)
    case.before = [old, lambda lab: finish_one(lab, old, "failed")]
    count, memory = case.pick((3, 500), (4, 500), (2, 500), (3, 600), (4, 600))
    case.changes = [case.job("web", count, job=kind, group=NEVER_AGAIN, MemoryMB=memory)]


def penalty(case):
    """The node on which its predecessor failed scores less."""
    case.fleet(3, 5)
    liking = constraint("${meta.rack}", "=", "a") | {"Weight": 30}
    group = NEVER_AGAIN | {"Affinities": [liking]}
    old = case.job("web", group=group, MemoryMB=500)
    case.before = [old, lambda lab: finish_one(lab, old, "failed")]
    case.changes, case.compare_scores = [case.job("web", group=group, MemoryMB=600)], True


def revival(case):
    """A job was stopped or purged, and perhaps run again already."""
    case.fleet(2, 3)
    kind = case.pick("service", "batch", "batch", "system", "sysbatch", "sysbatch")
    count, purge = 1 if kind.startswith("sys") else 3, case.pick("true", "false")
    if kind == "sysbatch":  # what it does after a purge cannot be known
        purge = "false"
    old = case.job("web", count, job={"Type": kind}, MemoryMB=500)

    def stop(lab):
        if kind.endswith("batch"):
            finish_one(lab, old, "complete")
        lab.api("DELETE", f"/v1/job/{old['ID']}", purge=purge)

    case.before = [old, stop, *case.pick([], [old])]
    case.changes = [case.pick(old, old, case.job("web", count, job={"Type": kind}, MemoryMB=600))]


def restart(case):
    """One allocation is stopped by hand."""
    case.fleet(2, 3)
    kind = case.pick("service", "batch", "system", "sysbatch")
    group = case.pick({}, NEVER_AGAIN) if kind in ("service", "batch") else {}
    job = case.job("web", 1 if kind.startswith("sys") else 2, job={"Type": kind}, group=group)

    def choose(lab):
        first = lab.api("GET", f"/v1/job/{job['ID']}/allocations")[0]
        case.changes = [RescheduleAllocation(key_of(job), first["ID"])]

    case.before = [job, choose]


def disconnected(case):
    """The job changes while one of its nodes is out of touch."""
    case.fleet(3, 3)
    hour = 3600 * 10**9
    successors = ["running", "awaited"]
    if case.version >= (1, 9):
        successors.append("never")
    successor = case.pick(*successors)
    delay = {"ReschedulePolicy": {"Delay": 5 * 10**9 if successor == "running" else hour // 2}}
    group = delay | {"Disconnect": {"LostAfter": hour}}
    if successor == "never":
        group = NEVER_AGAIN | {"Disconnect": {"LostAfter": hour, "Replace": False}}
    if case.version < (1, 9):
        group = delay | {"MaxClientDisconnect": hour}
    old = case.job("web", 3, group=group, MemoryMB=500)

    def cut_off(lab):
        """During a deployment, Nomad would not even wait to place a successor."""
        deployment = f"/v1/job/{old['ID']}/deployment"
        wait_for(lambda: lab.api("GET", deployment)["Status"] == "successful", "deployment")
        first = lab.api("GET", f"/v1/job/{old['ID']}/allocations")[0]
        lab.set_node_status(first["NodeID"], "disconnected")

    def await_successor(lab):
        wait_for(lambda: lab.api("GET", f"/v1/job/{old['ID']}/allocations")[3:], "successor")

    case.before = [old, cut_off]
    if successor == "running":
        case.before.append(await_successor)
    count, memory = case.pick((3, 500), (5, 500), (2, 500), (3, 600))
    case.changes = [case.job("web", count, job={"Priority": 51}, group=group, MemoryMB=memory)]


FAMILIES = (given_up, penalty, revival, restart, disconnected)
