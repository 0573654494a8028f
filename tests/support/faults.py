"""A bad morning for a lab that has a real client."""

from tests.support.lab import make_job, make_node, wait_for
from tests.support.tasks import CLIENT, shell_job

STATUSES = {
    "loop": "crash loop",
    "gone": "down",
    "huge": "blocked",
    "sick": "stalled",
    "canary": "awaiting promotion",
}
ELSEWHERE = {"LTarget": "${node.unique.name}", "Operand": "!=", "RTarget": CLIENT}
CRASH = "echo starting; echo serving; sleep 0.3; echo 'panic: no database' >&2; exit 3"


def _service(name, count, update=None, **resources):
    group = {"Update": {"MaxParallel": 1, **(update or {})}}
    return make_job(name, count, job={"Constraints": [ELSEWHERE]}, group=group, **resources)


def add_five_faults(lab):
    # Three crashes in a row, and then a long wait, so that the logs hold still.
    restarts = {"Attempts": 2, "Delay": 10**8, "Interval": 3600 * 10**9, "Mode": "delay"}
    patient = {"MinHealthyTime": 60 * 10**9, "HealthCheck": "task_states"}
    lab.run(shell_job("loop", CRASH, group={"RestartPolicy": restarts, "Update": patient}))
    for name in ("n1", "n2"):
        lab.add_node(make_node(name))
    lab.set_node_status(lab.add_node(make_node("gone")), "down")
    lab.run(_service("canary", 2, {"Canary": 1}, CPU=100))
    lab.run(_service("huge", 1, MemoryMB=10**6))
    lab.settle()
    lab.run(_service("canary", 2, {"Canary": 1}, CPU=200))
    lab.settle()
    lab.run(_service("sick", 2))
    first, second = wait_for(lambda: lab.api("GET", "/v1/job/sick/allocations"), "allocations")
    lab.report(first, "running")
    unhealthy = {"ClientStatus": "running", "DeploymentStatus": {"Healthy": False}}
    lab._send_updates([{"ID": second["ID"], "NodeID": second["NodeID"], **unhealthy}])

    def has_used_up_its_attempts():
        (allocation,) = lab.api("GET", "/v1/job/loop/allocations")
        return (allocation["TaskStates"] or {}).get("main", {}).get("Restarts") == 3

    wait_for(has_used_up_its_attempts, "three crashes")
