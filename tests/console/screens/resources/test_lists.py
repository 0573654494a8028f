"""The habits that every list has."""

import csv
import json
import stat
import sys

import pytest
from msgspec import structs
from rich.cells import cell_len

from console.app import views as registry
from console.app.keymap import all_bindings, bindings_of_actions
from console.clusters.demo import DemoCluster
from console.clusters.embedded import EmbeddedCluster
from console.clusters.protocol import Unsupported
from console.screens.listing import answers
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from tests.support import scene
from tests.support.console import console_on, running, screen_text, until
from tests.support.scene import Recorded, Scene
from tests.support.views import body, first_cells, go, press

NODES = ["node-1", "node-2", "node-3", "node-10"]
LISTS = [each.name for each in registry.VIEWS if each.is_a_list]


@pytest.fixture
def app():
    return console_on(Scene())


async def test_escape_clears_the_marks_then_the_filter_then_goes_back(app):
    async with running(app) as pilot:
        await go(pilot, "nodes")
        await press(pilot, "/", *"ready", "enter", "space")
        await until(pilot, "/ready · ◆ 1 marked · 2 of 4 rows")
        await press(pilot, "escape")
        await until(pilot, "/ready · 2 of 4 rows")
        await press(pilot, "escape")
        await until(pilot, lambda: first_cells(app) == NODES)
        await press(pilot, "escape")
        await until(pilot, lambda: len(app.screen_stack) == 1)


async def test_the_cursor_keeps_its_row_as_the_cluster_changes(app):
    async with running(app) as pilot:
        await go(pilot, "nodes", "node-2")
        app.workspace.cluster.rename_node("node-10", "a-first")
        await until(pilot, "a-first")
        assert first_cells(app)[0] == "a-first"
        assert app.screen.table.current.node.name == "node-2"


async def test_a_page_says_when_its_subject_has_gone(app):
    async with running(app) as pilot:
        await go(pilot, "jobs", "db")
        await press(pilot, "enter")
        await until(pilot, "db.app[0]")
        cluster = app.workspace.cluster
        cluster.become(cluster.state.derive(without_jobs=[scene.DB]))
        await until(pilot, "The job db is no longer in the cluster")


async def test_a_namespace_narrows_the_lists():
    async with running(console_on(DemoCluster())) as pilot:
        await go(pilot, "jobs", "kafka")
        pilot.app.workspace.show_namespace("analytics")
        await until(pilot, lambda: first_cells(pilot.app) == ["reports", "train"])


async def test_a_click_on_a_title_changes_the_tab(app):
    async with running(app) as pilot:
        await go(pilot, "nodes", "node-1")
        await press(pilot, "enter")
        await until(pilot, "Drivers")
        lines = screen_text(app).splitlines()
        y = next(number for number, line in enumerate(lines) if "Drivers" in line)
        for title in ("Drivers", "Meta", "Volumes"):
            for x in (lines[y].index(title), lines[y].index(title) + len(title) - 1):
                await pilot.click(offset=(x, y))
                assert app.screen.view.title == title


async def test_a_tall_screen_shows_the_cores_of_the_current_node(app):
    async with running(app, (120, 40)) as pilot:
        await go(pilot, "nodes", "node-1")
        await until(pilot, "─ node-1 · ")
        await press(pilot, "G")
        await until(pilot, "─ node-10 · ")


async def test_copying_ids_and_cells(app):
    async with running(app) as pilot:
        await go(pilot, "allocs", "db.app")
        await press(pilot, "Y")
        await until(pilot, lambda: app.clipboard == "55555555-0000-4000-8000-000000000000")
        await press(pilot, "space", "space", "ctrl+y", *"alloc", "enter")
        await until(pilot, lambda: app.clipboard == "db.app[0]\nweb.app[0]")


async def test_export_writes_the_filtered_rows_privately(app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running(app) as pilot:
        await go(pilot, "allocs")
        await press(pilot, "/", *"db.app", "enter", "ctrl+e", "enter")
        await until(pilot, "Saved")
        await press(pilot, "ctrl+e", *"a.json", "enter")
        await until(pilot, (tmp_path / "a.json").exists)
        await press(pilot, "ctrl+e", *"a.txt", "enter")
        await until(pilot, ".json")
        await press(pilot, "ctrl+e", "enter")
        await until(pilot, "Replace the file?")
    [row] = csv.DictReader((tmp_path / "allocs.csv").open(encoding="utf-8-sig"))
    assert (row["allocation"], row["cores"], row["mib"]) == ("db.app[0]", "'1-4", "4096")
    assert json.loads((tmp_path / "a.json").read_text())[0]["cores"] == "1-4"
    assert stat.S_IMODE((tmp_path / "allocs.csv").stat().st_mode) == 0o600
    assert not (tmp_path / "a.txt").exists()


async def test_a_pipe_is_not_opened(app):
    async with running(app) as pilot:
        await go(pilot, "allocs", "db.app")
        await press(pilot, "o")
        await until(pilot, "notes.txt")
        await press(pilot, "G", "enter")
        await until(pilot, "/pipe is a pipe")


async def test_a_failed_poll_keeps_the_rows_and_says_so(monkeypatch):
    class Flaky(Recorded):
        problem = None

        def evaluations(self, *arguments):
            if self.problem:
                raise self.problem
            return super().evaluations(*arguments)

        def services(self, namespace):
            raise Unsupported("the token lacks read-job")

    flaky = Flaky()
    renew = answers.Answer.renew
    monkeypatch.setattr(answers.Answer, "renew", lambda a: (renew(a), setattr(a, "due", 0))[0])
    async with running(console_on(Scene(operations=flaky))) as pilot:
        await go(pilot, "evaluations", "blocked")
        flaky.problem = NomadtuiError("no leader")
        await until(pilot, "2 rows · ▲ outdated evaluations: no leader")
        flaky.problem = None
        await until(pilot, lambda: "outdated" not in body(pilot.app))
        await go(pilot, "services")
        await until(pilot, "The token lacks read-job")


@pytest.mark.parametrize("make", [DemoCluster, EmbeddedCluster])
async def test_every_list_works_or_says_why_where_nothing_runs(make):
    async with running(console_on(make())) as pilot:
        for name in LISTS:
            await go(pilot, name)
            await until(pilot, lambda: "Loading" not in body(pilot.app))
            needs_nomad = name in ("events", "evaluations", "services") and make is EmbeddedCluster
            assert ("Nothing really runs" in body(pilot.app)) == needs_nomad
        await go(pilot, "nodes")
        await press(pilot, "i")
        await until(pilot, '"topology"')


async def test_no_size_breaks_a_page(app):
    async with running(app) as pilot:
        await go(pilot, "allocs", "11111111")
        for key, text in (("enter", "498/512"), ("n", "Attributes"), ("l", "following")):
            await press(pilot, key)
            await until(pilot, text)
            for size in ((120, 40), (9, 4), (80, 24)):
                await pilot.resize_terminal(*size)
            await until(pilot, text)


async def test_keys_can_be_changed_in_the_settings(home):
    home.mkdir()
    (home / "settings.toml").write_text('[keys]\n"node.lose" = "z"\n')
    async with running(console_on(Scene())) as pilot:
        await go(pilot, "nodes", "node-1")
        await press(pilot, "z")
        await until(pilot, lambda: pilot.app.workspace.draft.hypothetical)


def test_no_two_actions_share_an_id():
    all_bindings()  # it imports every view
    modules = [each for name, each in sys.modules.items() if name.startswith("console.screens.")]
    bindings = {binding for module in modules for binding in bindings_of_actions(module)}
    meanings = {(each.id, each.key, each.tooltip) for each in bindings}
    assert len(meanings) == len({each.id for each in bindings}) > 30


async def test_names_and_meta_are_shown_as_text():
    text = "[b]x[/no]\x1b[2J\x9b日本שלום\u202e"
    as_text = "[b]x[/no]\ufffd[2J\ufffd日本שלום\ufffd"
    state, key = scene.troubled_state(), JobKey("default", text)
    node = structs.replace(state.nodes["node-1"], name=text, meta={"note": text})
    job = structs.replace(state.jobs[scene.DB], id=text)
    allocation = scene.allocation(7, key, 0, "node-1")
    state = state.derive(nodes=[node], jobs=[job], allocations=[allocation])

    async def shown(*keys):
        await press(pilot, *keys)
        await pilot.pause()
        await until(pilot, lambda: as_text in body(pilot.app))
        lines = screen_text(pilot.app).splitlines()
        assert all(line.isprintable() for line in lines)
        assert {cell_len(line) for line in lines[1:-1]} == {110}  # the borders stay in line

    async with running(console_on(Scene(state)), (110, 24)) as pilot:
        await go(pilot, "nodes", "node-1 dc1 !node-10")
        await shown()
        await shown("enter")
        await shown("tab", "tab")
        await go(pilot, "allocs", "77777777")
        await shown()
        await shown("enter")
        await shown("J")
        await shown("l")
        await go(pilot, "jobs")
        await shown()
