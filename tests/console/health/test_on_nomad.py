"""Five faults on a real server, one of them on a real client."""

import pytest

from console import api
from tests.support.cli import nomadtui
from tests.support.console import console_on, running, screen_text
from tests.support.faults import STATUSES, add_five_faults
from tests.support.lab import make_job
from tests.support.proxy import Proxy
from tests.support.tasks import cluster_of, lab_with_client
from tests.support.views import go, pick, press, until


@pytest.fixture(scope="module")
def lab():
    with lab_with_client() as lab:
        assert nomadtui("status", "--problems", "--address", lab.address).code == 0
        add_five_faults(lab)
        yield lab


def test_scripts_get_the_list(lab):
    result = nomadtui("status", "--problems", "--address", lab.address, "--format", "json")
    found = {each["name"]: each for each in result.json["problems"]}
    assert result.code == 1
    assert {name: each["status"] for name, each in found.items()} == STATUSES
    assert found["loop"]["reason"].startswith("Exit Code: 3")
    assert "too little memory is free on" in found["huge"]["reason"]
    jobs = nomadtui("status", "--address", lab.address, "--format", "json").json["jobs"]
    assert all(job["status"] == STATUSES[job["id"]] for job in jobs if job["id"] in STATUSES)
    with api.connect(address=lab.address) as nomad:
        assert [each.name for each in nomad.problems()] == list(found)
    for form in ("text", "markdown"):
        text = nomadtui("status", "--problems", "--address", lab.address, "--format", form).out
        assert "job loop: crash loop" in text


def test_its_requests_do_not_grow_with_the_jobs(lab):
    def requests():
        with Proxy(lab.address) as proxy:
            nomadtui("status", "--problems", "--address", proxy.address)
            return sum("/v1/node/" not in each.path for each in proxy.received)

    before = requests()
    for number in range(8):
        lab.run(make_job(f"idle-{number}", 0))
    assert requests() == before


async def test_every_view_agrees_and_the_crash_comes_last(lab):
    async with running(console_on(cluster_of(lab), view="overview"), (120, 30)) as pilot:
        for view in ("overview", "jobs", "deployments"):
            await go(pilot, view)
            for name in ("loop", "huge", "sick", "canary"):
                await pick(pilot, f"{name} {STATUSES[name]}")
        await go(pilot, "overview", "loop")
        await press(pilot, "l")
        await until(pilot, lambda: "serving" in screen_text(pilot.app))
        await until(pilot, lambda: pilot.app.screen.entries[-1].plain == "panic: no database")
