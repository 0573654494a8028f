"""A job whose canary fits, and whose rollout stalls once the canary is promoted."""

from console.clusters.snapshot import write_snapshot
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.sources import load_source
from tests.support.build import cluster, node
from tests.support.cli import nomadtui
from tests.support.console import advised, console_on, job_file, running, screen_text
from tests.support.scene import Scene


def shop(folder, memory_mb):
    return job_file(folder, f"memory = {memory_mb}", job="update { canary = 1 }", count=8)


def scene(folder):
    """Two nodes of 8 GiB, so that eight allocations can have 2 GiB each."""
    nodes = [node(name, simulated=True) for name in ("a", "b")]
    return Scene(cluster(nodes, read_job(load_source(str(shop(folder, 512)), {}))))


def test_it_does_not_pass_the_gate(tmp_path):
    write_snapshot(str(tmp_path / "snapshot"), scene(tmp_path))
    gate = "plan", "--snapshot", tmp_path / "snapshot", "--allow-changes"
    assert nomadtui(*gate, shop(tmp_path, 2048)).code == 0
    refused = nomadtui(*gate, shop(tmp_path, 3000))
    assert refused.code == 2
    assert "DOES NOT FIT. Once promoted, the rollout stalls at 4 of 8" in refused.out
    found = nomadtui(*gate, shop(tmp_path, 3000), "--format", "json").json
    assert [each["once_promoted"] for each in found["failures"]] == [True]
    assert [each["kind"] for each in found["actions"]] == ["place"]


async def test_the_pane_the_limits_and_the_suggestions_cover_the_whole_rollout(tmp_path):
    app = console_on(scene(tmp_path), shop(tmp_path, 3000))
    async with running(app, (120, 36)) as pilot:
        await advised(pilot)
        shown = screen_text(app)
    assert "4 of shop.app unplaced once promoted" in shown
    assert "≤ 2048" in shown and "It fits with memory = 2048" in shown
