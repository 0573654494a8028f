"""The inventory's views and the search, on the demo. `--snapshot-update` accepts a change."""

from types import SimpleNamespace

import pytest

from console.clusters.demo import DemoCluster
from console.screens.resources.inventory.variable_actions import value_of
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.model.draft import ConfigureScheduler, Draft, PutVariable, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.variables import VariableKey
from embedded_agent.scheduler.planner import preview
from tests.support.console import console_on, running, screen_text, type_text
from tests.support.scene import NOW
from tests.support.views import body, first_cells, go, press, until

pytestmark = pytest.mark.usefixtures("quick_plans", "fixed_clock")

# From a list and a row in it: the keys to press, and a text that shows that all has arrived.
WALKS = {
    "variables": ("jobs/api", [
        ("list", [], "shared/smtp"),
        ("items", ["enter"], "signing_key"),
        ("value", ["v"], "made-up-1"),
    ]),
    "volumes": ("db-data[0]", [("list", [], "sticky"), ("claims", ["enter"], "db.db[0]")]),
    "services": ("", [("list", [], "10.0.0.")]),
    "servers": ("", [("list", [], "can be lost")]),
    "pools": ("", [("list", [], "Every node")]),
    "namespaces": ("", [("list", [], "Nightly reports")]),
    "scaling": ("api", [("list", [], "cooldown"), ("events", ["enter"], "timed out")]),
    "scheduler": ("service", [("list", [], "may evict")]),
    "search": ("", [("found", list("kafka.app[1"), "1 of ")]),
}  # fmt: skip


@pytest.fixture(autouse=True)
def demo_begins_now(monkeypatch):
    monkeypatch.setattr("console.clusters.demo.inventory.time", SimpleNamespace(time=lambda: NOW))


async def test_views(snapshot):
    async with running(console_on(DemoCluster())) as pilot:
        for view, (row, steps) in WALKS.items():
            await go(pilot, view, row)
            for name, keys, text in steps:
                await press(pilot, *keys)
                await until(pilot, text)
                await pilot.pause()
                assert body(pilot.app) == snapshot(name=f"{view} {name}")


async def test_the_search_opens_a_job_a_node_or_an_allocation_of_any_namespace():
    cluster = DemoCluster()
    (allocation,) = cluster.load().allocations_of(JobKey("analytics", "reports"))
    async with running(console_on(cluster)) as pilot:
        pilot.app.workspace.show_namespace("default")
        for typed, title in (
            ("reports", "reports"),
            ("node-1", "node-1"),
            ("10.0.0.11", "node-11"),
            (allocation.id[:8], allocation.id[:8]),
        ):
            await press(pilot, "ctrl+k")
            await type_text(pilot, f"{typed}\n")
            await until(pilot, lambda title=title: pilot.app.screen.crumb == title)


async def test_a_pool_and_a_namespace_lead_to_what_is_in_them():
    async with running(console_on(DemoCluster())) as pilot:
        await go(pilot, "namespaces", "analytics")
        await press(pilot, "enter")
        await until(pilot, lambda: first_cells(pilot.app) == ["reports", "train"])
        await go(pilot, "pools", "default")
        await press(pilot, "enter")
        await until(
            pilot, lambda: len(first_cells(pilot.app)) == len(pilot.app.workspace.state.nodes)
        )


async def test_a_staged_value_is_not_kept_on_disk(home):
    async with running(console_on(DemoCluster())) as pilot:
        workspace = pilot.app.workspace
        was, index = workspace.cluster.inventory().scheduler()
        workspace.stage(
            PutVariable(VariableKey("default", "new"), {"k": "SECRET"}),
            ConfigureScheduler(was.toggled("algorithm"), was, index),
        )
        await until(pilot, "create the variable new")
        assert "SECRET" not in screen_text(pilot.app) + repr(workspace.draft)
    (kept,) = (home / "drafts").iterdir()
    assert "configure-scheduler" in kept.read_text()
    assert "SECRET" not in kept.read_text()


async def test_read_only_refuses_before_a_value_is_asked_for():
    async with running(console_on(DemoCluster(read_only=True))) as pilot:
        await go(pilot, "variables", "smtp")
        await press(pilot, "e")
        await until(pilot, "is open read-only")


def test_a_job_is_planned_under_the_settings_that_are_staged_with_it():
    cluster = DemoCluster()
    state = cluster.load()
    db = RunJob(state.jobs[JobKey("default", "db")])
    (bigger,) = apply_settings([db], ["db/pg.cores=8", "db/pg.memory=32GiB"], state.rules)
    was, index = cluster.inventory().scheduler()
    draft = Draft((bigger,))
    assert any(each.kind == "evict" for each in preview(state, draft).actions)
    draft = draft.stage(ConfigureScheduler(was.toggled("preempt_service"), was, index))
    plan = preview(state, draft)
    assert (plan.verdict, draft.changes[1]) == ("does-not-fit", bigger)
    assert not any(each.kind == "evict" for each in plan.actions)


def test_a_value_comes_from_a_file_as_it_is_and_no_message_quotes_it(tmp_path):
    (tmp_path / "key").write_bytes("\ufeffé\r\nb\n".encode())
    assert value_of(f"@{tmp_path}/key") == "é\r\nb\n"
    assert (value_of("@@at"), value_of(" a@b ")) == ("@at", " a@b ")
    (tmp_path / "SECRET-binary").write_bytes(b"\xff")
    (tmp_path / "SECRET-large").write_bytes(b"a" * 70_000)
    for name, why in (("", "needs @@"), ("-binary", "not UTF-8"), ("-large", "64 KiB")):
        with pytest.raises(NomadtuiError, match=why) as raised:
            value_of(f"@{tmp_path}/SECRET{name}")
        assert "SECRET" not in str(raised.value)
