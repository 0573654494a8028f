"""Usage in the editor, and the right-sizing view."""

import time
from functools import partial

import pytest

from console.clusters.choice import ClusterChoice
from console.clusters.demo import DemoCluster
from console.clusters.records import TaskEvent, TaskReport, TaskState, Use
from console.contact import PrometheusContact
from console.session import readings
from embedded_agent.model.job import JobKey
from tests.support.console import (
    advised,
    console_on,
    edits_of,
    job_file,
    running,
    screen_text,
    type_text,
    until,
)
from tests.support.lab import Lab, make_job, wait_for
from tests.support.prometheus import DAY, Prometheus, labels_of, series, times

WIDE = 160, 48


class Unrecorded(DemoCluster):
    """Its tasks can be measured, and no Prometheus has done so."""

    def __init__(self):
        super().__init__(3)
        self.readings, self.reports = iter([100, 200, 600]), []

    def usage_source(self):
        return None

    def operations(self):
        return self

    def usage(self, allocation):
        return {"server": Use(next(self.readings, 300), 512)}

    def troubled_tasks(self, namespace):
        return self.reports


@pytest.fixture(autouse=True)
def quick_readings(monkeypatch):
    monkeypatch.setattr(readings, "INTERVAL_S", 0.3)
    monkeypatch.setattr(readings, "RETRY_S", 0)


async def go_to_field(pilot, name):
    form = pilot.app.screen.editor.form
    while form.current.field.name != name:
        await pilot.press("j")


def listed(app):
    return [item.key for item in app.screen.items._items if item.key]


async def test_one_key_takes_the_suggestion_under_the_cursor():
    app = console_on(DemoCluster(3), job_ids=("auth",))
    async with running(app) as pilot:
        await until(pilot, "p95 1,071 MHz 14d")
        await pilot.press("a")  # on the count, which has none
        assert not edits_of(app)
        await go_to_field(pilot, "memory")
        await until(pilot, "a takes 1280; OOM-killed")
        await pilot.press("a")
        await until(pilot, lambda: edits_of(app) == {"app/server.memory": 1280})
        await until(pilot, lambda: "a takes" not in screen_text(app))


async def test_the_view_lists_by_waste_and_by_risk_and_stages_what_is_listed():
    app = console_on(DemoCluster(3))
    async with running(app, WIDE) as pilot:
        await pilot.press("%")
        await until(pilot, "Restarts: ")
        assert "By waste" in screen_text(app) and "auth" not in listed(app)[0]
        await pilot.press("b")
        await until(pilot, "It was OOM-killed at 1024 MiB.")
        await type_text(pilot, "/auth|ingress\n")
        await until(pilot, lambda: len(listed(app)) == 2)
        await pilot.press("a")
        await until(pilot, lambda: app.screen.crumb == "Plan")
        assert [run.job.id for run in app.workspace.draft.jobs] == ["ingress", "auth"]
        await pilot.press("u")
        assert not app.workspace.draft.changes


async def test_a_suggestion_from_prometheus_edits_the_job_of_the_open_file(tmp_path):
    path = job_file(tmp_path, "cpu = 2000\n        memory = 1150")
    with Prometheus(series(labels_of("shop"), times(3 * DAY), cpu=450, rss=1000)) as server:
        app = console_on(DemoCluster(3), path, prometheus=PrometheusContact(server.address))
        async with running(app, WIDE) as pilot:
            await until(pilot, "peak 1000 MiB 3d")
            await pilot.press("%")
            await until(pilot, "2000 → 450")
            await pilot.press("enter")
            await advised(pilot)
            assert edits_of(app) == {"app/main.cpu": 450} and app.workspace.run.source


async def test_the_view_says_why_prometheus_does_not_answer():
    with Prometheus() as server:
        pass
    app = console_on(Unrecorded(), prometheus=PrometheusContact(server.address))
    async with running(app, WIDE) as pilot:
        await pilot.press("%")
        await until(pilot, "cannot be reached: connection refused")


async def test_with_no_prometheus_it_shows_its_own_readings_and_how_to_get_one():
    app = console_on(Unrecorded(), job_ids=("ingress",))
    async with running(app, WIDE) as pilot:
        await until(pilot, "peak 512 MiB")
        await go_to_field(pilot, "cpu")
        await until(pilot, "the console's own readings")
        await pilot.press("a")
        assert not edits_of(app)
        await pilot.press("%")
        await until(pilot, "pass --prometheus URL")
        await until(pilot, " s of the console's own readings")
        await until(pilot, "less than 24 h of history")


async def test_a_kill_that_only_nomad_remembers_earns_more_memory():
    cluster = Unrecorded()
    (allocation,) = cluster.load().allocations_of(JobKey("default", "ingress"))
    kill = TaskEvent("Terminated", time.time_ns(), details={"oom_killed": "true"})
    tasks = {"server": TaskState(restarts=1, events=(kill,))}
    cluster.reports = [TaskReport(allocation.id, job_id="ingress", tasks=tasks)]
    async with running(console_on(cluster, job_ids=("ingress",))) as pilot:
        await go_to_field(pilot, "memory")
        await until(pilot, "a takes 1280; OOM-killed")


async def test_use_is_read_from_a_real_client():
    with Lab() as lab:
        lab.add_client("real")
        lab.run(make_job("sleeper", CPU=10, MemoryMB=32))
        try:
            app = console_on(ClusterChoice(address=lab.address).open())
            async with running(app, WIDE) as pilot:
                app.edit_job(app.workspace.state.find_job("sleeper"))
                await until(pilot, " peak ", 90)
        finally:
            lab.api("DELETE", "/v1/job/sleeper")
            allocations = partial(lab.api, "GET", "/v1/allocations")
            wait_for(lambda: all(a["ClientStatus"] != "running" for a in allocations()), "its end")
