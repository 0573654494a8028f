"""An unreadable or garbled file costs one fact, and never the whole fingerprint."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from embedded_agent.fingerprint.agent import fingerprint
from embedded_agent.fingerprint.config import ClientConfig
from embedded_agent.fingerprint.sysroot import mask
from embedded_agent.model import cpuset
from tests.support.machines import CPU, GPU, NODE, server
from widgets.core_map.occupancy import Occupancy
from widgets.core_map.picture import as_text

CGROUP = {
    "proc/mounts": "none /cg cgroup2 rw 0 0",
    "proc/self/cpuset": "/",
    "cg/cgroup.controllers": "cpuset",
    "cg/cpuset.cpus.effective": "0-7",
    f"{CPU}/isolated": "",
    f"{CPU}/cpu0/topology/core_siblings_list": "0-1,4-5",
}
MACHINE = server(cores=2, cards=((*GPU, 1),)).with_files(CGROUP)
GARBAGE = st.one_of(
    st.binary(max_size=30),
    st.text("0123456789-, \n\0fx./:", max_size=20).map(str.encode),
    st.sampled_from([b"", b"-1", b"0-65535", b"9" * 5000, b"ffffffff," * 3000 + b"f"]),
)


@pytest.mark.parametrize(
    "path",
    [
        f"{CPU}/online",
        f"{NODE}/online",
        f"{CPU}/cpu1/topology/physical_package_id",
        f"{CPU}/cpu1/topology/thread_siblings_list",
        f"{CPU}/cpu1/cache/index3/shared_cpu_list",
        "cg/cpuset.cpus.effective",
    ],
)
def test_a_fact_that_other_files_repeat_survives(tmp_path, path):
    whole = MACHINE.with_files({f"{CPU}/cpu0/cache/index3/level": "2"})
    whole = whole.with_files({f"{CPU}/cpu1/cache/index3/shared_cpu_map": "33"})
    expected = whole.fingerprint(tmp_path).node.topology
    host = whole.with_files({path: "\x1b[2Jrubbish"}).fingerprint(tmp_path)
    assert host.node.topology == expected
    assert [problem.partition(":")[0] for problem in host.problems] == [f"/{path}"]


def test_a_garbled_speed_costs_only_that_cores_base_speed(tmp_path):
    expected = list(MACHINE.fingerprint(tmp_path).node.topology.cores)
    expected[3] = structs.replace(expected[3], mhz=3500, mhz_source="cpufreq-max")
    host = MACHINE.with_files({f"{CPU}/cpu3/cpufreq/base_frequency": "fast"}).fingerprint(tmp_path)
    assert list(host.node.topology.cores) == expected
    assert host.problems == (f"/{CPU}/cpu3/cpufreq/base_frequency: 'fast' is not a number",)


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (os.mkdir, "cannot be read (Is a directory)"),
        (lambda path: path.symlink_to(path), "cannot be read (Too many levels"),
        (lambda path: path.write_bytes(b"1" * (2 << 20)), "is over 1 MiB"),
        (os.mkfifo, "has 0 distances"),
    ],
)
def test_a_file_that_cannot_be_read_is_listed(tmp_path, spoil, problem):
    path = f"{NODE}/node1/distance"
    spoil(MACHINE.with_files({path: None}).write(tmp_path) / path)
    host = fingerprint(ClientConfig(), tmp_path)
    assert host.node.topology.distances == {0: {0: 10, 1: 32}, 1: {1: 10}}
    assert len(host.problems) == 1
    assert host.problems[0].startswith(f"/{path}: {problem}")


def test_an_empty_tree_is_explained(tmp_path):
    host = fingerprint(ClientConfig(), tmp_path)
    assert not host.node.topology.cores
    assert "has neither sys/devices/system/cpu nor proc/cpuinfo" in host.problems[1]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return MACHINE.write(tmp_path_factory.mktemp("machine"))


@settings(max_examples=100)
@given(st.dictionaries(st.sampled_from(sorted(MACHINE.files() | CGROUP)), GARBAGE, max_size=6))
def test_any_damage_leaves_a_consistent_topology(root, damage):
    saved = {path: (root / path).read_bytes() for path in damage}
    try:
        for path, garbage in damage.items():
            (root / path).write_bytes(garbage)
        node = fingerprint(ClientConfig(), root).node
    finally:
        for path, data in saved.items():
            (root / path).write_bytes(data)
    topology = node.topology
    assert 0 < len(topology.cores) == len(topology.by_id)
    for core in topology.cores:
        assert core.mhz >= 0
        assert core.state == "offline" or core.numa_node in topology.distances
        assert not core.siblings or core.id in core.siblings
        assert all(topology.by_id[other].siblings == core.siblings for other in core.siblings)
    assert "\x1b" not in as_text(Occupancy(node), "hardware", 80, colour=False)


@given(st.sets(st.integers(0, 600)))
def test_lists_and_masks_give_back_the_cores_they_were_made_from(core_ids):
    cores = cpuset.of(core_ids)
    words = (f"{cores >> 32 * word & 0xFFFFFFFF:08x}" for word in range(19, -1, -1))
    assert cpuset.parse(cpuset.show(cores)) == mask(",".join(words)) == cores


@settings(max_examples=300)
@given(st.text("0123456789-, \t\nf٣+_", max_size=16))
def test_a_range_is_read_as_a_plain_reading_would_or_refused(text):
    try:
        cores = cpuset.parse(text)
    except ValueError as error:
        assert str(error)
    else:
        ends = [[*map(int, part.split("-"))] for part in text.split(",") if part.strip()]
        assert cores == cpuset.of({n for pair in ends for n in range(pair[0], pair[-1] + 1)})
