"""A lab whose real client runs real tasks."""

from contextlib import contextmanager, suppress
from urllib.parse import quote

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from tests.support.lab import Lab, make_job, wait_for

CLIENT = "real"
QUICK_UPDATE = {"MinHealthyTime": 10**8, "HealthCheck": "task_states"}


@contextmanager
def lab_with_client(**options):
    with Lab(**options) as lab:
        lab.client_id = lab.add_client(CLIENT, client_config="cpu_total_compute = 20000")["ID"]
        try:
            yield lab
        finally:
            end_tasks(lab)


def end_tasks(lab):
    """They would outlive their client."""
    for job in lab.api("GET", "/v1/jobs"):
        lab.api("DELETE", f"/v1/job/{quote(job['ID'], safe='')}")

    def ended():
        allocations = lab.api("GET", f"/v1/node/{lab.client_id}/allocations")
        return all(each["ClientStatus"] not in ("running", "pending") for each in allocations)

    with suppress(TimeoutError):
        wait_for(ended, "end of the tasks", 20)


def shell_job(name, script="exec sleep 600", count=1, *, job=None, group=None):
    """Its task runs `script` on the real client, and restarts with no delay to speak of."""
    restarts = {"Attempts": 50, "Delay": 10**8, "Interval": 3600 * 10**9, "Mode": "delay"}
    here = {"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": CLIENT}
    job = {"Constraints": [here], **(job or {})}
    update = {"Update": QUICK_UPDATE} if job.get("Type", "service") == "service" else {}
    group = {"RestartPolicy": restarts, **update, **(group or {})}
    spec = make_job(name, count, job=job, group=group, CPU=100, MemoryMB=64)
    spec["TaskGroups"][0]["Tasks"][0]["Config"] = {"command": "/bin/sh", "args": ["-c", script]}
    return spec


def running_allocations(lab, job_id):
    allocations = lab.api("GET", f"/v1/job/{quote(job_id, safe='')}/allocations")
    wanted = [each for each in allocations if each["DesiredStatus"] == "run"]
    return sorted(
        (each for each in wanted if each["ClientStatus"] == "running"), key=lambda a: a["Name"]
    )


def wait_until_running(lab, spec):
    count = spec["TaskGroups"][0]["Count"]
    wait_for(lambda: len(running_allocations(lab, spec["ID"])) == count, f"running {spec['ID']}")


def cluster_of(lab, **connection):
    return NomadCluster(Connection(**{"address": lab.address, "token": lab.token} | connection))
