"""`cores` and `fingerprint --publish`, on a real server with a real client."""

import socket
import tempfile
from pathlib import Path

import pytest

from console import api
from embedded_agent.model.hardware_record import META_KEY
from tests.support.cli import EXAMPLES, nomadtui
from tests.support.lab import Lab, make_job, make_node, wait_for
from tests.support.machines import GPU, may_mount, server
from tests.support.tasks import end_tasks

FACTS = ("id", "numa_node", "socket", "siblings", "l3", "isolated", "grade")
QUICK = {"Update": {"MinHealthyTime": 0, "HealthCheck": "task_states"}}


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def sysroot(lab):
    """The flags that describe the client's machine. Only root can show it a made-up one."""
    with tempfile.TemporaryDirectory() as folder:
        root = server(cores=8, caches=2, cards=((*GPU, 1),)).write(Path(folder))
        root.chmod(0o755)
        lab.client_id = lab.add_client("real", fsroot=root if may_mount() else None)["ID"]
        wait_for(lambda: lab.api("GET", "/v1/nodes", prefix="")[0]["Status"] == "ready", "client")
        yield ("--sysroot", root) if may_mount() else ()
        end_tasks(lab)


def cores(lab, *args):
    return nomadtui("cores", *args, "--address", lab.address, "--format", "json")


def facts(listed):
    return [[core[name] for name in FACTS] for core in listed]


def pinned_to(lab, name, job, **resources):
    constraint = {"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": name}
    lab.run(make_job(job, job={"Constraints": [constraint]}, group=QUICK, **resources))
    wait_for(lambda: lab.api("GET", f"/v1/job/{job}/allocations"), "placement")


def test_this_host_is_recognised_and_what_it_publishes_comes_back_equal(lab, sysroot, tmp_path):
    local = facts(nomadtui("fingerprint", *sysroot, "--format", "json").json["topology"]["cores"])
    (here,) = cores(lab, "real", *sysroot).json["nodes"]
    assert (here["hardware"], facts(here["cores"])) == ("this-host", local)

    publish = "fingerprint", "--publish", "--address", lab.address, *sysroot
    refused = nomadtui(*publish, stdin="n\n")
    assert "publish the hardware of real" in refused.out and "not yes" in refused.error
    assert META_KEY not in lab.api("GET", "/v1/client/metadata", node_id=here["node_id"])["Meta"]
    computed_class = lab.api("GET", f"/v1/node/{here['node_id']}")["ComputedClass"]
    done = nomadtui(*publish, "--yes")
    assert done.code == 0, done.err
    assert lab.api("GET", f"/v1/node/{here['node_id']}")["ComputedClass"] == computed_class
    assert "publish the hardware" in nomadtui("history", "--address", lab.address).out
    assert "already" in nomadtui(*publish, "--node", here["node_id"], "--detach").out
    with api.connect(address=lab.address) as nomad:
        assert not nomad.publish_hardware(sysroot=sysroot[1] if sysroot else None).draft.changes

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "a-workstation")
        assert nomadtui("snapshot", tmp_path / "s.gz", "--address", lab.address).code == 0
        saved = nomadtui("cores", "real", "--snapshot", tmp_path / "s.gz", "--format", "json")
        for (node,) in cores(lab, "real").json["nodes"], saved.json["nodes"]:
            assert (node["hardware"], facts(node["cores"])) == ("published", local)


def test_a_split_task_is_listed_and_its_remedy_clears_it(lab, sysroot):
    name = "real" if sysroot else "made-up"
    if not sysroot:
        lab.add_node(make_node(name))
    pinned_to(lab, name, "base", Cores=4)
    pinned_to(lab, name, "db", Cores=6)
    lab.settle()
    found = cores(lab, "--problems")
    (problem,) = found.json["problems"]
    assert (found.code, problem["kind"], problem["allocations"]) == (1, "numa-split", ["db.app[0]"])
    assert "cores 8-9 on NUMA 1" in nomadtui("cores", "--problems", "--address", lab.address).out
    assert cores(lab, name, "9").json["nodes"][0]["cores"][0]["owner"] == "db.app[0]"
    assert cores(lab, name, "0", "--problems").code == 0

    command = problem["remedies"][0].rpartition(": nomadtui ")[2].split()
    assert nomadtui(*command, "--yes", "--detach", "--address", lab.address).code == 0
    wait_for(lambda: len(lab.api("GET", "/v1/job/db/allocations")) == 2, "replacement")
    assert cores(lab, "--problems").json["problems"] == []
    with api.connect(address=lab.address) as nomad:
        held = [each.id for each in nomad.cores(name) if each.owner and each.owner.live]
        assert (held, nomad.pinning_problems()) == (list(range(8)), [])


def test_a_tasks_own_identity_may_publish():
    """As in the example job, whose task here only hands over its identity."""
    with Lab(acl=True) as lab:
        node = lab.add_client("real")
        lab.client_id = node["ID"]
        rights = {"Namespace": "default", "JobID": "publish-hardware"}
        policy = {"Name": "p", "Rules": 'node { policy = "write" }', "JobACL": rights}
        lab.api("POST", "/v1/acl/policy/p", policy)
        job = nomadtui("inspect", EXAMPLES / "publish-hardware.nomad.hcl").json["Job"]
        (task,) = job["TaskGroups"][0]["Tasks"]
        arguments = [
            each.replace("${node.unique.id}", node["ID"]) for each in task["Config"]["args"]
        ]
        script = "echo $NOMAD_ADDR $NOMAD_TOKEN > local/env; exec sleep 60"
        task["Config"] = {"command": "/bin/sh", "args": ["-c", script]}
        lab.run(job)
        handed = "real/data/alloc/*/publish/local/env"
        address, token = wait_for(
            lambda: "".join(each.read_text() for each in lab.home.glob(handed)).split(), "task"
        )
        done = nomadtui(*arguments, "--address", address, "--token", token)
        end_tasks(lab)
        assert done.code == 0, done.err
        assert META_KEY in lab.api("GET", "/v1/client/metadata", node_id=node["ID"])["Dynamic"]


def test_what_is_not_known_is_unknown(lab):
    lab.add_node(make_node("plain", attributes={"unique.hostname": socket.gethostname()}, cores=99))
    (core,) = cores(lab, "plain", "98").json["nodes"][0]["cores"]
    assert (core["numa_node"], core["siblings"], core["isolated"], core["owner"]) == (
        1,
        None,
        None,
        None,
    )
    text = nomadtui("cores", "plain", "98", "--address", lab.address).out
    assert "siblings   unknown" in text
    assert "Nomad reports no siblings" in nomadtui("cores", "plain", "--address", lab.address).out
    publish = "fingerprint", "--publish", "--yes", "--node", "plain", "--address", lab.address
    assert "this host is not plain" in nomadtui(*publish).error


def test_a_bad_record_is_ignored_with_a_warning(lab):
    lab.add_node(make_node("garbled", meta={META_KEY: '{"version": 1, "cores": "\x1b[2J'}))
    found = cores(lab, "garbled").json
    assert [each["code"] for each in found["notices"]] == ["hardware-ignored"]
    assert found["nodes"][0]["hardware"] == "cluster"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("zzz-8",), 'there is no node "zzz-8"; the nearest is "node-8"'),
        (("node-1", "99"), "node-1 has no core 99; the nearest is 31"),
        (("node-1", "x"), "not a valid integer"),
    ],
)
def test_an_unknown_node_or_core_gets_the_nearest(args, words):
    assert words in nomadtui("cores", *args, "--demo").error


def test_the_fleet_says_how_many_free_cores_have_their_mhz():
    (node,) = nomadtui("cores", "node-1", "--demo", "--format", "json").json["nodes"]
    words = f"{node['free_cores']} free cores, MHz for {node['grantable_cores']}"
    assert node["grantable_cores"] < node["free_cores"]
    assert words in nomadtui("cores", "node-1", "--demo").out
    assert "| MHz for |" in nomadtui("cores", "--demo", "--format", "markdown").out


@pytest.mark.parametrize(
    ("args", "words"),
    [(("--publish", "--demo"), "needs a real Nomad"), (("--yes",), "go with --publish")],
)
def test_publishing_needs_a_nomad_and_its_flag(args, words):
    assert words in nomadtui("fingerprint", *args).error
