import gzip
import json
import random
import resource
import stat
from pathlib import Path

import pytest

from console.clusters.demo import DemoCluster
from console.clusters.snapshot import SnapshotCluster, write_snapshot
from tests.support.cli import (
    EXAMPLES,
    job_file,
    nomadtui,
    nomadtui_on_a_full_disk,
    nomadtui_process,
)
from tests.support.kills import kill_repeatedly
from tests.support.mutations import mutants

SAMPLE = Path(__file__).parents[2] / "samples" / "snapshot-v1.json.gz"
PACKED = SAMPLE.read_bytes()
DOCUMENT = json.loads(gzip.decompress(PACKED))


def packed(document):
    return gzip.compress(json.dumps(document).encode(), 1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cluster.snap"


def test_it_holds_the_whole_state_and_is_private(path):
    assert nomadtui("snapshot", path, "--demo").code == 0
    original, read = DemoCluster().load(), SnapshotCluster(str(path)).load()
    assert (read.nodes, read.rules, read.index) == (original.nodes, original.rules, original.index)
    assert list(read.allocations()) == list(original.allocations())
    assert [job.groups for job in read.jobs.values()] == [j.groups for j in original.jobs.values()]
    assert len({id(node.topology) for node in read.nodes.values()}) == 5
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "change",
    [
        [EXAMPLES / "db.nomad.hcl"],
        ["--drain", "node-4"],
        ["--job", "api", "--set", "app.count=20"],
    ],
)
def test_a_plan_on_it_is_the_plan_on_its_cluster(path, change):
    nomadtui("snapshot", path, "--demo")
    live = nomadtui("plan", *change, "--demo", "--format", "json").json
    saved = nomadtui("plan", *change, "--snapshot", path, "--format", "json").json
    assert saved.pop("cluster")["kind"] == "snapshot"
    assert live == saved | {"cluster": live["cluster"]}


def test_it_takes_no_commit(tmp_path):
    assert "read-only" in nomadtui("apply", job_file(tmp_path), "-y", "--snapshot", SAMPLE).error


def test_it_never_replaces_a_job_file(tmp_path):
    job = job_file(tmp_path)
    assert "would be overwritten" in nomadtui("snapshot", job, "--demo").error
    assert job.read_text().startswith("job")


def test_the_sample_of_format_1_opens():
    status = nomadtui("status", "--snapshot", SAMPLE, "--format", "json").json
    assert [each["name"] for each in status["nodes"]] == ["node-1", "node-2", "node-3"]
    db = next(each for each in status["allocations"] if each["name"] == "db.db[0]")
    assert (db["node"], db["cores"], len(status["allocations"])) == ("node-1", [1, 2, 17, 18], 30)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "not a nomadtui snapshot"),
        (b'job "web" {}', "not a nomadtui snapshot"),
        (gzip.compress(b"a tar archive"), "not a nomadtui snapshot"),
        (packed({"Nodes": []}), "not a nomadtui snapshot"),
        (packed({"format": "nomadtui-snapshot", "format_version": 2, "nodes": 1}), "newer"),
        (PACKED[: len(PACKED) // 2], "cut short or damaged"),
        (PACKED[:-2], "cut short or damaged"),
        (gzip.compress(b'{"a":' + b"[" * 100_000), "cut short or damaged"),
        (gzip.compress(b'{"a":[' + b"{}," * 5_000_000), "may hold at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_clear_message(path, contents, words):
    path.write_bytes(contents)
    [line] = nomadtui("status", "--snapshot", path).error.splitlines()
    assert words in line
    assert str(path) in line


def test_a_file_that_unpacks_to_an_absurd_size_is_refused_under_a_memory_cap(path):
    path.write_bytes(gzip.compress(b" " * (16 << 20)) * 512)  # 8 GiB
    result = nomadtui_process(
        *("status", "--snapshot", path),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20)),
    )
    assert "at most 256 MiB" in result.error


def test_damaged_bytes_never_pass_for_another_cluster(path):
    chance = random.Random(1)
    for _ in range(200):
        damaged = bytearray(PACKED)
        damaged[chance.randrange(10, len(damaged) - 10)] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        result = nomadtui("status", "--snapshot", path)
        assert (
            gzip.decompress(damaged) == gzip.decompress(PACKED) if not result.code else result.error
        )


def test_no_contents_crash_a_plan(path):
    codes = set()
    for mutant in mutants(DOCUMENT, 200):
        path.write_bytes(packed(mutant))
        change = "--stop", "db", "--job", "inference", "--set", "app.count=3"
        result = nomadtui("plan", *change, "--snapshot", path)
        assert "crashed" not in result.err
        codes.add(result.code)
    assert codes >= {1, 255}


def test_a_kill_at_any_moment_leaves_the_old_file_or_the_new(path):
    clusters = DemoCluster(1), DemoCluster(2)
    for cluster in clusters:
        cluster.load()

    def write():
        for cluster in clusters:
            write_snapshot(str(path), cluster)

    def check():
        state = SnapshotCluster(str(path)).load()
        assert (len(state.nodes), len(list(state.allocations()))) in ((1, 10), (2, 20))

    kill_repeatedly(write, check, lambda: any(path.parent.glob(".cluster.snap.*")))


def test_a_full_disk_leaves_the_old_file(path):
    path.write_bytes(PACKED)
    result = nomadtui_on_a_full_disk("snapshot", path, "--demo", room=1000)
    assert f"cannot write {path}" in result.error
    assert (path.read_bytes(), list(path.parent.iterdir())) == (PACKED, [path])
