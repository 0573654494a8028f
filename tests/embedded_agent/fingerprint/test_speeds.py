"""Speeds, where they come from, and the evidence for grades."""

import pytest

from tests.support.machines import CPU, Machine, PhysicalCore, hybrid_laptop, server

ONE = server(sockets=1, cores=1, threads=1)
BARE = ONE.with_cores(base_mhz=0, max_mhz=0)
CPPC = {f"{CPU}/cpu0/acpi_cppc/nominal_freq": "2450"}


def cpuinfo(text):
    return BARE.with_files({"proc/cpuinfo": text})


@pytest.mark.parametrize(
    ("machine", "mhz", "source"),
    [
        (ONE.with_files(CPPC), 2500, "cpufreq"),
        (ONE.with_cores(base_mhz=0), 3500, "cpufreq-max"),
        (
            ONE.with_files({**CPPC, f"{CPU}/cpu0/cpufreq/scaling_driver": "acpi-cpufreq"}),
            2450,
            "acpi-cppc",
        ),
        (BARE.with_files(CPPC), 2450, "acpi-cppc"),
        (cpuinfo("model name\t: Xeon @ 2.10GHz\ncpu MHz\t\t: 800.1"), 2100, "model-name"),
        (cpuinfo("cpu MHz\t: 1200.0\n\ncpu MHz\t: 2900.7"), 2900, "cpuinfo"),
        (cpuinfo("cpu\t\t: POWER9\nclock\t\t: 3450.000000MHz"), 3450, "cpuinfo"),
        (cpuinfo("cpu MHz dynamic : 4000\ncpu MHz static  : 5200"), 5200, "cpuinfo"),
        (cpuinfo("BogoMIPS\t: 200.00"), 0, "unknown"),
    ],
)
def test_each_speed_says_where_it_came_from(tmp_path, machine, mhz, source):
    (core,) = machine.fingerprint(tmp_path).node.topology.cores
    assert (core.mhz, core.mhz_source) == (mhz, source)


def test_cores_that_share_a_clock_share_its_speed(tmp_path):
    cores = [PhysicalCore((0,), base_mhz=0, max_mhz=800), PhysicalCore((1,), base_mhz=0, max_mhz=0)]
    machine = Machine(cores).with_files({f"{CPU}/cpu0/cpufreq/related_cpus": "0 1"})
    assert machine.fingerprint(tmp_path).node.topology.total_mhz == 1600


def single_threads(field, values, **same):
    return Machine([PhysicalCore((i,), **{field: v}, **same) for i, v in enumerate(values)])


@pytest.mark.parametrize(
    ("machine", "efficient"),
    [
        pytest.param(hybrid_laptop(), [*range(8, 16)], id="by speed"),
        pytest.param(hybrid_laptop().with_cores(max_mhz=0), [*range(8, 16)], id="by base speed"),
        pytest.param(single_threads("max_mhz", [4800, 3800, 2500]), [1, 2], id="two small kinds"),
        pytest.param(single_threads("capacity", [280, 750, 1024]), [0], id="little, big and prime"),
        pytest.param(
            server(1, 1, 2, 1).with_files({"sys/devices/cpu_atom/cpus": "1"}), [1], id="named"
        ),
        pytest.param(server(threads=1), [], id="no SMT"),
        pytest.param(single_threads("max_mhz", [5000, 5200]), [], id="a favoured core"),
        pytest.param(single_threads("capacity", [997, 1024]), [], id="a favoured ARM core"),
        pytest.param(single_threads("base_mhz", [2700, 2100]), [], id="Speed Select"),
        pytest.param(
            Machine([PhysicalCore((0,)), PhysicalCore((1,), 1, 1, base_mhz=1800, max_mhz=2000)]),
            [],
            id="a slower second socket",
        ),
    ],
)
def test_a_core_is_an_efficiency_core_only_on_evidence(tmp_path, machine, efficient):
    cores = machine.fingerprint(tmp_path).node.topology.cores
    assert [core.id for core in cores if core.grade == "efficiency"] == efficient


def test_the_cpu_attributes(tmp_path):
    attributes = hybrid_laptop().fingerprint(tmp_path, reserved_cores=0b11).node.attributes
    assert {key: value for key, value in attributes.items() if key[:4] in ("cpu.", "numa")} == {
        "cpu.modelname": "Imaginary Mobile 7",
        "cpu.frequency": "2200",
        "cpu.frequency.performance": "2200",
        "cpu.frequency.efficiency": "1600",
        "cpu.numcores": "16",
        "cpu.numcores.performance": "8",
        "cpu.numcores.efficiency": "8",
        "cpu.reservablecores": "14",
        "cpu.totalcompute": "30400",
        "cpu.usablecompute": "26000",
        "numa.node.count": "1",
        "numa.node0.cores": "0-15",
    }
