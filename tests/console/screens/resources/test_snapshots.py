"""Every view as text, and a few in colour. `--snapshot-update` accepts a change."""

import shutil
from pathlib import Path

import pytest

from console.committing import journal
from console.screens.listing.screen import Listing
from console.screens.resources import allocation_page, capacity, vitals
from tests.support.console import console_on, running, screen_text, settled, until
from tests.support.scene import Scene
from tests.support.views import body, go, pick, press

SAMPLE = Path(__file__).parents[3] / "samples" / "commit-v1.json"

# From a list and a row in it: the keys to press, and a text that shows that all has arrived.
WALKS = {
    "nodes": ("node-1", [
        ("list", [], "node-10"),
        ("allocations", ["enter"], "db.app[0]"),
        ("attributes", ["tab"], "cpu.arch"),
        ("meta", ["tab"], "rack"),
        ("drivers", ["tab"], "raw_exec"),
        ("devices", ["tab"], "A100"),
        ("volumes", ["tab"], "/srv/data"),
        ("events", ["tab"], "Node registered"),
    ]),
    "jobs": ("web", [
        ("list", [], "nightly"),
        ("raw JSON", ["i"], '"Priority"'),
        ("source", ["escape", "d"], "the shop"),
        ("allocations", ["escape", "enter"], "web.app[2]"),
        ("groups", ["tab"], "1 at a time"),
        ("versions", ["tab"], "512 → 1024"),
        ("diff", ["enter"], "1-1 of 1"),
        ("deployments", ["escape", "tab"], "successful"),
        ("evaluations", ["tab"], "Triggered by job-register"),
        ("children", ["escape", "k", "enter"], "periodic-1772420400"),
    ]),
    "allocs": ("11111111", [
        ("list", [], "db.app[0]"),
        ("tasks", ["enter"], "498/512"),
        ("events", ["tab"], "3 rows"),
        ("checks", ["tab"], "503"),
        ("files", ["o"], "notes.txt"),
        ("file", ["j", "enter"], "second line"),
    ]),
    "overview": ("", [
        ("problems", [], ("crash loop", "No room", "%")),
        ("blocked", ["j", "j"], "meta.rack"),
        ("capacity", ["tab"], "6 rows"),
        ("changes", ["tab"], "Exit Code"),
    ]),
    "deployments": ("", [("list", [], "manual promotion")]),
    "evaluations": ("", [("list", [], "meta.rack")]),
    "services": ("", [("list", [], "24816")]),
    "events": ("", [("list", [], "JobRegistered")]),
    "history": ("", [
        ("list", [], "✓ update db"),
        ("preview", ["enter"], "db.app[0]"),
        ("warnings", ["tab"], "quota"),
    ]),
}  # fmt: skip


@pytest.fixture(autouse=True)
def steady(fixed_clock, monkeypatch):
    monkeypatch.setattr(allocation_page, "SAMPLE_S", 3600)
    monkeypatch.setattr(capacity, "LOOK_EVERY_S", 3600)
    monkeypatch.setattr(vitals, "MEASURE_EVERY_S", 3600)
    monkeypatch.setattr(vitals, "REST_PER_SECOND", -1)
    monkeypatch.setattr("console.screens.listing.screen.TICK_S", 0.03)
    journal.folder().mkdir(parents=True)
    shutil.copy(SAMPLE, journal.folder() / "1.json")


def has_every_answer(screen):
    source, measure = screen._source, screen.view.measure
    if screen._reading or screen._due or screen._measuring:
        return False
    if any(answer.busy for answer in source.asked.values()):
        return False
    return not (measure and measure(source, screen.table.rows_on_screen))


async def arrived(pilot, texts):
    for text in [texts] if isinstance(texts, str) else texts:
        await until(pilot, text)
    if isinstance(screen := pilot.app.screen, Listing):
        await until(pilot, lambda: has_every_answer(screen))
        screen.state_changed()
        await until(pilot, lambda: has_every_answer(screen))
    await pilot.pause()


SMALL = [(view, 80, 24) for view in WALKS]
LARGE = [(view, 160, 48) for view in ("overview", "nodes", "jobs", "allocs", "deployments")]


@pytest.mark.parametrize(("view", "width", "height"), SMALL + LARGE)
async def test_view(view, width, height, snapshot):
    row, steps = WALKS[view]
    async with running(console_on(Scene()), (width, height)) as pilot:
        await go(pilot, view, row)
        for name, keys, texts in steps:
            for key in keys:
                await press(pilot, key)
                await until(pilot, lambda: "Loading" not in screen_text(pilot.app))
            await arrived(pilot, texts)
            assert body(pilot.app) == snapshot(name=name)


async def test_merged_logs(snapshot):
    async with running(console_on(Scene())) as pilot:
        await go(pilot, "allocs", "11111111")
        await press(pilot, "space")
        await pick(pilot, "22222222")
        await press(pilot, "space", "l")
        await until(pilot, lambda: body(pilot.app).count("cannot reach db") == 2)
        await until(pilot, lambda: body(pilot.app).count("GET /cart") == 2)
        logs = pilot.app.screen
        logs._order(list(logs._started), 5)
        await until(pilot, lambda: logs.entries == logs.scrollback.entries())
        await pilot.pause()
        assert body(pilot.app) == snapshot


@pytest.mark.parametrize(
    ("view", "theme"),
    [("overview", "dark"), ("overview", "light"), ("nodes", "dark"), ("deployments", "dark")],
)
def test_colours(view, theme, snap_compare):
    async def show(pilot):
        await settled(pilot)
        await go(pilot, view)
        await arrived(pilot, WALKS[view][1][0][2])

    assert snap_compare(console_on(Scene(), theme=theme), terminal_size=(100, 24), run_before=show)
