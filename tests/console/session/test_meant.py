"""A commit holds what the operator staged, and nothing else."""

import pytest

from console.clusters.demo import DemoCluster
from console.clusters.jobs import read_run
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.jobspec.sources import load_source
from embedded_agent.model.draft import Draft, DrainNode, RevertJob, RunJob
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.planner import preview
from tests.support.commits import commit
from tests.support.console import (
    console_on,
    edits_of,
    job_file,
    running,
    screen_text,
    settled,
    until,
)
from tests.support.scene import Scene
from tests.support.views import go, press

pytestmark = pytest.mark.usefixtures("quick_plans")

SHOP, AUTH = JobKey("default", "shop"), JobKey("default", "auth")


def commit_elsewhere(cluster, change):
    draft = Draft((change,))
    commit(cluster, draft, preview(cluster.state, draft))


def demo_running(path):
    cluster = DemoCluster()
    cluster.load()
    commit_elsewhere(cluster, read_run(load_source(str(path), {}), cluster))
    return cluster


def edit(app, setting):
    app.workspace.stage(*apply_settings([app.workspace.run], [setting], app.workspace.state.rules))


def staged(app):
    return [run.job.id for run in app.workspace.draft.jobs]


async def open_job(pilot, key):
    pilot.app.edit_job(pilot.app.workspace.state.jobs[key])
    await settled(pilot)


async def commit_draft(pilot):
    await press(pilot, "c")
    await until(pilot, "y  Commit")
    await press(pilot, "y")
    await until(pilot, "DONE")
    await press(pilot, "escape")
    await settled(pilot)


async def test_a_question_leaves_the_draft_as_it_was():
    app = console_on(Scene())
    async with running(app) as pilot:
        await go(pilot, "jobs", "ml")
        await press(pilot, "w")
        await until(pilot, "UNPLACED")
        await press(pilot, "c")
        await until(pilot, "Nothing is staged")
        await press(pilot, "escape")
        await until(pilot, lambda: app.screen.crumb == "Jobs" and not app.workspace.question)
        assert (app.workspace.draft, app.workspace.run) == (Draft(), None)
        await open_job(pilot, JobKey("default", "db"))
        assert app.workspace.plan.verdict == "fits"


async def test_a_remedy_chosen_in_a_question_is_staged(monkeypatch):
    monkeypatch.setattr("console.session.advisor.PAUSE_S", 0.01)
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await go(pilot, "jobs", "train")
        await press(pilot, "w")
        await until(pilot, "✓ memory = ")
        await press(pilot, "f")
        await until(pilot, lambda: app.screen.crumb == "Plan" and not app.workspace.question)
        await settled(pilot)
        assert (app.workspace.run.job.id, staged(app)) == ("train", ["train"])
        assert app.workspace.plan.verdict == "fits"


async def test_a_job_is_staged_only_while_it_is_edited():
    app = console_on(DemoCluster(), job_ids=("api",))
    async with running(app) as pilot:
        await open_job(pilot, AUTH)
        assert staged(app) == []
        await press(pilot, "+")
        await until(pilot, lambda: staged(app) == ["auth"])
        await press(pilot, "-")
        await until(pilot, lambda: staged(app) == [])
        drain = DrainNode(app.workspace.state.find_node("node-2").id)
        app.workspace.stage(drain)
        await until(pilot, "not staged until edited")
        assert app.workspace.previewed.changes == (drain,)


@pytest.mark.parametrize("written", [False, True])
async def test_a_reverted_edit_does_not_come_back(tmp_path, written):
    path = job_file(tmp_path)
    cluster = demo_running(path)
    first, app = cluster.state.jobs[SHOP], console_on(cluster, path)
    async with running(app) as pilot:
        edit(app, "app/main.cpu=700")
        await commit_draft(pilot)
        assert (staged(app), edits_of(app)) == ([], {"app/main.cpu": 700})
        if written:
            await press(pilot, "ctrl+s")
            await until(pilot, "cpu = 700")
            await press(pilot, "y")
            await until(pilot, "Wrote")
        commit_elsewhere(cluster, RevertJob(SHOP, first))
        await until(pilot, lambda: app.workspace.state is cluster.state)
        assert edits_of(app) == {}
        await open_job(pilot, AUTH)
        await press(pilot, "u", "u")
        edit(app, "priority=71")
        await commit_draft(pilot)
    assert cluster.state.jobs[AUTH].priority == 71
    assert cluster.state.jobs[SHOP].groups[0].tasks[0].resources.cpu_mhz == 500


async def test_a_revert_takes_a_committed_edit_out_of_the_jobs_next_change(tmp_path):
    path = job_file(tmp_path)
    cluster = demo_running(path)
    first, app = cluster.state.jobs[SHOP], console_on(cluster, path)
    async with running(app) as pilot:
        edit(app, "app/main.cpu=700")
        await commit_draft(pilot)
        edit(app, "app.count=3")
        commit_elsewhere(cluster, RevertJob(SHOP, first))
        await until(pilot, lambda: app.workspace.state is cluster.state)
        assert (staged(app), edits_of(app)) == (["shop"], {"app.count": 3})


async def test_a_field_can_be_committed_twice(tmp_path):
    path = job_file(tmp_path)
    app = console_on(demo_running(path), path)
    async with running(app) as pilot:
        for mhz in (700, 900):
            edit(app, f"app/main.cpu={mhz}")
            await commit_draft(pilot)
        assert (staged(app), edits_of(app)) == ([], {"app/main.cpu": 900})
        assert "drops" not in screen_text(app)


async def test_an_unchanged_file_does_not_overwrite_a_colleagues_change(tmp_path):
    path = job_file(tmp_path)
    cluster = demo_running(path)
    app = console_on(cluster, path, job_file(tmp_path, name="new"))
    async with running(app) as pilot:
        theirs = apply_settings([RunJob(cluster.state.jobs[SHOP])], ["priority=60"])
        commit_elsewhere(cluster, theirs[0])
        await until(pilot, lambda: app.workspace.state is cluster.state)
        await commit_draft(pilot)
    assert JobKey("default", "new") in cluster.state.jobs
    assert cluster.state.jobs[SHOP].priority == 60


async def test_stopping_a_service_looks_like_an_outage():
    async with running(console_on(DemoCluster())) as pilot:
        await go(pilot, "jobs", "kafka")
        await press(pilot, "x")
        await until(pilot, "Commit, and take it down")
        dialog = screen_text(pilot.app)
        await press(pilot, "a")
        await until(pilot, "Plan  ▲ OUTAGE")
        for shown in (dialog, screen_text(pilot.app)):
            assert "KAFKA.APP GOES DOWN: ALL OF ITS 6 INSTANCES STOP" in shown
            assert "FITS" not in shown
            assert "nothing restarts" not in shown
