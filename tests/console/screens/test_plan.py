import threading
from dataclasses import replace

import pytest

from console.clusters.demo import DemoCluster
from console.clusters.protocol import Freshness
from console.committing.saved_plan import save_plan
from embedded_agent.jobspec.edits import edited
from embedded_agent.model.draft import Draft, DrainNode, Edit, JobField, RunJob
from embedded_agent.scheduler import planner
from tests.support.commits import commit
from tests.support.console import (
    EXAMPLES,
    console_on,
    job_file,
    running,
    screen_text,
    settled,
    type_text,
    until,
)

pytestmark = pytest.mark.usefixtures("quick_plans")

DB = EXAMPLES / "db.nomad.hcl"


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=str)
def test_the_main_screen(snap_compare, size):
    async def shown(pilot):
        await until(pilot, lambda: pilot.app.workspace.advice.usage.by_field)
        await settled(pilot)

    assert snap_compare(console_on(DemoCluster(), DB), terminal_size=size, run_before=shown)


async def test_growing_a_job_of_high_priority_shows_evictions():
    async with running(console_on(DemoCluster(), DB), (160, 48)) as pilot:
        text = screen_text(pilot.app)
        assert "3 running allocations restart" in text
        assert "↯ evict" in text
        assert "Resources.Cores  4 → 8" in text
        assert "forces replacement" in text


async def test_a_drain_shows_migrations_and_can_be_filtered():
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        app.workspace.stage(DrainNode(app.workspace.state.find_node("node-2").id))
        await until(pilot, "» migrate")
        assert "drain node-2" in screen_text(app)
        await type_text(pilot, "/!migrate\n")
        await until(pilot, lambda: "» migrate" not in screen_text(app))
        await pilot.press("escape")
        await until(pilot, "» migrate")


async def test_the_core_map_follows_the_waves():
    app = console_on(DemoCluster(), DB)
    async with running(app) as pilot:
        plan, seen = app.workspace.plan, set()
        for wave in range(1, plan.waves + 1):
            await pilot.press("right_square_bracket")
            await until(pilot, f"wave {wave} of {plan.waves}")
            actions = [each for each in plan.actions if each.wave == wave]
            assert list(app.screen.plan_pane.rows.actions) == actions
            first, occupancy = actions[0], app.screen.core_map.occupancy
            assert occupancy.node == (first.node or first.from_node)
            for new in (each.new for each in actions if each.node == occupancy.node):
                assert occupancy.owner_of(new).after == new.cores
            seen.add(occupancy.node.id)
        assert len(seen) > 1


async def test_a_placement_shows_the_parts_of_its_score(tmp_path):
    async with running(console_on(DemoCluster(), job_file(tmp_path))) as pilot:
        await pilot.press("shift+tab", "enter")
        await until(pilot, "Place shop.app[0]")
        assert "binpack" in screen_text(pilot.app)


async def test_a_loss_of_running_work_is_a_band_across_the_plan():
    app = console_on(DemoCluster(), job_ids=("metrics",))
    async with running(app) as pilot:
        assert "LOST" not in screen_text(app)
        await type_text(pilot, "jjj\n9000 GiB\n")
        await until(pilot, "12 RUNNING ALLOCATIONS LOST")
        assert "DOES NOT FIT" in screen_text(app)
        assert "━━━" in screen_text(app)


async def test_a_slow_plan_of_an_earlier_draft_is_never_shown(tmp_path, monkeypatch):
    app = console_on(DemoCluster(), job_file(tmp_path))
    release, finished, real = threading.Event(), threading.Event(), planner.plan

    def slow_for_three(state, draft, **_):
        if draft.jobs[0].job.groups[0].count != 3:
            return real(state, draft)
        release.wait(30)
        plan = real(state, draft)
        finished.set()
        return plan

    monkeypatch.setattr(planner, "plan", slow_for_three)
    async with running(app) as pilot:
        await pilot.press("plus")
        await until(pilot, "planning")
        assert "place" not in screen_text(app)
        await pilot.press("plus")
        await until(pilot, "+ 4 place")
        release.set()
        await until(pilot, finished.is_set)
        await pilot.pause(0.1)
        assert "+ 4 place" in screen_text(app)


async def test_a_held_key_does_not_keep_an_old_plan_on_the_screen(tmp_path, monkeypatch):
    app, release = console_on(DemoCluster(), job_file(tmp_path)), threading.Event()

    def never_in_time(*_, **__):
        release.wait(30)
        raise planner.Stopped

    def pressed_and_blank():
        app.simulate_key("plus")
        return "planning" in screen_text(app)

    async with running(app) as pilot:
        monkeypatch.setattr(planner, "plan", never_in_time)
        await until(pilot, pressed_and_blank)
        release.set()


async def test_no_verdict_is_given_while_runs_are_being_checked(tmp_path, monkeypatch):
    release, real = threading.Event(), planner.plan

    def check(plan, draft, **_):
        release.wait(30)
        return replace(plan, checking=False, verdict="may-not-fit")

    monkeypatch.setattr(planner, "plan", lambda *a, **k: replace(real(*a, **k), checking=True))
    monkeypatch.setattr(planner, "check", check)
    async with running(console_on(DemoCluster(), job_file(tmp_path)), wait=False) as pilot:
        await until(pilot, "checking")
        assert "FIT" not in screen_text(pilot.app)
        release.set()
        await until(pilot, "MAY NOT FIT")


async def test_the_diff_masks_what_looks_sensitive_until_asked(tmp_path):
    def text(password, port):
        template = f'template {{\n destination = "f"\n data = "a\\nport {port}\\nz\\n"\n}}'
        return f'env {{ DB_PASSWORD = "{password}" }}\n{template}'

    path = job_file(tmp_path, task=text("old-secret", 1))
    app = console_on(DemoCluster(), path)
    async with running(app) as pilot:
        await pilot.press("c")
        await until(pilot, "y  Commit")
        await pilot.press("y")
        await until(pilot, "DONE")
        job_file(tmp_path, task=text("new-secret", 2))
        await pilot.press("escape", "d")
        await until(pilot, "Env.DB_PASSWORD")
        app.clear_notifications()
        await until(pilot, "EmbeddedTmpl")
        assert "port 2" not in screen_text(app)
        assert "secret" not in screen_text(app)
        await pilot.press("v")
        await until(pilot, "old-secret")
        assert "+ port 2" in screen_text(app)


async def test_a_saved_plan_is_opened_for_review_and_says_when_it_is_stale(tmp_path):
    cluster, path = DemoCluster(), str(tmp_path / "saved.plan")
    state = cluster.load()

    def scaled(count):
        run = RunJob(cluster.state.find_job("auth"))
        return Draft((edited(run, Edit(JobField("count", "app"), count), state.rules),))

    save_plan(path, cluster.identity, scaled(9), planner.preview(state, scaled(9)))
    async with running(console_on(cluster, plan_file=path), (160, 48)) as pilot:
        await until(pilot, "still holds")
        commit(cluster, scaled(1), planner.preview(state, scaled(1)))
        await until(pilot, "STALE")


async def test_the_header_shows_progress_and_then_how_fresh_the_state_is():
    release = threading.Event()

    class Slow(DemoCluster):
        def load(self, progress=None):
            progress("nodes", 250, 1000)
            release.wait(30)
            return super().load()

    cluster = Slow(read_only=True)
    async with running(console_on(cluster), wait=False) as pilot:
        await until(pilot, "nodes 250/1,000")
        release.set()
        await until(pilot, "read-only ● live")
        for status, words in (("stale", "stale since"), ("reconnecting", "reconnecting, as of")):
            cluster.freshness = Freshness(status, since=1e9)
            cluster._changed()
            await until(pilot, words)


async def test_names_that_hold_markup_and_escapes_are_shown_as_text(tmp_path):
    path = tmp_path / "[b]\x1b[31m.hcl"
    path.write_text(job_file(tmp_path).read_text().replace('"shop"', '"[/x]\\u001b]0;日本"'))
    app = console_on(DemoCluster(), path)
    async with running(app, (160, 48)) as pilot:
        for keys, awaited in (
            ("", "[b]\ufffd[31m.hcl"),
            ("+e", "Source"),
            ("", "[/x]\ufffd]0;日本"),
        ):
            await type_text(pilot, keys)
            await until(pilot, awaited)
            assert "\x1b" not in screen_text(app)
        await pilot.press("escape", "c")
        await until(pilot, "y  Commit")
        assert "\x1b" not in screen_text(app)
