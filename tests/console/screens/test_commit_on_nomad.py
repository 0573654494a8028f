import pytest

from console.clusters.choice import ClusterChoice
from console.clusters.demo import DemoCluster
from embedded_agent.model import cpuset
from tests.support.console import console_on, edits_of, job_file, running, screen_text, until
from tests.support.lab import Lab, make_job, make_node

pytestmark = pytest.mark.usefixtures("quick_plans")


@pytest.fixture(scope="module")
def lab():
    with Lab(acl=True) as lab:
        lab.add_node(make_node("big"))
        lab.run(make_job("api", 2, Cores=1, MemoryMB=256))
        yield lab


def rolled_out(state, version):
    running = [each.job_version for each in state.allocations() if each.status == "running"]
    deployments = [(each.job_version, each.status) for each in state.deployments.values()]
    return running == [version] * 2 and deployments == [(version, "successful")]


async def test_a_job_is_opened_resized_committed_and_seen_to_land(lab):
    cluster = ClusterChoice(address=lab.address, token=lab.token).open()
    app = console_on(cluster, job_ids=("api",))
    async with running(app, (120, 40)) as pilot:
        await until(pilot, lambda: not lab.step() and rolled_out(cluster.state, version=0))
        await pilot.press("j", "j", "plus")
        await until(pilot, "2 running allocations restart")

        colleagues = make_job("api", 2, job={"Priority": 60}, Cores=1, MemoryMB=256)
        lab.run(colleagues)
        await until(pilot, lambda: not lab.step() and rolled_out(cluster.state, version=1))
        await until(pilot, lambda: app.workspace.run.job.priority == 60)
        assert edits_of(app) == {"app/main.cores": 2}

        await pilot.press("c")
        await until(pilot, "y  Commit")
        assert "Nomad's diff" in screen_text(app)
        await pilot.press("y")
        await until(pilot, "UNDER WAY")
        await until(pilot, lambda: not lab.step() and "DONE" in screen_text(app), seconds=60)
        live = [each for each in cluster.state.allocations() if each.live]
        assert [each.cores.bit_count() for each in live] == [2, 2]
        for each in live:
            assert f"big cores {cpuset.show(each.cores)}" in screen_text(app)
    assert lab.api("GET", "/v1/job/api")["Priority"] == 60


async def test_a_context_is_switched_to_with_the_job_files_edits(lab, home, tmp_path):
    home.mkdir()
    (home / "settings.toml").write_text(
        f'[contexts.prod]\naddress = "{lab.address}"\ntoken = "{lab.token}"\ncolour = "red"\n'
        f'[contexts.locked]\naddress = "{lab.address}"\n'
    )
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await pilot.press("plus", "colon", *"locked", "enter")
        await until(pilot, "token")
        assert app.workspace.cluster.identity.kind == "demo"
        await pilot.press("colon", *"prod", "enter")
        await until(pilot, " prod  ● live")
        assert edits_of(app) == {"app.count": 3}
        assert [node.name for node in app.workspace.state.nodes.values()] == ["big"]
