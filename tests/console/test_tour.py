"""The keys of docs/tour.md, in its order."""

import shutil

import pytest

from console.clusters.demo import DemoCluster
from tests.support.console import EXAMPLES, console_on, running, screen_text, type_text, until

pytestmark = pytest.mark.usefixtures("quick_plans")


async def test_the_tour_can_be_followed(tmp_path):
    path, cluster = tmp_path / "db.nomad.hcl", DemoCluster()
    shutil.copy(EXAMPLES / path.name, path)
    app = console_on(cluster, path)
    async with running(app) as pilot:
        assert "↯ evict" in screen_text(app)
        for keys, awaited in (
            (["right_square_bracket"], "wave 1 of"),
            (["escape", "shift+tab", "enter"], "binpack"),
            (["escape", "escape", "j", "j", "enter", "1", "6"], "The rollout stalls"),
            (["escape", "enter", "6", "enter"], "8 → 6"),
            (["2"], "node-1"),
            (["D", "enter"], "a  Stage"),
            (["a"], "Staged: 2"),
            (["tab", "backspace", "c"], "y  Commit"),
            (["y"], "DONE"),
            (["escape", "e"], "cores  = 6"),
            (["escape", "ctrl+s"], "y  Write"),
        ):
            await pilot.press(*keys)
            await until(pilot, awaited)
        await type_text(pilot, "y")
        await until(pilot, "Wrote")
    assert "cores  = 6" in path.read_text()
    assert cluster.state.find_job("db").groups[0].tasks[0].resources.cores == 6
    assert not any(node.drain for node in cluster.state.nodes.values())
