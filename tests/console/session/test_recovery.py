import os
import shutil
import stat
from pathlib import Path

import pytest

from console.clusters.demo import DemoCluster
from console.session.drafting import draft_file
from embedded_agent.model.draft import DrainNode
from tests.support.console import (
    console_on,
    edits_of,
    job_file,
    running,
    screen_text,
    settled,
    type_text,
    until,
)

pytestmark = pytest.mark.usefixtures("quick_plans")

SAMPLE = Path(__file__).parents[2] / "samples" / "draft-v1.json"


def leave_behind(text=None, pid=0x7FFFFFF0):
    path = draft_file.path_for(DemoCluster().identity, pid)
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(SAMPLE, path) if text is None else path.write_text(text)
    return path


async def test_edits_typed_text_and_drains_come_back_and_variables_are_not_kept(tmp_path, home):
    path = job_file(tmp_path, head='variable "key" {}\n', task="env { KEY = var.key }")
    app = console_on(DemoCluster(), path, variables={"key": "planted"})
    async with running(app) as pilot:
        await type_text(pilot, "e# note\n")
        await until(pilot, lambda: "# note" in app.workspace.run.source.text)
        await pilot.press("escape", "plus")
        app.workspace.stage(DrainNode(next(iter(app.workspace.state.nodes))))
    [kept] = home.glob("drafts/*")
    assert "planted" not in kept.read_text()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600

    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await until(pilot, "Restore the draft?")
        await pilot.press("y")
        await until(pilot, "Variable key")
        await type_text(pilot, "again\n")
        await until(pilot, lambda: app.workspace.run and "# note" in app.workspace.run.source.text)
        assert edits_of(app) == {"app.count": 3}
        assert "drain node-1" in screen_text(app)
        await pilot.press("q", "n")
    assert not list(home.glob("drafts/*"))


async def test_a_draft_of_the_first_format_is_restored():
    leave_behind()
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await until(pilot, "auth: app.count=7")
        await pilot.press("y")
        await until(pilot, "Staged: 2")
        await settled(pilot)
        assert edits_of(app) == {"app.count": 7}


@pytest.mark.parametrize(
    "text, words",
    [('{"format": "nomadtui-draft", "format_version": 2}', "newer"), ('{"form', "damaged")],
)
async def test_a_draft_that_cannot_be_read_is_reported_and_left_alone(text, words):
    path = leave_behind(text)
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await until(pilot, lambda: any(words in each.message for each in app._notifications))
    assert path.read_text() == text


def test_the_draft_of_a_console_that_still_runs_is_not_offered():
    leave_behind(pid=os.getppid())
    ended = leave_behind()
    assert draft_file.abandoned(DemoCluster().identity) == [ended]


async def test_a_home_that_cannot_be_written_is_a_warning(tmp_path, home):
    home.write_text("not a folder")
    async with running(console_on(DemoCluster(), job_file(tmp_path))) as pilot:
        await pilot.press("plus")
        await until(pilot, "would not survive a crash")
