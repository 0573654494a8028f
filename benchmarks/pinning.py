"""The audit of pinned tasks against `status`, each as a whole process on a real server."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import msgspec

from benchmarks.fleet import NODES, big_lab, environment
from benchmarks.harness import Row
from benchmarks.loading import compared, medians_ms
from embedded_agent.model.hardware_record import META_KEY, HardwareRecord, encode
from embedded_agent.model.topology import Core, Topology
from tests.support.lab import Json, Lab, make_job
from tests.support.terminal import NOMADTUI

# The count and cores of each. The fleet's own tasks are too narrow to span NUMA nodes.
WIDE_JOBS = {"kafka": (60, 6), "search": (40, 10), **{f"db-{n}": (1, 12) for n in range(20)}}


def output_of(lab: Lab, *arguments: str) -> bytes:
    command = [sys.executable, "-c", NOMADTUI, *arguments]
    result = subprocess.run(command, env=os.environ | environment(lab), capture_output=True)
    assert result.returncode in (0, 1), result.stderr
    return result.stdout


def record_for(node: Json, number: int) -> str:
    """Neighbouring IDs are siblings, so that many allocations share a core. No two are alike."""
    listed = node["NodeResources"]["Processors"]["Topology"]["Cores"]
    cores = tuple(
        Core(each["ID"], each["SocketID"], each["NodeID"], (each["ID"] & ~1, each["ID"] | 1))
        for each in listed
    )
    return encode(HardwareRecord(Topology(cores, numa_memory_mb={0: 65_000 + number})))


def publish(lab: Lab) -> None:
    for number, node in enumerate(list(lab.nodes.values())):
        lab.update_meta(node["ID"], node["Meta"] | {META_KEY: record_for(node, number)})
    lab.settle()


def unpublish(lab: Lab) -> None:
    for node in list(lab.nodes.values()):
        lab.update_meta(node["ID"], {k: v for k, v in node["Meta"].items() if k != META_KEY})
    lab.settle()


def run_wide_jobs(lab: Lab) -> None:
    for name, (count, cores) in WIDE_JOBS.items():
        lab.run(make_job(name, count, Cores=cores))
    lab.settle()


def purge_wide_jobs(lab: Lab) -> None:
    for purge in (False, True):  # purging a job that is being evaluated can crash the server
        for name in WIDE_JOBS:
            lab.api("DELETE", f"/v1/job/{name}", purge=purge)
        lab.settle()
    lab.api("PUT", "/v1/system/gc")


def measure(lab: Lab, hardware: str) -> Iterator[Row]:
    """The text proves the remedies of its first hundred problems, and JSON those of all."""
    found = msgspec.json.decode(output_of(lab, "cores", "--problems", "--format", "json"))
    problems = found["problems"]
    mended = sum(bool(each["remedies"]) for each in problems)
    what = f"{NODES:,} nodes, {hardware}; {len(problems):,} problems, {mended:,} with remedies"
    for form in ("text", "json"):
        audit, status = medians_ms(
            partial(output_of, lab, "cores", "--problems", "--format", form),
            partial(output_of, lab, "status", "--format", form),
        )
        title = f"`nomadtui cores --problems` as {form} ({what})"
        yield compared(title, audit, f"`nomadtui status` as {form}", status, 3)


def run() -> Iterator[Row]:
    lab = big_lab()
    run_wide_jobs(lab)
    try:
        yield from measure(lab, "as Nomad reports them")
        publish(lab)
        yield from measure(lab, "each with its hardware published")
    finally:
        unpublish(lab)
        purge_wide_jobs(lab)
