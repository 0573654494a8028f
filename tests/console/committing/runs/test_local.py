"""Runs where nothing really runs, the journal, and the rules of health."""

import shutil
from pathlib import Path

import pytest
from msgspec import structs

from console.api import Client
from console.clusters.demo import DemoCluster
from console.committing.runs import health, journal
from console.committing.runs.health import DoesNotFit
from console.committing.runs.kinds import work_of
from embedded_agent.model.draft import Draft, DrainNode, RescheduleAllocation
from embedded_agent.scheduler.planner import preview
from tests.support import build
from tests.support.cli import ROOT, eight_cores, nomadtui

RUN = "maintenance", "--run", "--yes"
SAMPLE = ROOT / "tests" / "samples" / "run-v1.json"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, quick_plans):
    monkeypatch.chdir(tmp_path)


def demo_of(nodes, *jobs):
    cluster = DemoCluster()
    cluster.state = build.cluster([build.node(name) for name in nodes], *jobs)
    return cluster


def test_the_whole_demo_is_patched():
    result = nomadtui(*RUN, "--demo", "--exec", "echo $NOMADTUI_NODE >> patched")
    assert result.code == 0, result
    assert sorted(Path("patched").read_text().split()) == sorted(f"node-{n}" for n in range(1, 13))
    assert " of 12 nodes done, about " in result.err
    assert "evicted" in nomadtui("maintenance", "--demo").out
    assert "evicted" not in result.out  # the run takes smaller batches instead
    assert "successful  maintenance run" in nomadtui("history", "--demo").out


def test_the_embedded_node_stays_out_of_service_until_a_resume_succeeds(tmp_path):
    host = "--embedded", "--sysroot", eight_cores(tmp_path)

    def is_eligible():
        return nomadtui("status", *host, "--format", "json").json["nodes"][0]["eligible"]

    assert (nomadtui(*RUN, *host, "--exec", "test -e mended").code, is_eligible()) == (2, False)
    Path("mended").touch()
    assert (nomadtui("resume", "--yes", *host).code, is_eligible()) == (0, True)
    again = nomadtui("resume", "--yes", *host)
    assert (again.code, "no unfinished run" in again.out) == (0, True)


def test_a_run_does_not_start_without_a_journal(home):
    home.mkdir()
    (home / "runs").write_text("in the way")
    result = nomadtui(*RUN, "--demo", "node-2", "--exec", "touch ran")
    assert "a run needs a journal" in result.error
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("maintenance", "--exec", "true"), "go with --run"),
        ((*RUN, "--exec", " "), "--exec is empty"),
        ((*RUN, "--stop", "api"), "no other change"),
        ((*RUN, "--read-only"), "read-only"),
        ((*RUN, "node-99"), "no node"),
        (("resume", "../nothing"), "has no run"),
    ],
)
def test_mistakes_get_one_message(args, words):
    assert words in nomadtui(*args, "--demo").error


def install_sample():
    run_id = journal.read(SAMPLE).id
    journal.scratch(run_id).mkdir(parents=True)
    return Path(shutil.copy(SAMPLE, journal.folder() / f"{run_id}.json"))


def test_a_record_of_version_1_is_resumed():
    record = journal.read(install_sample())
    assert [each.stage for each in work_of(record).visits] == ["done", "drained"]
    assert [each.unsafe for each in record.nodes.values()] == [True]
    Path("mended").touch()
    resumed = nomadtui("resume", "--demo", "--yes", "--format", "json")
    assert (resumed.code, resumed.json["run"]["done"]) == (0, 2), resumed


def test_a_damaged_record_is_named_and_keeps_other_runs_from_starting():
    path = install_sample()
    path.write_bytes(path.read_bytes()[:200])
    assert str(path) in nomadtui("status", "--demo").err
    assert "cut short or damaged" in nomadtui("resume", "--demo").error
    assert "may be unfinished" in nomadtui(*RUN, "--demo").error


def test_a_batch_shrinks_until_its_second_instances_fit():
    lone = [build.job(name, CPU=4500) for name in ("x", "y")]
    cluster = demo_of("abcd", *lone)
    proposal = Client(cluster).maintenance(command="true", surge=True)
    assert (len(proposal.surged), proposal.outages) == (2, ())
    assert Client(cluster).run(proposal.work).status == "successful"
    assert [job.total_count for job in cluster.state.jobs.values()] == [1, 1]


def test_a_lone_instance_that_cannot_be_surged_is_named_with_the_reason():
    fixed = build.job("fixed", CPU=100, group={"Scaling": {"Min": 1, "Max": 1, "Enabled": True}})
    client = Client(demo_of("ab", fixed, build.job("large", CPU=7000)))
    proposal = client.maintenance(command="true", surge=True)
    reasons = {each.group[0].id: each.obstacle for each in proposal.outages}
    assert "scaling block" in reasons["fixed"]
    assert "no room for a second instance" in reasons["large"]
    assert client.run(proposal.work).status == "successful"


def test_a_run_stops_when_a_node_can_no_longer_be_drained():
    cluster = demo_of("ab", build.job("web", 2, CPU=3000))
    proposal = Client(cluster).maintenance(command="true")
    cluster.state = preview(cluster.state, build.draft(build.job("web", 4, CPU=3000))).after
    record = Client(cluster).run(proposal.work)
    assert record.status == "stopped"
    assert "can no longer be drained. a: web.app" in record.summary
    assert all(node.eligible for node in cluster.state.nodes.values())


@pytest.mark.parametrize(
    ("count", "max_parallel", "verdicts", "moved"),
    [
        (4, 1, {}, [0]),
        (4, 2, {}, [0, 1]),
        (4, 2, {3: False}, [0, 3]),
        (4, 1, {3: None}, []),  # it may be serving, and its verdict is still to come
        (4, 0, {}, []),
        (2, 5, {}, [0]),
        (1, 1, {}, [0]),
    ],
)
def test_a_wave_keeps_to_the_migrate_block(count, max_parallel, verdicts, moved):
    migrate = {"Migrate": {"MaxParallel": max_parallel}}
    state = demo_of("a", build.job("web", count, CPU=100, group=migrate)).state
    judged = [structs.replace(a, healthy=verdicts.get(a.index, True)) for a in state.allocations()]
    state = state.derive(allocations=judged)
    wave = health.next_wave(state, health.services_on(state, ["a"]))
    assert [each.index for each in wave] == moved


def test_a_step_that_stops_too_many_is_refused_though_it_fits():
    state = demo_of("ab", build.job("web", 4, CPU=100)).state
    stops = [RescheduleAllocation(each.job, each.id) for each in state.allocations()]
    health.require_within_limits(preview(state, Draft(tuple(stops[:1]))))
    fullest = max(state.nodes, key=lambda node_id: len(state.allocations_on(node_id)))
    for changes in (stops[:2], [DrainNode(fullest)]):
        with pytest.raises(DoesNotFit, match=r"migrate block of web\.app"):
            health.require_within_limits(preview(state, Draft(tuple(changes))))
