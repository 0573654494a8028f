"""A developer's token: one namespace, and no right to read nodes."""

import pytest

from tests.support.cli import job_file, nomadtui
from tests.support.console import console_on, running, screen_text, until
from tests.support.lab import wait_for
from tests.support.views import go

DEVELOPER = 'namespace "other" { policy = "write" }'


def developer(site, rules=DEVELOPER):
    token = site.token(rules)["SecretID"]
    flags = "--address", site.lab.address, "--token", token, "--namespace", "other"
    return lambda *words: nomadtui(*words, *flags)


def own_job(site, folder, count=2, memory=100):
    where = f'datacenters = ["{site.name}"]'
    return job_file(folder, count=count, resources=f"memory = {memory}", job=where)


def test_it_lists_plans_applies_and_stops(each_site, tmp_path):
    site, run = each_site, developer(each_site)
    site.add_node()
    site.run(site.job())  # in a namespace that it may not see

    plan = run("plan", own_job(site, tmp_path), "--format=json")
    assert (plan.code, plan.json["verdict"]) == (1, "unverified")
    assert plan.json["headline"] == "Nomad would first place 2"
    assert ["lacks node:read" in each for each in plan.json["warnings"]] == [True]
    assert run("apply", own_job(site, tmp_path), "--yes", "--detach").code == 0
    site.lab.settle(quiet=0.1)

    status = run("status", "--format=json").json
    assert (status["nodes"], [each["id"] for each in status["jobs"]]) == ([], ["app"])
    assert {each["node"] for each in status["allocations"]} == {f"{site.name}-0"}
    same = run("plan", own_job(site, tmp_path), "--format=json")
    assert (same.code, same.json["diff"]) == (0, [])
    too_big = run("plan", own_job(site, tmp_path, memory=900_000), "--format=json")
    assert (too_big.code, too_big.json["verdict"]) == (2, "does-not-fit")
    assert "memory runs out" in too_big.json["failures"][0]["reason"]
    assert run("apply", own_job(site, tmp_path, memory=900_000), "--yes").code == 2
    assert "Nomad would first stop 2" in run("apply", "--stop", "app", "--yes").out


def test_it_compares_a_folder_scales_and_reverts(site, tmp_path):
    site.add_node()
    run, folder = developer(site), tmp_path / "jobs"
    folder.mkdir()
    where = f'datacenters = ["{site.name}"]'
    job_file(folder, resources="memory = 100", job=where, group="update { max_parallel = 0 }")
    assert run("apply", folder, "--yes", "--detach").code == 0
    site.lab.settle(quiet=0.1)
    assert (run("drift", folder).code, run("plan", folder).code) == (0, 0)
    assert "Nomad would first place 2" in run("scale", "app", "3", "--yes", "--detach").out
    site.lab.settle(quiet=0.1)
    assert "stop 2" in run("revert", "app", "0", "--yes", "--detach").out


@pytest.mark.parametrize(
    "words", ["why JOB", "headroom", "resilience", "maintenance", "plan --drain n", "snapshot OUT"]
)
def test_what_needs_nodes_names_the_right_that_is_lacking(site, tmp_path, words):
    files = {"JOB": own_job(site, tmp_path), "OUT": tmp_path / "out"}
    error = developer(site)(*(files.get(each, each) for each in words.split())).error
    assert error == "nomadtui: this needs the cluster's nodes, and the ACL token lacks node:read\n"


async def test_the_console_lists_edits_and_stays_current(site):
    site.add_node()
    site.run(site.job(2, job={"Namespace": "other"}))
    cluster = site.connect(token=site.token(DEVELOPER)["SecretID"], namespace="other")
    app = console_on(cluster, job_ids=(site.name,))
    async with running(app, (140, 40)) as pilot:
        await pilot.press("plus")
        await until(pilot, "Nomad would first place 1")
        assert "UNVERIFIED" in screen_text(app)
        assert "FITS" not in screen_text(app)
        for view in ("nodes", "fleet", "headroom", "resilience"):
            await go(pilot, view)
            await until(pilot, "node:read")
        await go(pilot, "overview")
        await until(pilot, "The nodes cannot be seen")
        await go(pilot, "allocs")
        await until(pilot, f"{site.name}-0")
        site.lab.run(site.job(suffix="-late", job={"Namespace": "other"}))
        await until(pilot, f"{site.name}-late")
        wait_for(lambda: cluster.freshness.status == "live", "freshness")
