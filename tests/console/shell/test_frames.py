"""What a key costs in frames, and a frame in lines sent."""

import pytest

from console.clusters.demo import DemoCluster
from console.screens.listing.screen import Listing
from console.shell import pacing
from tests.support.console import EXAMPLES, console_on, running, screen_text, type_text, until
from tests.support.views import go, press


def watch_frames(app, monkeypatch):
    """Each frame from now on: the screen's text, and the numbers of the lines that were sent."""
    frames, display = [], app._display

    def note(screen, update):
        if update is not None and not app._batch_count:
            frames.append((screen_text(app), {y for y, _, _ in getattr(update, "spans", ())}))
        display(screen, update)

    monkeypatch.setattr(app, "_display", note)
    return frames


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """So that a slow machine paints no more often than a quick one."""
    monkeypatch.setattr(pacing, "LONGEST_WAIT_S", 5)
    monkeypatch.setattr("console.screens.plan.screen.HOLD_FRAME_S", 30)
    monkeypatch.setattr("console.screens.plan.screen.BLANK_AFTER_S", 30)


async def test_an_edit_and_all_of_its_plan_are_sent_in_one_frame(monkeypatch):
    app = console_on(DemoCluster(), EXAMPLES / "web.nomad.hcl")
    async with running(app, (160, 48)) as pilot:
        app.advisor.stop()
        monkeypatch.setattr(app.advisor, "_begin", lambda: None)
        before, frames = screen_text(app), watch_frames(app, monkeypatch)
        await type_text(pilot, "+")
        await until(pilot, lambda: frames)
        after, sent = frames[0]
    lines = enumerate(zip(before.splitlines(), after.splitlines(), strict=True))
    changed = {y for y, (old, new) in lines if old != new}
    assert min(changed) < 24 < max(changed)  # the editor, and the plan below it
    assert changed <= sent


async def test_a_new_title_sends_its_own_line_and_not_the_rows(monkeypatch):
    monkeypatch.setattr(Listing, "_measure", lambda *_: None)  # usage would change the rows
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await go(pilot, "allocs")
        await until(pilot, "rows")
        await pilot.pause(0.1)
        frames = watch_frames(app, monkeypatch)
        await press(pilot, "space")
        await until(pilot, lambda: any("1 marked" in text for text, _ in frames))
    table_bottom = 22
    assert set().union(*(sent for _, sent in frames)) == {3, 4, table_bottom}
