import os
import subprocess
import threading
from contextlib import closing

import pytest

from console.clusters import embedded
from console.clusters.conflicts import repairs
from console.clusters.embedded import EmbeddedCluster
from console.clusters.protocol import Conflict
from embedded_agent.fingerprint import agent
from embedded_agent.model.draft import Draft, StopJob
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.planner import preview
from tests.support.cli import (
    PROGRAM,
    eight_cores,
    job_file,
    nomadtui,
    nomadtui_on_a_full_disk,
    nomadtui_process,
)

RESERVE_CORE_0 = 'client {\n  reserved {\n    cores = "0"\n  }\n}\n'


@pytest.fixture
def sysroot(tmp_path):
    return eight_cores(tmp_path)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "client.hcl").write_text("client {}\n")
    return tmp_path / "client.hcl"


@pytest.fixture
def host(sysroot, config):
    return "--embedded", "--sysroot", sysroot, "--config", config


@pytest.fixture
def watched(sysroot, config, monkeypatch):
    """A cluster that stays current, and a way to wait until it has announced something."""
    monkeypatch.setattr(embedded, "LEDGER_PERIOD_S", 0.02)
    monkeypatch.setattr(agent, "PERIOD_S", 0.05)
    news = threading.Event()

    def until(condition):
        while True:
            assert news.wait(30)
            news.clear()
            if condition():
                return

    with closing(EmbeddedCluster([str(config)], str(sysroot))) as cluster:
        cluster.load()
        cluster.watch(news.set)
        yield cluster, until


def cores(host):
    status = nomadtui("status", *host, "--format", "json").json
    return {each["name"]: each["cores"] for each in status["allocations"]}


def test_a_commit_is_there_on_the_next_start(host, tmp_path):
    job = job_file(tmp_path, count=2, resources="cores = 2")
    applied = nomadtui("apply", job, "--yes", *host)
    assert (applied.code, "starts no processes" in applied.out) == (0, True)
    assert cores(host) == {"app.g[0]": [0, 1], "app.g[1]": [2, 3]}
    assert nomadtui("plan", job, *host).code == 0


def test_a_drain_lasts_and_can_be_cancelled(host, tmp_path):
    assert nomadtui("apply", "--drain", "imagined", "--yes", *host).code == 0
    assert nomadtui("plan", job_file(tmp_path), *host).code == 2
    assert nomadtui("apply", "--undrain", "imagined", "--yes", *host).code == 0
    assert nomadtui("plan", job_file(tmp_path), *host).code == 1


def test_another_consoles_commit_shows(watched, host, tmp_path):
    cluster, until = watched
    nomadtui("apply", job_file(tmp_path), "--yes", *host)
    until(lambda: JobKey("default", "app") in cluster.state.jobs)


def test_a_core_that_becomes_reserved_shows_as_a_conflict(watched, host, config, tmp_path):
    cluster, until = watched
    nomadtui("apply", job_file(tmp_path), "--yes", *host)
    config.write_text(RESERVE_CORE_0)
    until(lambda: repairs(cluster.state))
    assert "app.g[0] holds core 0 (now reserved)" in cluster.state.caveats[0]


def test_a_config_that_breaks_makes_it_stale_until_it_is_mended(watched, config):
    cluster, until = watched
    config.write_text("client {\n")
    until(lambda: cluster.freshness.status == "stale")
    assert "client.hcl" in cluster.freshness.detail
    config.write_text("client {}\n")
    until(lambda: cluster.freshness.status == "live")


def test_a_conflict_is_planned_and_repaired(host, sysroot, tmp_path):
    nomadtui("apply", job_file(tmp_path, count=2), "--yes", *host)
    (sysroot / "sys/devices/system/cpu/online").write_text("0,2-7\n")
    assert "app.g[1] holds core 1 (now offline)" in nomadtui("status", *host).out
    plan = nomadtui("plan", *host, "--format", "json").json
    assert [(each["name"], each["cores"]) for each in plan["actions"]] == [("app.g[1]", [2])]
    assert nomadtui("apply", "--yes", *host).code == 0
    assert cores(host) == {"app.g[0]": [0], "app.g[1]": [2]}
    assert "Conflict" not in nomadtui("status", *host).out


def test_a_commit_checks_the_host_that_it_was_planned_on(host, sysroot, config, tmp_path):
    nomadtui("apply", job_file(tmp_path), "--yes", *host)
    cluster = EmbeddedCluster([str(config)], str(sysroot))
    draft = Draft((StopJob(JobKey("default", "app")),))
    plan = preview(cluster.load(), draft)
    config.write_text(RESERVE_CORE_0)
    with pytest.raises(Conflict):
        cluster.send(*cluster.prepare(draft, plan), plan)
    assert cores(host) == {"app.g[0]": [0]}


def test_eight_writers_race_and_no_core_is_given_twice(host, tmp_path):
    """All have planned on the empty ledger before any is told yes."""
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    writers = [
        subprocess.Popen(
            [*PROGRAM, "apply", job_file(tmp_path, f"job{i}"), *host],
            stdout=subprocess.DEVNULL,
            bufsize=0,
            **pipes,
        )
        for i in range(8)
    ]
    for writer in writers:
        said = b""
        while b"[y/N]" not in said:
            said += (more := writer.stderr.read(200))
            assert more, said
    for writer in writers:
        writer.stdin.write(b"y\n" * 8)
    remarks = [writer.communicate(timeout=120)[1] for writer in writers]
    assert [writer.returncode for writer in writers] == [0] * 8, remarks
    assert sum(b"Planning again" in each for each in remarks) == 7
    assert sorted(cores(host).values()) == [[core] for core in range(8)]


def test_a_full_disk_changes_nothing(host, tmp_path):
    nomadtui("apply", job_file(tmp_path), "--yes", *host)
    result = nomadtui_on_a_full_disk("apply", job_file(tmp_path, "more"), "-y", *host, room=5000)
    assert "cannot write the ledger" in result.error
    assert cores(host) == {"app.g[0]": [0]}


def test_a_read_only_home_can_be_planned_on_but_not_committed_to(host, home, tmp_path):
    nomadtui("apply", job_file(tmp_path), "--yes", *host)
    home.chmod(0o500)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    more = job_file(tmp_path, "more")
    result = nomadtui_process("apply", more, "--yes", *host, wrapper=as_anyone)
    home.chmod(0o700)
    assert "FITS" in result.out
    assert "cannot write the ledger" in result.error
    assert cores(host) == {"app.g[0]": [0]}


def test_a_home_that_cannot_be_made_is_explained(host, tmp_path, monkeypatch):
    job = job_file(tmp_path)
    monkeypatch.setenv("NOMADTUI_HOME", str(job / "home"))
    assert nomadtui("plan", job, *host).code == 1
    assert "NOMADTUI_HOME chooses another folder" in nomadtui("apply", job, "--yes", *host).error
