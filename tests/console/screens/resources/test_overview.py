import pytest

from console.app.launch import first_view
from console.app.options import Launch
from console.clusters.choice import ClusterChoice
from console.clusters.demo import DemoCluster
from console.clusters.embedded import EmbeddedCluster
from console.clusters.records import Use
from tests.support import scene
from tests.support.console import console_on, running, screen_text, until
from tests.support.scene import Recorded, Scene
from tests.support.views import body, go, pick, press


@pytest.mark.parametrize(
    ("cluster", "named", "view"),
    [
        (Scene, {}, "overview"),
        (DemoCluster, {}, "overview"),
        (Scene, {"job_ids": ("web",)}, ""),
        (Scene, {"sources": ("a file",)}, ""),
        (Scene, {"plan_file": "saved.json"}, ""),
        (EmbeddedCluster, {}, ""),
    ],
)
def test_it_comes_first_unless_there_is_something_to_edit(cluster, named, view):
    assert first_view(cluster(), Launch(ClusterChoice(), **named)) == view


async def test_each_problem_has_its_keys_and_leads_to_its_cause(fixed_clock):
    expected = {
        "crash": ("l logs", "Task restarting in 15s"),
        "blocked": ("w why", "the constraint ${meta.rack} = r2 fails on 1 node"),
        "awaiting": ("P promote", "running canary"),
        "draining": ("C cancel drain", "web.app[2]"),
        "down": ("I eligible", "Node registered"),
    }
    async with running(console_on(Scene(), view="overview")) as pilot:
        assert "5 Overview" in screen_text(pilot.app)
        for problem, (keys, cause) in expected.items():
            await pick(pilot, problem)
            await until(pilot, lambda keys=keys: screen_text(pilot.app).count(keys) == 2)
            await press(pilot, "enter")
            await until(pilot, cause)
            await press(pilot, "escape")
            await until(pilot, "Recent changes")
        for problem, key, words in [
            ("awaiting", "P", "promote the canaries of web"),
            ("draining", "C", "cancel the drain of node-2"),
        ]:
            await pick(pilot, problem)
            await press(pilot, key)
            await until(pilot, words)
            await press(pilot, "escape")
            await until(pilot, lambda: pilot.app.screen.is_active and not pilot.app.screen.is_modal)


async def test_a_list_measures_only_the_rows_on_screen():
    class Counting(Recorded):
        def __init__(self):
            self.asked = set()

        def usage(self, allocation):
            self.asked.add(allocation.index)
            return {"main": Use(250, 384)}

    many = [scene.allocation(100 + n, scene.DB, n, "node-1") for n in range(1, 200)]
    operations = Counting()
    cluster = Scene(scene.troubled_state().derive(allocations=many), operations)
    async with running(console_on(cluster)) as pilot:
        await go(pilot, "allocs")
        await until(pilot, lambda: body(pilot.app).count("75%") > 15)
        assert max(operations.asked) < 20
        await press(pilot, "G")
        await until(pilot, lambda: 199 in operations.asked)
        assert len(operations.asked) < 40


async def test_the_demo_has_usage_logs_and_events():
    async with running(console_on(DemoCluster(), view="overview")) as pilot:
        await until(pilot, "Out of memory; 14 restarts")
        await press(pilot, "l")
        await until(pilot, "200 in")
        await until(pilot, "FATAL out of memory")
        await go(pilot, "events", "node-13 down")
        await go(pilot, "jobs", "auth crash")
        await until(pilot, "%  ")
