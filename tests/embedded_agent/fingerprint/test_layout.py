"""Which cores there are, and how they are grouped."""

import pytest

from tests.support.machines import CPU, GPU, NIC, NODE, Machine, PhysicalCore, server


@pytest.fixture
def scan(tmp_path):
    def scan(machine, problems=0):
        host = machine.fingerprint(tmp_path / "root")
        assert len(host.problems) == problems, host.problems
        return host.node.topology

    return scan


def each(topology, field):
    return [getattr(core, field) for core in topology.cores]


@pytest.mark.parametrize("masks_only", [False, True])
def test_sockets_hold_numa_nodes_and_threads_are_paired(scan, masks_only):
    topology = scan(server(sockets=2, nodes=2, cores=10, caches=2, masks_only=masks_only))
    core = topology.by_id[75]
    assert (core.socket, core.numa_node, core.siblings, core.l3) == (1, 3, (35, 75), 7)
    assert len(topology.cores) == 80
    assert topology.distances[2] == {0: 32, 1: 32, 2: 10, 3: 12}
    assert topology.numa_memory_mb == dict.fromkeys(range(4), 65536)
    assert not topology.pseudo


def test_ids_have_gaps_and_a_node_may_have_only_memory(scan):
    cores = [PhysicalCore((0, 1), 36, 2), PhysicalCore((88, 89), 8442, 10)]
    topology = scan(Machine(cores, memory_only_nodes=(9, 255)))
    assert each(topology, "id") == [0, 1, 88, 89]
    assert each(topology, "socket") == [36, 36, 8442, 8442]
    assert list(topology.numa_cores) == [2, 10]
    assert topology.distances[10] == {2: 32, 9: 80, 10: 10, 255: 80}


@pytest.mark.parametrize("masks_only", [False, True])
def test_offline_cpus_count_for_nothing_even_cpu_0(scan, masks_only):
    topology = scan(server(sockets=1, cores=2, offline=(0, 3), masks_only=masks_only))
    assert each(topology, "state") == ["offline", "usable", "usable", "offline"]
    assert topology.total_mhz == 5000


def test_an_empty_online_file_is_a_cpu_that_cannot_go_offline(scan):
    machine = server(sockets=1, cores=1, masks_only=True).with_files({f"{CPU}/cpu0/online": ""})
    assert each(scan(machine), "state") == ["usable", "usable"]


def test_a_cpu_of_an_offline_node_follows_its_own_link(scan):
    files = {f"{NODE}/online": "1", f"{CPU}/cpu0/node0/x": "", f"{NODE}/node1/distance": "21 10"}
    topology = scan(server(cores=1, threads=1).with_files(files), problems=2)
    assert each(topology, "numa_node") == [0, 1]
    assert topology.distances == {0: {0: 10}, 1: {1: 10}}


def test_a_kernel_without_numa_has_one_node_and_keeps_its_sockets(scan):
    machine = server(cores=1)
    topology = scan(machine.with_files({p: None for p in machine.files() if p.startswith(NODE)}))
    assert (each(topology, "numa_node"), each(topology, "socket")) == ([0] * 4, [0, 1, 0, 1])
    assert not topology.pseudo


@pytest.mark.parametrize(
    ("number", "packages", "sockets"),
    [
        (-1, ["0-1", "0-1", "2-3", "2-3"], [0, 0, 1, 1]),  # s390
        (-1, ["0", "1", "2", "3"], [0, 0, 0, 0]),  # POWER under a hypervisor
        (0, ["0", "1", "2-3", "2-3"], [0, 1, 2, 2]),  # a number that repeats
    ],
)
def test_a_packages_list_beats_its_number(scan, number, packages, sockets):
    lists = {f"{CPU}/cpu{i}/topology/core_siblings_list": text for i, text in enumerate(packages)}
    machine = server(sockets=1, cores=4, threads=1).with_cores(socket=number).with_files(lists)
    assert each(scan(machine), "socket") == sockets


def test_the_two_cores_of_an_amd_module_are_not_threads(scan):
    files = {f"{CPU}/cpu{i}/topology/core_id": str(i) for i in range(2)}
    files["proc/cpuinfo"] = "vendor_id\t: AuthenticAMD\ncpu family\t: 21"
    assert each(scan(server(sockets=1, cores=1).with_files(files)), "siblings") == [(0,), (1,)]


def test_isolated_cores_are_marked_and_stay_usable(scan):
    topology = scan(server(sockets=1, cores=2).with_files({f"{CPU}/isolated": "2-3\n\0"}))
    assert each(topology, "isolated") == [False, False, True, True]
    assert topology.usable == 0b1111


def test_gpus_and_network_cards_have_a_numa_node(scan):
    console, disk = (0x030000, 0x1A03, 0), (0x010802, 0x8086, 0)
    machine = server(cores=1, cards=((*GPU, 1), (*NIC, 0), (*GPU, -1), console, disk))
    topology = scan(machine.with_files({"sys/bus/pci/devices/0000:11:00.0/net/ib0/x": ""}))
    found = [(card.kind, card.name, card.numa_node) for card in topology.nearby]
    assert found == [("gpu", "NVIDIA", 1), ("network", "ib0", 0), ("gpu", "NVIDIA", None)]


def test_without_sysfs_the_layout_is_flat_and_says_so(scan):
    cpuinfo = "processor : 0\ncpu MHz : 2000.5\n\nprocessor : 2\ncpu MHz : 2000.5"
    machine = server(cores=1)
    files = {path: None for path in machine.files() if path.startswith("sys")}
    topology = scan(machine.with_files(files | {"proc/cpuinfo": cpuinfo}))
    assert (each(topology, "id"), topology.total_mhz) == ([0, 2], 4000)
    assert topology.pseudo == "the kernel reports no layout"
