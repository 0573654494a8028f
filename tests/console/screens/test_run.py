"""Starting a run from the maintenance view, and attending it."""

import pytest

from console.clusters.demo import DemoCluster
from console.committing.runs import journal
from tests.support import build
from tests.support.console import console_on, running, screen_text, type_text, until

HOSTILE = "c [/red] \x1b[2J"


@pytest.fixture
def cluster(quick_plans, monkeypatch):
    monkeypatch.setattr("console.session.run_session.Attendant.dwell_s", 0)
    made = DemoCluster()
    nodes = [build.node(name) for name in ("a", "b", HOSTILE)]
    made.state = build.cluster(nodes, build.job("web", 4, CPU=2500), build.job("lone", CPU=100))
    return made


def closed(cluster):
    return {node.name for node in cluster.state.nodes.values() if not node.eligible}


async def start(pilot, command=""):
    pilot.app.go("maintenance")
    await until(pilot, "can be drained")
    await type_text(pilot, f"t{command}\n")
    await until(pilot, "Start this run on demo?")
    assert "lone.app runs on" in screen_text(pilot.app)
    await pilot.press("n")
    await until(pilot, "surged: lone.app")
    await pilot.press("y")


async def test_a_run_waits_for_the_operator_and_can_be_paused_and_aborted(cluster):
    async with running(console_on(cluster)) as pilot:
        await start(pilot)
        await until(pilot, "and waiting for you")
        assert len(closed(cluster)) == 1
        await pilot.press("p", "y", "y")
        await until(pilot, "Paused.")
        await pilot.press("t")
        await until(pilot, "1 of 3 nodes done")
        await until(pilot, "and waiting for you")
        await pilot.press("x")
        await until(pilot, "Abort the run?")
        await pilot.press("y")
        await until(pilot, "was aborted: 1 of 3 nodes done")
        assert closed(cluster) == set()
        assert cluster.state.find_job("lone").groups[0].count == 1
        assert "\x1b" not in screen_text(pilot.app)

        pilot.app.go("history")
        await until(pilot, "maintenance run")
        assert "ineligible" not in screen_text(pilot.app)
        await pilot.press("enter")
        await until(pilot, "ineligible")


async def test_a_run_left_by_quitting_is_mentioned_and_resumed_by_the_next_console(cluster, home):
    flag = home.with_name("go")
    async with running(console_on(cluster)) as pilot:
        await start(pilot, f"until [ -e {flag} ]; do sleep 0.1; done")
        await until(pilot, "running the command")
        await pilot.press("q")
        await until(pilot, "leave the run unfinished?")
        await pilot.press("y")
    [path] = journal.unfinished()
    assert journal.read(path).status == "interrupted"

    flag.touch()
    async with running(console_on(cluster)) as pilot:
        await until(pilot, lambda: any("unfinished" in n.message for n in pilot.app._notifications))
        pilot.app.go("run")
        await until(pilot, "was interrupted")
        await pilot.press("t")
        await until(pilot, "Resume the run?")
        await pilot.press("y")
        await until(pilot, "is finished: 3 of 3 nodes done")
    assert (closed(cluster), journal.unfinished()) == (set(), [])
