import tempfile
from pathlib import Path

import pytest

from embedded_agent.fingerprint.snippet import client_block
from tests.support.cli import nomadtui
from tests.support.lab import Lab, make_node
from tests.support.machines import may_mount, server

CONFINED = {
    "proc/mounts": "none /cg cgroup2 rw 0 0",
    "cg/cgroup.controllers": "cpuset",
    "cg/cpuset.cpus.effective": "0",
}


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


def differences(lab, name, root, *more):
    done = nomadtui(
        "doctor",
        "--address",
        lab.address,
        "--node",
        name,
        "--sysroot",
        root,
        "--format",
        "json",
        *more,
    )
    assert done.code == 0, done.err
    return {each["subject"]: each for each in done.json["differences"]}


def test_the_settings_that_it_names_mend_a_real_client(lab):
    """Only root can show Nomad another machine. Otherwise it sees this one, and differs as well."""
    idle = "\n".join(
        f"processor\t: {cpu}\nmodel name\t: Chip @ 1.37GHz\ncpu MHz\t\t: 800.0\n"
        for cpu in range(8)
    )
    machine = server(cores=2).with_cores(base_mhz=0, max_mhz=0)
    with tempfile.TemporaryDirectory() as folder:
        root = machine.with_files(CONFINED | {"proc/cpuinfo": idle}).write(Path(folder))
        root.chmod(0o755)
        fsroot = root if may_mount() else None
        lab.add_client("before", fsroot=fsroot)
        before = differences(lab, "before", root)
        settings = {k: v for each in before.values() for k, v in each["settings"].items()}
        assert settings == {"cpu_total_compute": 10960, "reservable_cores": "0"}
        if fsroot:
            assert list(before) == ["NUMA nodes", "compute", "cpuset"]
            assert before["compute"]["nomad"] == "has 6400 MHz"
            assert "dmidecode" in before["NUMA nodes"]["cure"]

        inside = "\n".join(client_block(settings).splitlines()[1:-1])
        lab.add_client("after", client_config=inside, fsroot=fsroot)
        assert not any(each["settings"] for each in differences(lab, "after", root).values())


def test_it_finds_this_host_by_its_name_and_says_when_all_agrees(lab, tmp_path):
    lab.add_node(make_node("client-7", cores=8, attributes={"unique.hostname": "imagined"}))
    root = server(cores=4, threads=1).write(tmp_path)
    done = nomadtui("doctor", "--address", lab.address, "--sysroot", root)
    assert (done.code, "agree on client-7's cores" in done.out) == (0, True)
    (root / "proc/sys/kernel/hostname").write_text("stranger")
    assert "--node" in nomadtui("doctor", "--address", lab.address, "--sysroot", root).error


def test_offline_cores_and_wrong_grades(lab, tmp_path):
    graded = {"cpu.numcores.efficiency": "6"}
    lab.add_node(make_node("stale", cores=6, numa_nodes=1, reserved_cores=(0,), attributes=graded))
    root = server(1, 1, 6, 1, offline=(4,)).write(tmp_path)
    found = differences(lab, "stale", root)
    assert found["cores"]["settings"] == {"reservable_cores": "1-3,5"}  # core 0 stays reserved
    assert found["compute"]["settings"] == {"cpu_total_compute": 12500}
    assert (found["grades"]["kernel"], found["grades"]["settings"]) == ("has none", {})
    text = nomadtui("doctor", "--address", lab.address, "--node", "stale", "--sysroot", root).out
    assert '+   reservable_cores = "1-3,5"' in text


def test_cores_that_nomad_misses_and_a_config_that_is_not_in_force(lab, tmp_path):
    lab.add_node(make_node("small", cores=2, numa_nodes=1))
    (tmp_path / "c.hcl").write_text('client { reserved { cores = "0" } }')
    root = server(1, 1, 4, 1).write(tmp_path / "root")
    found = differences(lab, "small", root, "--config", tmp_path / "c.hcl")
    assert "misses cores 2-3" in found["cores"]["nomad"]
    assert found["reserved cores"]["nomad"] == "offers core 0"


@pytest.mark.parametrize("flags", [(), ("--demo",)])
def test_it_needs_a_real_nomad(flags):
    assert "needs a real Nomad" in nomadtui("doctor", *flags).error
