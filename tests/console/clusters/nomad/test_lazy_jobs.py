"""On a real server, requests grow with what a change touches and not with the number of jobs."""

import threading

import pytest

from console.api import connect
from console.clusters.specs import whole_state
from embedded_agent.model.draft import Draft, DrainNode, StopJob
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.planner import preview
from tests.support.cli import job_file, nomadtui
from tests.support.console import console_on, running, until
from tests.support.lab import Lab, make_job, make_node, wait_for
from tests.support.outlines import outline
from tests.support.proxy import Proxy
from tests.support.site import Site
from tests.support.views import go, pick


def is_over(deployment):
    """Its end changes its job, and a job that changes between two lists is read whole."""
    return deployment["Status"] != "running"


@pytest.fixture(scope="module")
def lab():
    """Services, one of them at a later version, and the finished children of a template."""
    with Lab() as lab:
        for name in ("a", "b"):
            lab.add_node(make_node(name))
        for number in range(6):
            lab.run(make_job(f"web-{number}"))
        lab.run(make_job("web-0", 2))
        lab.run(make_job("report", job={"Type": "batch", "ParameterizedJob": {}}))
        children = [lab.api("POST", "/v1/job/report/dispatch", {}) for _ in range(3)]
        lab.settle(quiet=0.1)
        for child in children:
            for each in lab.api("GET", f"/v1/job/{child['DispatchedJobID']}/allocations"):
                lab.report(each, "complete")
        lab.settle(quiet=0.1)
        wait_for(lambda: all(map(is_over, lab.api("GET", "/v1/deployments"))), "quiet")
        yield lab


@pytest.fixture
def proxy(lab):
    with Proxy(lab.address) as proxy:
        yield proxy


def jobs_read(proxy):
    paths = (each.path.split("/", 3) for each in proxy.received if each.method == "GET")
    return {parts[3] for parts in paths if parts[2] == "job" and "/" not in parts[3]}


def test_an_outline_says_what_the_whole_job_says(lab):
    cluster = Site(lab).connect()
    listed = cluster.load_lists()
    assert len(listed.unread(listed.jobs)) == 10
    assert dict(listed.jobs) == {
        key: outline(job) for key, job in whole_state(cluster).jobs.items()
    }
    assert cluster.state.is_same_moment(listed)


@pytest.mark.parametrize(
    ("words", "read"),
    [
        ("status", set()),
        ("plan --job web-1 --set app.count=3", {"web-1"}),
        ("plan --stop web-2", {"web-2"}),
        ("why web-3", {"web-3"}),
        ("headroom web-3", {"web-3"}),
        ("resilience", {"report", *(f"web-{number}" for number in range(6))}),
        ("maintenance", {"report", *(f"web-{number}" for number in range(6))}),
    ],
)
def test_a_command_reads_only_the_jobs_that_it_needs(proxy, words, read):
    result = nomadtui(*words.split(), "--address", proxy.address)
    assert result.code != 255, result.err
    assert jobs_read(proxy) == read


def test_a_snapshot_is_whole_and_has_the_same_status(lab, tmp_path):
    nomadtui("snapshot", tmp_path / "s", "--address", lab.address)
    live = nomadtui("status", "--format=json", "--address", lab.address).json
    saved = nomadtui("status", "--format=json", "--snapshot", tmp_path / "s").json
    assert live["jobs"] == saved["jobs"]


def test_a_scripts_state_works_with_the_pure_planner(lab):
    with connect(address=lab.address) as nomad:
        busy = next(each.node_id for each in nomad.state.allocations() if each.live)
        assert preview(nomad.state, Draft((DrainNode(busy),))).actions


def test_a_review_reads_whom_a_job_would_evict_if_it_came_alone(site, tmp_path):
    site.add_node(memory_mb=4096)
    site.run(site.job(suffix="-stopped", job={"Priority": 40}, MemoryMB=1500))
    site.run(site.job(suffix="-victim", job={"Priority": 10}, MemoryMB=1500))
    agent = job_file(tmp_path, resources="memory = 1500", job='type = "system"')
    with connect(address=site.lab.address, token=site.lab.token) as nomad:
        stop = StopJob(JobKey("default", f"{site.name}-stopped"))
        reviewed = nomad.preview(stop, nomad.load_job(agent))
    assert (reviewed.refusal, reviewed.review.disagreements) == ("", ())


async def test_the_console_lists_every_job_and_reads_one_when_it_is_opened(lab, proxy):
    app = console_on(Site(lab).connect(proxy))
    async with running(app, (140, 40)) as pilot:
        for view, shown in [
            ("overview", "Recent changes"),
            ("allocs", "web-5"),
            ("jobs", "3 runs"),
        ]:
            await go(pilot, view)
            await until(pilot, shown)
        assert jobs_read(proxy) == set()
        await pick(pilot, "web-4")
        await pilot.press("e")
        await until(pilot, lambda: app.workspace.run)
        await go(pilot, "jobs", "web-3")
        await pilot.press("enter")
        await until(pilot, "runs in")
        assert jobs_read(proxy) == {"web-3", "web-4"}
        await go(pilot, "resilience")
        await until(pilot, "safe")


@pytest.mark.parametrize(("last_key", "screen"), [("7", "Ask"), ("escape", "Listing")])
async def test_keys_wait_for_the_job_that_is_being_read(lab, proxy, last_key, screen):
    may_answer = threading.Event()
    app = console_on(Site(lab).connect(proxy))
    async with running(app, (140, 40)) as pilot:
        await go(pilot, "jobs", "web-2")
        proxy.fault = lambda request: may_answer.wait(30) and None
        await pilot.press("S", "x", last_key)  # on the list, x would stop the job
        may_answer.set()
        await until(pilot, lambda: not app.workspace.state.unread([JobKey("default", "web-2")]))
        await until(pilot, "x7" if screen == "Ask" else "web-3")
        assert type(app.screen).__name__ == screen


async def test_lists_are_drawn_while_the_nodes_are_still_being_read(lab, proxy):
    may_answer = threading.Event()

    def hold_nodes(request):
        if request.path.removeprefix("/v1/node/") in lab.nodes:
            may_answer.wait(30)

    proxy.fault = hold_nodes
    app = console_on(Site(lab).connect(proxy))
    async with running(app, (140, 40), wait=False) as pilot:
        await until(pilot, lambda: app.workspace.has_lists)
        await pilot.press("3")
        await until(pilot, "web-5")
        await until(pilot, "reading nodes")
        await pilot.press("2")
        await until(pilot, "still being read")
        may_answer.set()
        await until(pilot, "2 rows")
