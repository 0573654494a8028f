"""The cores screen, on the embedded cluster of a made-up machine."""

import pytest

from console.clusters.embedded import EmbeddedCluster
from console.screens.cores import CoresScreen
from embedded_agent.fingerprint import agent
from embedded_agent.fingerprint.config import read_config
from embedded_agent.fingerprint.snippet import client_block, reservation
from tests.support.cli import nomadtui
from tests.support.console import console_on, edits_of, running, screen_text, type_text, until
from tests.support.machines import GPU, server

MACHINE = server(cores=2, cards=((*GPU, 1),))
JOB = """job "db" {
  group "app" {
    task "main" {
      driver = "exec"
      resources { cores = 2 }
    }
  }
}"""


@pytest.fixture
def root(tmp_path):
    """With db.app[0] on its cores 0 and 1."""
    root = MACHINE.write(tmp_path / "root")
    (tmp_path / "db.hcl").write_text(JOB)
    assert nomadtui("apply", tmp_path / "db.hcl", "--yes", "--sysroot", root).code == 0
    return root


async def open_cores(pilot):
    (allocation,) = pilot.app.workspace.state.allocations()
    await pilot.app.push_screen(CoresScreen(agent.NODE_ID, allocation.id))
    await until(pilot, "core 0 db.app[0]")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_reserving_shows_who_is_displaced_and_the_config(root, tmp_path, size):
    async with running(console_on(EmbeddedCluster((), str(root))), size) as pilot:
        await open_cores(pilot)
        await until(pilot, "4/4  32 10")
        await pilot.press("*")
        await until(pilot, "1 allocation displaced")
        assert "migrate db.app[0]" in screen_text(pilot.app)
        await pilot.press("ctrl+y")
        (tmp_path / "copied.hcl").write_text(pilot.app.clipboard)
        assert read_config([str(tmp_path / "copied.hcl")]).reserved_cores == 0b10001
        await pilot.press("*")
        await until(pilot, "8 cores")
        assert not pilot.app.workspace.draft.changes


async def test_a_core_that_goes_away_is_a_conflict_with_a_repair(root, monkeypatch):
    monkeypatch.setattr(agent, "PERIOD_S", 0)
    async with running(console_on(EmbeddedCluster((), str(root))), (160, 48)) as pilot:
        await open_cores(pilot)
        (root / "sys/devices/system/cpu/online").write_text("1-7")
        await until(pilot, "core 0 db.app[0] → offline")
        await pilot.press("space")
        await until(pilot, "Core 0 is offline")
        await pilot.press("escape")
        await until(pilot, "Conflict: db.app[0] holds core 0 (now offline)")


async def test_512_cores_fit_and_their_hardware_is_a_key_away(tmp_path):
    root = server(nodes=4, cores=32).write(tmp_path)
    async with running(console_on(EmbeddedCluster((), str(root)))) as pilot:
        await pilot.app.push_screen(CoresScreen(agent.NODE_ID))
        await until(pilot, "NUMA 7")
        assert screen_text(pilot.app).count("·" * 32) == 16
        await pilot.press("i")
        await until(pilot, "10 12 12 12 32")


async def test_a_core_is_found_from_the_first_screen_in_three_keys(tmp_path):
    root = server(nodes=4, cores=8, threads=4).write(tmp_path)
    async with running(console_on(EmbeddedCluster((), str(root)))) as pilot:
        await type_text(pilot, "/37")
        await until(pilot, "siblings 101,165,229")
        assert "core 37 free" in screen_text(pilot.app)
        await pilot.press("enter", "enter")
        await until(pilot, "core 37 free · siblings 101,165,229")


async def test_a_remedy_is_staged_from_the_list_of_problems(root, tmp_path):
    (tmp_path / "wide.hcl").write_text(JOB.replace('"db"', '"wide"').replace("= 2", "= 3"))
    assert nomadtui("apply", tmp_path / "wide.hcl", "--yes", "--sysroot", root).code == 0
    async with running(console_on(EmbeddedCluster((), str(root)))) as pilot:
        await type_text(pilot, ":pinning\n")
        await until(pilot, "wide.app[0] has core 4 on NUMA 0 and cores 2-3 on NUMA 1")
        await until(pilot, "Give wide.app/main 2 cores in place of 3")
        await pilot.press("m")
        await until(pilot, "split over NUMA 0, 1")
        await pilot.press("escape", "enter")
        await until(pilot, "Stage")
        await type_text(pilot, "2 cores\n")
        await until(pilot, "FITS")
        assert edits_of(pilot.app) == {"app/main.cores": 2}


def test_beside_reservable_cores_the_block_sets_what_nomad_heeds(tmp_path):
    topology = MACHINE.fingerprint(tmp_path, reservable_cores=0b1111).node.topology
    assert 'reservable_cores = "1-3"' in client_block(reservation(topology, 0b1))
