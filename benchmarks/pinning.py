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
from tests.support.lab import Json, Lab
from tests.support.terminal import NOMADTUI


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


def measure(lab: Lab, hardware: str) -> Row:
    found = msgspec.json.decode(output_of(lab, "cores", "--problems", "--format", "json"))
    problems = found["problems"]
    mended = sum(bool(each["remedies"]) for each in problems)
    audit, status = medians_ms(
        partial(output_of, lab, "cores", "--problems"), partial(output_of, lab, "status")
    )
    what = f"{len(problems):,} problems, {mended:,} with remedies"
    title = f"`nomadtui cores --problems` on {NODES:,} nodes, {hardware} ({what})"
    return compared(title, audit, "`nomadtui status`", status, 3)


def run() -> Iterator[Row]:
    lab = big_lab()
    yield measure(lab, "as Nomad reports them")
    publish(lab)
    try:
        yield measure(lab, "each with its hardware published")
    finally:
        unpublish(lab)
