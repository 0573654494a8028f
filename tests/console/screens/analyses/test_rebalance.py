import pytest

from console.clusters.demo import DemoCluster
from tests.support import build
from tests.support.console import console_on, running, screen_text, type_text, until

HOSTILE = "c [/red] \x1b[2J"


@pytest.fixture
def cluster(quick_plans, monkeypatch):
    monkeypatch.setattr("console.session.run_session.Attendant.dwell_s", 0)
    made = DemoCluster()
    lone = [build.job(name, CPU=2500) for name in ("one", "two", "three")]
    made.state = build.cluster([build.node("a")], *lone)
    made.state = made.state.derive(nodes=[build.node("b"), build.node(HOSTILE)])
    return made


async def test_a_rebalance_is_proposed_with_its_picture_and_run_once_it_is_steered(cluster):
    async with running(console_on(cluster), (120, 36)) as pilot:
        pilot.app.go("rebalance")
        await until(pilot, "Left where they are")
        await type_text(pilot, ",lone\n")
        await until(pilot, "2 moves would bring the nodes' loads from 0–94% to 31–31%")
        assert "if steered" in screen_text(pilot.app)
        await pilot.press("t")
        await until(pilot, "Nothing to run")
        await pilot.press("n")
        await until(pilot, "certain")
        assert "94% →" in screen_text(pilot.app)
        await pilot.press("t")
        await until(pilot, "Start this run on demo?")
        assert {each.node_id for each in cluster.state.allocations() if each.live} == {"a"}
        await pilot.press("y")
        await until(pilot, "2 of 2 moves done")
    assert len({each.node_id for each in cluster.state.allocations() if each.live}) == 3


async def test_the_goal_can_be_to_pack_or_to_make_room(cluster):
    async with running(console_on(cluster)) as pilot:
        pilot.app.go("rebalance")
        await until(pilot, "to level the load")
        await pilot.press("<")
        await until(pilot, "to empty nodes")
        await type_text(pilot, "ftwo\n")
        await until(pilot, "There is room for two already")
