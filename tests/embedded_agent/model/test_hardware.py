"""The hardware record, and what merging it does and does not change."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from embedded_agent.model import cpuset, hardware_record
from embedded_agent.model.hardware import hardware_of, ignored_record
from embedded_agent.model.hardware_record import META_KEY, HardwareRecord
from embedded_agent.model.rules import Rules
from embedded_agent.model.topology import Core, Topology
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, draft, job, node
from tests.support.machines import GPU, NIC, hybrid_laptop, published, server

SAMPLE = Path(__file__).parents[2] / "samples/hardware-v1.json"
ISOLATED = {"sys/devices/system/cpu/isolated": "2-3"}
MACHINES = {
    "server": server(cores=4, caches=2, offline=(15,), cards=((*GPU, 1), (*NIC, 0))).with_files(
        ISOLATED
    ),
    "laptop": hybrid_laptop(),
    "512": server(nodes=4, cores=32, caches=4),
    "odd": server(sockets=3, cores=3, threads=4, offline=(0, 5, 9), memory_only_nodes=(250,)),
}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return {
        name: machine.fingerprint(tmp_path_factory.mktemp(name)).node.topology
        for name, machine in MACHINES.items()
    }


@pytest.mark.parametrize("name", MACHINES)
def test_a_record_is_short_and_comes_back_equal(scans, name):
    text = hardware_record.encode(HardwareRecord(scans[name], "Chip"))
    assert hardware_record.decode(text) == (scans[name], "Chip")
    assert len(text) < 1600


def test_the_released_format_is_read(scans):
    assert hardware_record.decode(SAMPLE.read_text()) == (scans["server"], "Imaginary 9000")


def damaged(**fields):
    return json.dumps(json.loads(SAMPLE.read_text()) | fields)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "malformed"),
        ("[" * 60_000, "malformed"),
        (" " * 70_000 + "{}", "over 64 KiB"),
        (damaged(version=2, cores=[]), "newer nomadtui"),
        (damaged(version=0), "no such version"),
        (damaged(cores="0-65535"), "1 to 8192 cores"),
        (damaged(numa={"0": "0-15", "1": "3"}), "listed twice"),
        (damaged(sockets={"0": "0-3"}), "lacks its"),
        (damaged(threads={"0,8": "0-9"}), "siblings of core 8"),
        (damaged(threads={"": "0"}), "siblings of core 0"),
        (damaged(distances={"0": {"10": "0-9999"}}), "unknown"),
        (damaged(memory_mb={str(n): 1 for n in range(300)}), "NUMA nodes"),
        (damaged(cpu="Another"), "its processor is Another"),
        (damaged(numa={"0": "0-15"}), "its NUMA nodes are not"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_record_is_ignored_with_its_reason(text, why):
    cores = tuple(Core(each, numa_node=each % 8 // 4) for each in range(16))
    plain = node("n", attributes={"cpu.modelname": "Imaginary 9000"})
    good = structs.replace(plain, topology=Topology(cores), meta={META_KEY: damaged()})
    assert hardware_of(good).source == "published"
    bad = structs.replace(good, meta={META_KEY: text})
    assert hardware_of(bad).topology is bad.topology
    assert why in ignored_record(bad).text


@given(st.data())
def test_no_damage_to_a_record_escapes_as_another_error(data):
    text = SAMPLE.read_text()
    at = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.text('0123456789-,"{}[]:n', max_size=4))
    victim = node("n", 16, meta={META_KEY: text[:at] + patch + text[at + len(patch) :]})
    flat = structs.replace(victim, topology=structs.replace(victim.topology, pseudo="flat"))
    assert hardware_of(flat).topology.present & 0xFFFF == 0xFFFF


@pytest.mark.parametrize(
    ("kernel", "registered", "matches"),
    [
        ("0-7", "0-7", True),
        ("0-7", "", True),  # Nomad found no speed
        ("0-7", "0-3", False),  # the machine has shrunk
        ("0-7", "0-15", False),
        ("0-1,3-4", "0-1,3", True),  # Nomad loses the cores after a gap
        ("0-1,8-9", "0-3", True),  # or counts them from 0
    ],
)
def test_a_record_must_have_the_cores_that_nomad_has(kernel, registered, matches):
    scan = Topology(
        tuple(Core(each, siblings=(each,)) for each in cpuset.ids(cpuset.parse(kernel)))
    )
    flat = Topology.flat(cpuset.ids(cpuset.parse(registered)), 8000, "flat")
    found = hardware_of(published(structs.replace(node("n"), topology=flat), scan))
    assert (found.source == "published") == matches


def test_nomad_keeps_the_say_on_speeds_and_reservations(scans):
    flat = node("n", 16, mhz=1234, reserved=(0,))
    flat = structs.replace(flat, topology=structs.replace(flat.topology, pseudo="flat"))
    cores = hardware_of(published(flat, scans["server"])).topology.by_id
    assert (cores[0].state, cores[15].state, cores[2].isolated) == ("reserved", "offline", True)
    assert (cores[5].mhz, cores[5].numa_node, cores[5].siblings) == (1234, 1, (5, 13))


@pytest.mark.parametrize("edition", ["community", "enterprise"])
def test_the_scheduler_predicts_the_same_with_a_record_and_without(scans, edition):
    """Nomad sees this machine as flat, and offers its offline core."""
    flat = node("n", 16)
    flat = structs.replace(flat, topology=structs.replace(flat.topology, pseudo="flat"))
    record = published(flat, scans["server"]).meta[META_KEY]
    numa = {"Affinity": "require"} if edition == "enterprise" else None
    wanted = draft(job("db", Cores=16, NUMA=numa))
    nodes = flat, published(flat, scans["server"]), structs.replace(flat, scanned=record)
    plans = [preview(cluster([each], rules=Rules(edition=edition)), wanted) for each in nodes]
    assert len({(each.verdict, each.actions[0].new) for each in plans}) == 1
    assert [each.actions[0].numa_nodes for each in plans] == [(0,), (0, 1), (0, 1)]


@pytest.mark.parametrize(
    ("booked", "words"),
    [(0, "4 free cores"), (3500, "4 free cores, MHz for 1"), (5500, "4 free cores, MHz for none")],
)
def test_a_free_core_needs_its_mhz(booked, words):
    host = node("n", 4, mhz=[2000, 2000, 1000, 1000])
    usage = Usage.of(host, (), Rules())
    assert structs.replace(usage, free_mhz=6000 - booked).free_cores_in_words == words


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("0", "0", ["core 0"]),
        ("0", "0-3", ["core 0", "cores 0-3"]),
        ("0-1", "2-3", ["cores 0-1", "2-3"]),
        ("", "4", ["no cores", "core 4"]),
    ],
)
def test_an_id_never_reads_as_a_count(before, after, words):
    assert cpuset.named_change(cpuset.parse(before), cpuset.parse(after)) == words
