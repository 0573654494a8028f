"""What actions stage, and what they refuse. `test_with_client` carries each one out."""

import pytest

from console.clusters.demo import DemoCluster
from console.clusters.records import Shortfall
from console.screens.resources.capacity import pool_capacity
from console.screens.resources.evaluations import reasons
from console.screens.resources.job_actions import dispatch_of, new_count
from console.screens.resources.node_actions import drain_of
from embedded_agent.model.draft import AddNode, DrainNode, LoseNode
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Drain
from tests.support import build
from tests.support.console import console_on, running, screen_text, until
from tests.support.scene import Recorded, Scene, troubled_state
from tests.support.views import go, press


async def test_drains_and_what_ifs_combine_in_one_draft():
    async with running(console_on(DemoCluster())) as pilot:
        workspace = pilot.app.workspace
        one, two, three = (workspace.state.find_node(f"node-{n}").id for n in (1, 2, 3))
        await go(pilot, "nodes", "node-1")
        await press(pilot, "L")
        await until(pilot, lambda: len(pilot.app.screen_stack) == 1)
        await go(pilot, "nodes", "node-2")
        await press(pilot, "A", "3", "enter")
        await until(pilot, lambda: len(workspace.draft.changes) == 2)
        await go(pilot, "nodes", "node-3")
        await press(pilot, "D", *"10m", "enter")
        await until(pilot, "drain node-3 within 10 min")
        await press(pilot, "a")
        await until(pilot, lambda: len(workspace.draft.changes) == 3)
        assert workspace.draft.changes == (
            LoseNode(one),
            AddNode(two, 3),
            DrainNode(three, Drain(600)),
        )
        await go(pilot, "nodes", "node-1")
        for staged in ("→ lose", "→ 3 more", "→ drain"):
            await until(pilot, staged)
        await press(pilot, "space", "space", "backspace")
        await until(pilot, lambda: workspace.draft.changes == (DrainNode(three, Drain(600)),))


async def test_marked_jobs_are_stopped_together_and_only_after_a_yes():
    cluster = DemoCluster()

    def stopped():
        return sorted(job.id for job in cluster.state.jobs.values() if job.stopped)

    async with running(console_on(cluster)) as pilot:
        await go(pilot, "jobs", "auth")
        await press(pilot, "space", "space", "x")
        await until(pilot, " Commit ")
        await until(pilot, "take it down")
        await press(pilot, "enter")  # which is on Cancel
        await until(pilot, "2 marked")
        assert (stopped(), pilot.app.workspace.draft.changes) == ([], ())
        await press(pilot, "x")
        await until(pilot, "take it down")
        await press(pilot, "y")
        await until(pilot, lambda: stopped() == ["auth", "cache"])
        await go(pilot, "history")
        await until(pilot, "stop auth; stop cache")


async def test_an_action_that_does_not_apply_says_why():
    class ReadOnly(Recorded):
        def write_refusal(self):
            return "this connection is read-only"

    refusals = [
        ("jobs", "db", "t", "only a stopped job can be started"),
        ("jobs", "db", "N", "db is not a periodic job"),
        ("jobs", "db", "A", "db is not a parameterized job"),
        ("jobs", "db", "P", "db has no deployment"),
        ("jobs", "ml", "P", "ml has no canaries to promote"),
        ("jobs", "ml", "l", "ml has no task whose logs could be read"),
        ("nodes", "node-2", "I", "node-2 is draining"),
        ("nodes", "node-3", "C", "no drain to cancel on node-3"),
        *(("allocs", "db.app", key, "this connection is read-only") for key in "RKs"),
    ]
    async with running(console_on(Scene(operations=ReadOnly()))) as pilot:
        for view, row, key, why in refusals:
            pilot.app.clear_notifications()
            await go(pilot, view, row)
            await until(pilot, lambda why=why: why not in screen_text(pilot.app))
            await press(pilot, key)
            await until(pilot, why)
            assert len(pilot.app.screen_stack) == 2


@pytest.mark.parametrize(
    ("typed", "count"), [("7", 7), (" +2 ", 5), ("-1", 2), ("-9", 0), ("0", 0)]
)
def test_a_count_or_a_step(typed, count):
    assert new_count(typed, 3) == count


@pytest.mark.parametrize("typed", ["", "many", "1.5", "+", "²", "9" * 5000, "50001"])
def test_what_is_no_count(typed):
    with pytest.raises(NomadtuiError, match="not a whole number"):
        new_count(typed, 3)


def test_deadlines():
    assert drain_of("") == drain_of("1h") == Drain()
    assert drain_of("ignore-system 1h 30m") == Drain(5400, ignore_system=True)
    assert (drain_of("now").deadline_s, drain_of("never").deadline_s) == (-1, 0)
    for typed in ("0", "-5m", "10", "soon"):
        with pytest.raises(NomadtuiError, match="is not a deadline"):
            drain_of(typed)


def test_a_dispatch_is_checked_before_it_is_previewed(tmp_path):
    terms = {"MetaRequired": ["day"], "MetaOptional": ["note"], "Payload": "required"}
    job = build.job("report", job={"Type": "batch", "ParameterizedJob": terms})
    (tmp_path / "small").write_bytes(b"\xff\r\n")
    (tmp_path / "large").write_bytes(b"x" * 20_000)
    launch = dispatch_of(job, f"day=mon note='a = b' @{tmp_path}/small")
    assert (launch.meta, launch.payload) == ({"day": "mon", "note": "a = b"}, b"\xff\r\n")
    for typed, why in {
        "": "requires the meta day",
        "dya=mon": 'did you mean "day"',
        "day": "neither KEY=VALUE nor @FILE",
        "day='mon": "no closing quotation",
        "day=mon": "a payload is required",
        f"day=mon @{tmp_path}/large": "larger than the 16 KiB",
        f"day=mon @{tmp_path}/none": "No such file",
    }.items():
        with pytest.raises(NomadtuiError, match=why):
            dispatch_of(job, typed)


def test_capacity_adds_up():
    state = troubled_state()
    usages = [state.usage("node-1"), state.usage("node-2")]
    cores, cpu, memory = pool_capacity("default", usages, {"node-1": Recorded().node_usage("")})
    assert (cores.total, cores.reserved, cores.booked, cores.free, cores.used) == (16, 1, 4, 11, 2)
    assert (cpu.total, cpu.booked, cpu.used) == (16_000, 6000, 2000)
    assert (memory.total, memory.booked, memory.measured, memory.nodes) == (16_384, 6656, 1, 2)


def test_the_schedulers_reasons_in_plain_words():
    assert reasons(Shortfall()) == ["no node is ready in its datacenters and pool"]
    exhausted = {"network: reserved port collision http=80": 1, "cpu": 4, "new thing": 1}
    assert reasons(Shortfall(8, {}, {"missing drivers": 2}, exhausted)) == [
        "too little CPU is free on 4 nodes",
        "the port http=80 is taken on 1 node",
        "new thing has run out on 1 node",
        "its driver is missing or unhealthy on 2 nodes",
    ]
