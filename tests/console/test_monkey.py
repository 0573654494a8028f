"""Seeded keys, clicks and resizes on every screen. NOMADTUI_TEST_MONKEY=SEED,STEPS goes further."""

import asyncio
import os
import random
import shutil

import pytest
from textual import events
from textual.geometry import Size
from textual.keys import format_key

from console.app.views import VIEWS
from console.clusters.demo import DemoCluster
from console.settings import settings_path
from embedded_agent.model.rules import EMBEDDED_RULES
from embedded_agent.model.state import ClusterState
from tests.support.console import EXAMPLES, PATIENCE_S, console_on, running
from tests.support.tasks import cluster_of, lab_with_client, shell_job, wait_until_running

SEED, STEPS = map(int, os.environ.get("NOMADTUI_TEST_MONKEY", "1,1000").split(","))
PAGES = ["variables enter", "volumes enter", "scaling enter"]
PLACES = ["plan", *(view.name for view in VIEWS), *PAGES, "plan", "plan"]
STEPS_IN_A_PLACE, BURST = 30, 5
OWN_COMMAND = "[commands.nothing]\nkey = 'ctrl+o'\nrun = 'true'\nconfirm = true\n"
SIZES = [(80, 24), (80, 24), (80, 24), (130, 36), (40, 12), (12, 5), (1, 1)]
STRAY_KEYS = [*"0159ay-[/é日", "enter", "enter", "escape", "escape", "tab", "backspace", "space"]


class Empty(DemoCluster):
    def load(self, progress=None):
        self.state = self.state if self.state.index else ClusterState(EMBEDDED_RULES)
        return self.state


def press(app, key):
    shown = " " if key == "space" else format_key(key)
    typed = len(shown) == 1 and (shown.isascii() or shown == key)
    app.post_message(events.Key(key, shown if typed else None))


def step(app, chance):
    roll = chance.random()
    if roll < 0.02:
        size = Size(*chance.choice(SIZES))
        app._driver._size = size
        app.post_message(events.Resize(size, size))
    elif roll < 0.13:
        x, y = (chance.randrange(side) for side in app.size)
        clicks = [events.MouseDown, events.MouseUp] * chance.choice([1, 2])
        for kind in chance.choice([clicks, clicks, [events.MouseScrollDown]]):
            app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
    elif roll < 0.35:
        press(app, chance.choice(STRAY_KEYS))
    else:
        bound = app.screen.active_bindings.items()
        keys = [key for key, each in bound if not each.binding.action.startswith("tab(")]
        press(app, chance.choice(keys))


async def keys_handled(app):
    handled = asyncio.Event()
    app.call_later(handled.set)
    await asyncio.wait_for(handled.wait(), PATIENCE_S)
    return getattr(app.screen, "crumb", "")


async def go_to(app, place):
    """What the last keys started may still open a screen over it, so ask until it shows."""
    title = next((view.title for view in VIEWS if view.name == place), "Plan")
    for _ in range(20):
        app.call_later(app.go, place)
        if (await keys_handled(app)).casefold().endswith(title.casefold()):  # as "node-1 cores"
            return title
        press(app, "escape")
        await asyncio.sleep(0.05)
    return ""


async def monkey_on(cluster, places, folder, monkeypatch):
    """Gives the names of the screens that it has been on. It goes to every place at least once."""
    steps = max(STEPS, STEPS_IN_A_PLACE * len(places))
    settings_path().parent.mkdir(exist_ok=True)
    settings_path().write_text(OWN_COMMAND)
    monkeypatch.chdir(folder)  # for what it exports
    monkeypatch.setattr("console.app.leaving.leave", lambda *_: None)
    # What it types as a run's command must never reach a shell.
    monkeypatch.setattr(
        "console.committing.runs.maintenance.command.Command.start", lambda *_: None
    )
    chance, visited = random.Random(SEED), set()
    app = console_on(cluster, shutil.copy(EXAMPLES / "db.nomad.hcl", folder))
    async with running(app) as pilot:
        for number in range(steps):
            if number % STEPS_IN_A_PLACE == 0:
                place, *keys = places[number // STEPS_IN_A_PLACE % len(places)].split()
                visited.add(await go_to(app, place))
                for key in keys:
                    await pilot.pause(0.2)  # for the rows that the key applies to
                    press(app, key)
                    visited.add(await keys_handled(app))
            else:
                step(app, chance)
            if number % BURST == 0 or number == steps - 1:
                await keys_handled(app)
        assert app.is_running
    assert not app.failure
    return visited


@pytest.mark.usefixtures("quick_plans")
@pytest.mark.parametrize("cluster", [Empty, DemoCluster])
async def test_nothing_that_can_be_pressed_or_clicked_crashes(cluster, tmp_path, monkeypatch):
    visited = await monkey_on(cluster(), PLACES, tmp_path, monkeypatch)
    assert visited >= {"Plan", *(view.title for view in VIEWS)}


@pytest.mark.usefixtures("quick_plans")
async def test_nor_does_it_among_the_logs_files_and_statistics_of_real_tasks(tmp_path, monkeypatch):
    talker = shell_job("talker", "while :; do echo out; echo err >&2; sleep 0.05; done")
    places = ["allocs l", "allocs o", "allocs enter", "jobs enter", "nodes enter", "events"]
    with lab_with_client() as lab:
        lab.run(talker)
        wait_until_running(lab, talker)
        # Read-only, or it would soon have stopped what there is to look at.
        visited = await monkey_on(cluster_of(lab, read_only=True), places, tmp_path, monkeypatch)
    assert visited >= {"logs", "files/"}
