import threading

import pytest

from console.clusters.local import LocalCluster
from console.clusters.protocol import Identity
from console.screens.analyses import resilience
from embedded_agent.analysis.maintenance import batches
from embedded_agent.model.draft import DrainNode, LoseNode
from tests.support import build
from tests.support.cli import job_file
from tests.support.console import advised, console_on, running, screen_text, settled, until

RACKS = {"node-1": "a", "node-2": "a", "node-3": "b", "node-4": "b"}


class Small(LocalCluster):
    title = "the test cluster"

    def __init__(self):
        super().__init__(Identity("demo", "small"))
        nodes = [
            build.node(name, reserved=(0,), memory_mb=16384, meta={"rack": rack})
            for name, rack in RACKS.items()
        ]
        jobs = build.job("search", 3, Cores=4, MemoryMB=4096), build.job("proxy", CPU=200)
        self.state = build.cluster(nodes, *jobs)

    def load(self, progress=None):
        return self.state


@pytest.fixture
def app(tmp_path):
    return console_on(Small(), job_file(tmp_path, "db", 3, "cores = 4"))


async def answered(pilot, key):
    await advised(pilot)
    await pilot.press(key)
    await until(pilot, lambda: hasattr(pilot.app.screen, "latest"))
    await pilot.pause()
    await until(pilot, lambda: not pilot.app.screen.latest.channel)
    await pilot.pause()


async def test_the_plan_says_what_would_fit_and_one_key_stages_it(app):
    async with running(app, (120, 30)) as pilot:
        await until(pilot, "It fits with cores = 3, or with count = 1, or with 2 more nodes")
        await until(pilot, "≤ 3")
        await pilot.press("f")
        await advised(pilot)
        assert app.workspace.plan.verdict == "fits"
        assert "It fits with" not in screen_text(app)
        assert [str(each.field) for each in app.workspace.run.edits] == ["g/t.cores"]
        assert "≤ 5" in screen_text(app)  # the count


async def test_a_made_up_node_is_staged_from_the_why_screen_and_cannot_be_committed(app):
    async with running(app, (120, 30)) as pilot:
        await answered(pilot, "w")
        assert "needs 4 free cores, has 3; 1 is reserved and 4 held by" in screen_text(app)
        await pilot.press("down", "down", "enter")
        await until(pilot, "suppose 2 more nodes")
        await settled(pilot)
        assert app.workspace.plan.verdict == "fits"
        await pilot.press("c")
        await until(pilot, "made-up node")


async def test_the_nodes_can_be_filtered_and_shown_in_full(app):
    async with running(app, (120, 30)) as pilot:
        await answered(pilot, "w")
        await pilot.press("slash", "!", "2", "enter")
        await until(pilot, "3 nodes")
        await pilot.press("tab", "enter")
        await until(pilot, lambda: screen_text(app).count("needs 4 free cores") >= 3)


async def test_headroom_counts_the_job_in_the_editor(app):
    async with running(app) as pilot:
        await answered(pilot, "H")
        assert "db.g   1 MORE" in screen_text(app)
        await pilot.press("enter")
        await until(pilot, "NUMA 0")


async def test_resilience_shows_what_the_draft_makes_worse_and_stages_a_loss(tmp_path):
    app = console_on(Small(), job_file(tmp_path, "db", 1, "cores = 4"))
    async with running(app, (160, 30)) as pilot:
        await answered(pilot, "L")
        assert "4 of 4 node losses would leave work unplaced" in screen_text(app)
        assert "make 4 of them worse" in screen_text(app)
        await pilot.press("b", "down", "enter")
        await until(pilot, "2 of 2 rack losses")
        await pilot.press("enter")
        await until(pilot, lambda: app.screen.crumb == "Plan")
        assert sum(isinstance(each, LoseNode) for each in app.workspace.draft.changes) == 2


async def test_resilience_shows_progress_and_escape_cancels_it(monkeypatch):
    real, cancelled = resilience.losses, threading.Event()

    def slowly(*arguments):
        found = real(*arguments)
        yield next(found)
        cancelled.wait(30)
        yield from found

    monkeypatch.setattr(resilience, "losses", slowly)
    app = console_on(Small())
    async with running(app) as pilot:
        await pilot.press("L")
        await until(pilot, "0 of 4")
        await pilot.press("escape")
        cancelled.set()
        await until(pilot, "Cancelled before the end")
        await pilot.press("r")
        await until(pilot, "Everything is placed again")


async def test_a_batch_of_a_maintenance_is_staged_as_drains():
    app = console_on(Small())
    async with running(app) as pilot:
        await answered(pilot, "D")
        assert "4 nodes can be drained in 4 batches" in screen_text(app)
        await pilot.press("down")
        await until(pilot, "once the earlier batches are back")
        await pilot.press("n", "down", "enter")
        await until(pilot, "2 nodes can be drained in 2 batches")
        await pilot.press("enter")
        await settled(pilot)
        assert [type(each) for each in app.workspace.draft.changes] == [DrainNode]


async def test_batches_are_shown_before_the_whole_answer_is_known(monkeypatch):
    seen, real = threading.Event(), batches.spare_nodes
    monkeypatch.setattr(batches, "spare_nodes", lambda *asked: seen.wait(30) and real(*asked))
    app = console_on(Small())
    async with running(app) as pilot:
        await advised(pilot)
        await pilot.press("D")
        await until(pilot, "Batch 4")
        assert "can be drained in" not in screen_text(app)
        seen.set()
        await until(pilot, "4 nodes can be drained in 4 batches")


@pytest.mark.parametrize(
    ("key", "size"),
    [("w", (80, 24)), ("H", (80, 24)), ("L", (160, 30)), ("D", (80, 24))],
    ids=["why", "headroom", "resilience", "maintenance"],
)
def test_the_look_of_each_answer(snap_compare, tmp_path, key, size):
    app = console_on(
        Small(), job_file(tmp_path, "db", *((3, "cores = 4") if key == "w" else (2, "cores = 2")))
    )

    async def before(pilot):
        await answered(pilot, key)

    assert snap_compare(app, terminal_size=size, run_before=before)
