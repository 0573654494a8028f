import pytest

from console.clusters.demo import DemoCluster
from console.session.advice import Advice
from embedded_agent.model.draft import JobField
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

TO_CORES, TO_MEMORY = "jj", "jjj"


async def test_plus_raises_the_count_and_the_plan_follows_through_undo_and_redo(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await until(pilot, "+ 2 place")
        await pilot.press("plus", "plus", "minus")
        await until(pilot, "+ 3 place")
        assert "2 → 3" in screen_text(app)
        assert "(edited)" in screen_text(app)
        await pilot.press("u")
        await until(pilot, "+ 4 place")
        await pilot.press("u", "u")
        await until(pilot, "+ 2 place")
        assert "(edited)" not in screen_text(app)
        await pilot.press("U")
        await until(pilot, "+ 3 place")


async def test_values_typed_in_one_burst_land_in_their_fields_and_undo_whole(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await type_text(pilot, f"{TO_MEMORY}\n2 GiB\njjj\nnvidia/gpu=1\n")
        await until(pilot, lambda: len(edits_of(app)) == 2 and not app.screen.editor.typing)
        assert edits_of(app)["app/main.memory"] == 2048
        assert edits_of(app)["app/main.devices"][0].name == "nvidia/gpu"
        await pilot.press("u")
        assert edits_of(app) == {"app/main.memory": 2048}
        await pilot.press("u")
        assert edits_of(app) == {}


async def test_a_bad_value_is_explained_under_its_field_and_the_last_good_plan_stays(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await type_text(pilot, "\n5")
        await until(pilot, "+ 5 place")
        await type_text(pilot, "x\n")
        await until(pilot, "✗")
        lines = screen_text(app).splitlines()
        count = next(number for number, line in enumerate(lines) if "count " in line)
        assert "✗" in lines[count + 1]
        assert "+ 5 place" in screen_text(app)
        await pilot.press("escape")
        await until(pilot, "+ 2 place")
        assert "✗" not in screen_text(app)
        assert not app.workspace.history.past


async def test_cores_clear_cpu(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await type_text(pilot, f"{TO_CORES}+")
        await until(pilot, "500 → 0")
        await settled(pilot)
        assert all(action.cores.bit_count() == 1 for action in app.workspace.plan.actions)


async def test_advice_is_shown_by_its_field_until_the_draft_moves(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        count = JobField("count", "app")
        app.workspace.advise(Advice({count: "≤ 987"}, lines=("Try fewer",)))
        await until(pilot, "≤ 987")
        assert "Try fewer" in screen_text(app)
        await pilot.press("plus")
        await until(pilot, "+ 3 place")
        assert "≤ 987" not in screen_text(app)
        assert "Try fewer" not in screen_text(app)


async def test_a_job_of_the_cluster_is_opened_by_name():
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await until(pilot, "No job is open")
        await type_text(pilot, "okafka\n+")
        await until(pilot, "the cluster's copy")
        await until(pilot, "+ 1 place")
        assert app.workspace.run.job.id == "kafka"


async def test_staged_changes_are_listed_and_each_can_be_removed(tmp_path):
    files = job_file(tmp_path, name="one"), job_file(tmp_path, name="two", count=5)
    app = console_on(DemoCluster(), *files)
    async with running(app) as pilot:
        await until(pilot, "+ 7 place")
        assert "Staged: 2" in screen_text(app)
        await pilot.press("tab", "j", "enter")
        await until(pilot, "two.nomad.hcl")
        await pilot.press("tab", "backspace")
        await until(pilot, "+ 2 place")
        assert "Staged" not in screen_text(app)
        assert "one.nomad.hcl" in screen_text(app)


async def test_a_missing_variable_is_asked_for_and_a_secret_one_is_not_echoed(tmp_path):
    head = 'variable "n" {\n  type = number\n  description = "How many shops"\n}\n'
    head += 'variable "password" {}\n'
    path = job_file(tmp_path, head=head, count="var.n", task="env { P = var.password }")
    app = console_on(DemoCluster(), path)
    async with running(app, wait=False) as pilot:
        await until(pilot, "How many shops")
        await type_text(pilot, "4\n")
        await until(pilot, "Variable password")
        await type_text(pilot, "hunter2")
        await until(pilot, "•••••••")
        await pilot.press("enter")
        await until(pilot, "+ 4 place")


async def test_declining_to_give_a_variable_ends_with_its_error(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path, head='variable "n" {}\n', count="var.n"))
    async with running(app, wait=False) as pilot:
        await until(pilot, "Variable n")
        await pilot.press("escape")
    assert "shop.nomad.hcl:1" in str(app.failure)
