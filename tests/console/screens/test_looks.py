"""The maps, the run, drift and some analyses as text. `--snapshot-update` accepts a change."""

import shutil

import pytest

from console.app.console_app import ConsoleApp
from console.app.options import Launch
from console.clusters.choice import ClusterChoice
from console.clusters.demo import DemoCluster
from console.clusters.embedded import EmbeddedCluster
from console.proposing.repository.gathering import gather
from tests.support import build
from tests.support.cli import nomadtui
from tests.support.console import EXAMPLES, console_on, job_file, running, type_text, until
from tests.support.machines import server
from tests.support.views import body, go


@pytest.fixture
def lopsided(quick_plans):
    """One node has all the work."""
    cluster = DemoCluster(3)
    state = build.cluster([build.node("a")], build.job("web", 3, CPU=2500))
    cluster.state = state.derive(nodes=[build.node("b"), build.node("c")])
    return cluster


async def shown(pilot, view, text):
    await go(pilot, view)
    await until(pilot, text)
    if latest := getattr(pilot.app.screen, "latest", None):
        await until(pilot, lambda: not latest.channel)
    await pilot.pause()
    return body(pilot.app)


@pytest.mark.parametrize(
    ("view", "text"),
    [
        ("fleet", "by datacenter"),
        ("cores", "Hardware"),
        ("pinning", "No badly pinned task"),
        ("rightsize", "Restarts: "),
        ("run", "There is no run"),
    ],
    ids=["fleet", "cores", "pinning", "rightsize", "run"],
)
async def test_on_the_demo(view, text, snapshot):
    async with running(console_on(DemoCluster(3))) as pilot:
        assert await shown(pilot, view, text) == snapshot


async def test_drift(tmp_path, monkeypatch, snapshot):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").mkdir()
    shutil.copy(EXAMPLES / "db.nomad.hcl", "jobs")
    job_file(tmp_path / "jobs")
    repository = gather(["jobs"])
    launch = Launch(ClusterChoice(), repository.sources, repository=repository)
    async with running(ConsoleApp(DemoCluster(3), launch)) as pilot:
        assert await shown(pilot, "drift", "forces replacement") == snapshot


async def test_a_badly_pinned_task(tmp_path, snapshot):
    root = server(cores=2).write(tmp_path / "root")
    for name, cores in ("db", 2), ("wide", 3):
        path = job_file(tmp_path, f"cores = {cores}", count=1, name=name)
        path.write_text(path.read_text().replace("docker", "exec"))
        assert nomadtui("apply", path, "--yes", "--sysroot", root).code == 0
    async with running(console_on(EmbeddedCluster((), str(root)))) as pilot:
        assert await shown(pilot, "pinning", "2 cores in place of 3") == snapshot


async def test_rebalance(lopsided, snapshot):
    async with running(console_on(lopsided)) as pilot:
        assert await shown(pilot, "rebalance", "2 moves would bring") == snapshot


async def test_a_run_that_waits(lopsided, monkeypatch, snapshot):
    monkeypatch.setattr("console.session.run_session.Attendant.dwell_s", 0)
    monkeypatch.setattr("console.screens.run._clock", lambda moment: "12:00:00 ")
    monkeypatch.setattr("console.screens.run.progress_words", lambda now: str(now.record.tally))
    async with running(console_on(lopsided)) as pilot:
        await shown(pilot, "maintenance", "can be drained")
        await type_text(pilot, "t\n")
        await until(pilot, "Start this run on demo?")
        await pilot.press("y")
        await until(pilot, "and waiting for you")
        await until(pilot, "patching")
        await until(pilot, "See :run")
        pilot.app.clear_notifications()
        await until(pilot, lambda: "See :run" not in body(pilot.app))
        assert body(pilot.app) == snapshot
