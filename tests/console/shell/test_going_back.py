import pytest

from console.app.trail import MOST_VISITS
from console.clusters.demo import DemoCluster
from tests.support.console import console_on, job_file, running, screen_text, type_text, until

pytestmark = pytest.mark.usefixtures("quick_plans")


def crumbs(app):
    return [each.crumb for each in app.screen_stack[1:]]


async def way_back(pilot, presses):
    places = []
    for _ in range(presses):
        await pilot.press("escape")
        places.append(crumbs(pilot.app))
    return places


async def test_escape_retraces_pages_tabs_the_editor_and_questions(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await type_text(pilot, "3j\n")
        await until(pilot, lambda: len(crumbs(app)) == 2)
        page = crumbs(app)
        await type_text(pilot, "e")
        await until(pilot, lambda: not crumbs(app))
        await type_text(pilot, "w2:history\n")
        await until(pilot, lambda: crumbs(app) == ["History"])
        assert await way_back(pilot, 7) == [["Nodes"], ["Why"], [], page, ["Jobs"], [], []]


async def test_a_list_keeps_its_filter_but_not_its_marks_and_follows_the_theme_and_size():
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await type_text(pilot, "3/kafka\n 2")
        await until(pilot, "node-1")
        app.theme = "light"
        await pilot.resize_terminal(160, 48)
        await pilot.press("3")
        await until(pilot, "/kafka")
        assert not app.screen.table.marks
        assert "auth" not in screen_text(app)
        assert app.screen.has_class("-wide")
        assert app.screen.styles.background == app.screen_stack[0].styles.background


async def test_each_search_starts_afresh_and_escape_returns_to_its_results():
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        for name in ("kafka", "auth"):
            await pilot.press("ctrl+k")
            await type_text(pilot, name)
            await until(pilot, f"/{name}")
            await pilot.press("enter")
            await until(pilot, lambda name=name: crumbs(app) == ["Search", name])
        assert await way_back(pilot, 1) == [["Search"]]
        await until(pilot, "/auth")


async def test_an_answer_that_is_gone_to_again_is_about_the_job_now_open(tmp_path):
    files = [job_file(tmp_path, name=name) for name in ("shop", "till")]
    app = console_on(DemoCluster(), *files)
    async with running(app) as pilot:
        for run in app.workspace.draft.jobs:
            app.edit_job(run.job)
            await pilot.press("H")
            await until(pilot, f"{run.job.id}.app  ")
            await pilot.press("escape")


async def test_q_closes_a_pager_and_not_the_console():
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await type_text(pilot, "3i")
        await until(pilot, "raw.json")
        await type_text(pilot, "/id\nq")
        await until(pilot, lambda: crumbs(app) == ["Jobs"])
        assert app.is_running


async def test_pages_that_escape_can_no_longer_reach_are_ended():
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await type_text(pilot, "3i")
        await until(pilot, "raw.json")
        page = app.screen
        for name in ["nodes", "plan"] * (MOST_VISITS // 2):
            app.go(name)
        await pilot.pause()
        assert page.is_running
        app.go("nodes")
        await until(pilot, lambda: not page.is_running)
        app.start_on("jobs")
        assert await way_back(pilot, 1) == [["Jobs"]]
