"""The source pane, writing back, and files that change on disk."""

import pytest

from console.clusters.demo import DemoCluster
from tests.support.console import (
    console_on,
    edits_of,
    job_file,
    running,
    screen_text,
    type_text,
    until,
)

pytestmark = pytest.mark.usefixtures("quick_plans")

VARIABLE = 'variable "n" {\n  default = 2\n}\n'


async def write(pilot):
    await until(pilot, "y  Write")
    await pilot.press("y")
    await until(pilot, "Wrote")


async def to_the_count(pilot):
    """Open the source pane, and put its cursor just after the count."""
    await pilot.press("e")
    area = pilot.app.screen.source.area
    row = next(number for number, line in enumerate(area.text.splitlines()) if "count" in line)
    area.move_cursor((row, area.document[row].index(" #")))
    return area


@pytest.mark.parametrize("start, line_end", [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
async def test_form_and_source_stay_in_step_and_only_edited_bytes_are_written(
    tmp_path, start, line_end
):
    path = job_file(tmp_path)
    before = start + path.read_bytes().replace(b"\n", line_end)
    path.write_bytes(before)
    app = console_on(DemoCluster(), path)
    async with running(app) as pilot:
        await pilot.press("j", "plus")
        area = await to_the_count(pilot)
        assert "cpu = 600" in area.text
        await pilot.press("backspace", "7")
        await until(pilot, "+ 7 place")
        assert "count        7" in screen_text(app)
        await pilot.press("escape", "k", "plus")
        await until(pilot, "count = 8 #")
        await pilot.press("ctrl+s")
        await until(pilot, "+    count = 8 # how many")
        assert path.read_bytes() == before
        await write(pilot)
        assert "(edited)" not in screen_text(app)
    assert path.read_bytes() == before.replace(b"= 2 #", b"= 8 #").replace(b"500", b"600")


async def test_a_mistake_in_the_source_keeps_the_last_plan_and_blocks_commits(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app, (120, 40)) as pilot:
        area = await to_the_count(pilot)
        await type_text(pilot, " +")
        await until(pilot, "line 4:")
        assert "+ 2 place" in screen_text(app)
        await pilot.press("escape", "c")
        await until(pilot, "source has a mistake")
        await pilot.press("u")
        await until(pilot, lambda: "count = 2 #" in area.text and "line 4:" not in screen_text(app))


@pytest.mark.parametrize(
    "choice, wanted",
    [("change", ["default = 3", "count = var.n"]), ("replace", ["default = 2", "count = 3"])],
)
async def test_a_value_from_a_variable_is_written_where_the_operator_says(tmp_path, choice, wanted):
    path = job_file(tmp_path, head=VARIABLE, count="var.n")
    async with running(console_on(DemoCluster(), path)) as pilot:
        await pilot.press("plus", "ctrl+s")
        await until(pilot, "Where to write app.count?")
        await type_text(pilot, f"{choice}\n")
        await write(pilot)
    assert all(each in path.read_text() for each in wanted)


async def test_the_source_pane_never_replaces_an_expression(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path, head=VARIABLE, count="var.n"))
    async with running(app, (120, 40)) as pilot:
        await pilot.press("plus")
        area = await to_the_count(pilot)
        await until(pilot, "Not in the text")
        await pilot.press("end", "exclamation_mark")
        await until(pilot, lambda: "many!" in app.workspace.run.source.text)
        assert "count = var.n" in area.text
        assert edits_of(app) == {"app.count": 3}


async def test_a_file_saved_elsewhere_is_planned_again_and_wins_over_an_edit(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await pilot.press("plus", "j", "plus")
        job_file(tmp_path, count="]")
        await until(pilot, lambda: app.sources.broken)
        app.clear_notifications()
        await until(pilot, "last good text")
        job_file(tmp_path, count=6)
        await until(pilot, "+ 6 place")
        assert edits_of(app) == {"app/main.cpu": 600}


async def test_a_file_that_changed_behind_the_diff_is_not_overwritten(tmp_path):
    path = job_file(tmp_path)
    async with running(console_on(DemoCluster(), path)) as pilot:
        await pilot.press("plus", "ctrl+s")
        await until(pilot, "y  Write")
        theirs = job_file(tmp_path, "cpu = 700").read_text()
        await pilot.press("y")
        await until(
            pilot, lambda: any(each.severity == "error" for each in pilot.app._notifications)
        )
    assert path.read_text() == theirs


async def test_mixed_line_ends_are_never_changed_by_the_source_pane(tmp_path):
    path = job_file(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"many\n", b"many\r\n"))
    app = console_on(DemoCluster(), path)
    async with running(app) as pilot:
        await pilot.press("e", "x")
        await until(pilot, "read-only")
        assert not app.sources.unsaved()


async def test_quitting_with_edits_asks_and_can_write_them(tmp_path, home):
    path = job_file(tmp_path)
    app = console_on(DemoCluster(), path)
    async with running(app) as pilot:
        await pilot.press("plus", "q")
        await until(pilot, "Write your edits before you quit?")
        await pilot.press("enter")
        assert app.return_code is None
        await pilot.press("q", "y")
        await until(pilot, "+    count = 3")
        await pilot.press("y")
        await until(pilot, lambda: app.return_code == 0)
    assert "count = 3" in path.read_text()
    assert not list(home.glob("drafts/*"))
