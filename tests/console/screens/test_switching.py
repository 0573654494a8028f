"""Regions and contexts, on two federated servers."""

import pytest

from console.app.console_app import ConsoleApp
from console.app.options import Launch
from console.clusters.choice import ClusterChoice
from tests.support.console import running, screen_text, settled, type_text
from tests.support.lab import Lab, make_job, wait_for
from tests.support.views import first_cells, go, until


@pytest.fixture(scope="module")
def regions():
    with Lab() as first, Lab(config='region = "west"\n') as west:
        first.api("PUT", "/v1/agent/join", address=f"127.0.0.1:{west.ports['serf']}")
        wait_for(lambda: first.api("GET", "/v1/status/leader", region="west"), "federation")
        wait_for(lambda: west.api("GET", "/v1/status/leader", region="global"), "federation")
        first.run(make_job("here"))
        west.run(make_job("yonder", job={"Region": "west"}))
        yield first, west


async def switch(pilot, place, job):
    before = pilot.app.workspace.cluster
    await type_text(pilot, f":{place}\n")
    await until(pilot, lambda: pilot.app.workspace.cluster is not before)
    await settled(pilot)
    await go(pilot, "jobs")
    await until(pilot, lambda: first_cells(pilot.app) == [job])
    return pilot.app.workspace.cluster.identity


async def test_a_region_is_reached_through_the_cluster_that_is_open(regions, home):
    first, west = regions
    home.mkdir()
    context = f'[contexts.far]\naddress = "{west.address}"\nread_only = true\n'
    (home / "settings.toml").write_text(context)
    choice = ClusterChoice(address=first.address)
    async with running(ConsoleApp(choice.open(), Launch(choice)), (120, 24)) as pilot:
        await go(pilot, "servers")
        await until(pilot, lambda: screen_text(pilot.app).count("◆ leader") == 2)

        now = await switch(pilot, "region west", "yonder")
        assert (now.region, now.address, now.read_only) == ("west", first.address, False)
        assert " west" in screen_text(pilot.app).splitlines()[0]
        assert pilot.app.workspace.cluster.environment()["NOMAD_REGION"] == "west"

        now = await switch(pilot, "ctx far", "yonder")
        assert (now.name, now.address) == ("far", west.address)

        now = await switch(pilot, "region global", "here")
        assert (now.name, now.address, now.read_only) == ("far", west.address, True)

        now = await switch(pilot, "ctx -", "here")
        assert (now.region, now.address, now.read_only) == ("global", first.address, False)
