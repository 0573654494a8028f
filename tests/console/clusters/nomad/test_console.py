"""The console itself, on a cluster that it reaches through the faulty proxy."""

import pytest
from msgspec import structs

from console.clusters.nomad import api, backoff
from tests.support.console import console_on, edits_of, running, screen_text, until
from tests.support.site import BRISK, converged


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(api, "RETRY_PAUSES_S", (0.01,))
    monkeypatch.setattr(backoff, "PATIENCE_S", 0.3)


async def test_it_says_that_it_is_stale_keeps_the_draft_and_commits_once(site, proxy):
    site.add_node()
    site.deploy(site.job(2))
    cluster = site.connect(proxy, structs.replace(BRISK, stale_s=3))
    app = console_on(cluster, job_ids=(site.name,))
    async with running(app, (140, 40)) as pilot:
        await pilot.press("plus")
        await until(pilot, "1 place")

        proxy.fault = lambda request: "silence"
        await until(pilot, "stale since")
        for fault, cause in [
            ("error page", "a proxy in front"),
            ("429", "too many requests"),
            ("500", "have no leader"),
            ("cut", "no complete answer"),
        ]:
            proxy.fault = lambda request, fault=fault: fault
            proxy.drop_connections()
            await until(pilot, lambda cause=cause: cause in cluster.freshness.detail)
            await until(pilot, "stale since")
        await pilot.press("plus")
        await until(pilot, "2 place")

        site.add_node()
        proxy.fault = lambda request: None
        await until(pilot, lambda: "● live" in screen_text(app) and "2 nodes" in screen_text(app))
        assert edits_of(app) == {"app.count": 4}

        proxy.fail_once("lost", lambda request: request.is_write)
        await pilot.press("c")
        await until(pilot, "y  Commit")
        await pilot.press("y")
        await until(pilot, lambda: not site.lab.step() and "DONE" in screen_text(app), seconds=60)
        converged(site, cluster)
    assert (len(proxy.writes), site.get()["Version"]) == (1, 1)
