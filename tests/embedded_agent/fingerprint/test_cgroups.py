import pytest

from embedded_agent.model import cpuset
from tests.support.machines import server

V1 = {"proc/mounts": "cgroup /sys/fs/cgroup/cpuset cgroup rw,cpuset 0 0"}
V2 = {"proc/mounts": "none /cg cgroup2 rw 0 0", "cg/cgroup.controllers": "cpuset cpu"}
IN_A_B = {"proc/self/cgroup": "3:cpu:/x\n2:cpuset:/a/b\n0::/a/b"}
CASES = {
    "v1": (V1 | IN_A_B | {"sys/fs/cgroup/cpuset/a/b/cpuset.cpus": "1-2"}, "1-2"),
    "v1, where the effective set is smaller": (
        V1
        | {
            "sys/fs/cgroup/cpuset/cpuset.cpus": "0-7",
            "sys/fs/cgroup/cpuset/cpuset.effective_cpus": "3",
        },
        "3",
    ),
    "v1 in a container": (
        V1 | {"proc/self/cpuset": "/docker/1f", "sys/fs/cgroup/cpuset/cpuset.cpus": "4-5"},
        "4-5",
    ),
    "the old file system, after a v2 mount without the controller": (
        {
            "proc/mounts": "none /cg cgroup2 rw 0 0\nnone /dev/cpu\\040sets cpuset rw 0 0",
            "cg/cgroup.controllers": "",
            "proc/self/cpuset": "/job",
            "dev/cpu sets/job/cpus": "6",
        },
        "6",
    ),
    "v2": (V2 | IN_A_B | {"cg/a/b/cpuset.cpus.effective": "0,7\n\0"}, "0,7"),
    "v2, left to an ancestor": (V2 | IN_A_B | {"cg/a/cpuset.cpus.effective": "2-3"}, "2-3"),
    "Nomad's cgroup beats the login's": (
        V2
        | IN_A_B
        | {"cg/a/b/cpuset.cpus.effective": "0", "cg/nomad.slice/cpuset.cpus.effective": "1-6"},
        "1-6",
    ),
    "Nomad's v1 cgroup": (V1 | {"sys/fs/cgroup/cpuset/nomad/cpuset.cpus": "2"}, "2"),
    "outside our namespace": (
        V2 | {"proc/self/cpuset": "/../etc", "etc/cpuset.cpus.effective": "0"},
        "0-7",
    ),
    "no list of mounts": (
        {"sys/fs/cgroup/cgroup.controllers": "cpuset", "sys/fs/cgroup/cpuset.cpus.effective": "5"},
        "5",
    ),
    "no cpuset": (V2 | IN_A_B, "0-7"),
}


@pytest.mark.parametrize("case", CASES)
def test_cores_outside_the_cpuset_are_not_usable(tmp_path, case):
    files, allowed = CASES[case]
    host = server(cores=2).with_files(files).fingerprint(tmp_path)
    topology = host.node.topology
    assert (cpuset.show(topology.usable), host.problems) == (allowed, ())
    assert {core.state for core in topology.cores} <= {"usable", "outside-cpuset"}
