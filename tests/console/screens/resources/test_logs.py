import queue

import pytest

from console.screens.resources import logs
from embedded_agent.model.errors import NomadtuiError
from tests.support import scene
from tests.support.console import console_on, running, until
from tests.support.scene import Recorded, Replay, Scene
from tests.support.views import body, go, press
from widgets.pager import scrollback


class Talking(Recorded):
    """Its stdout says whatever a test puts in `said`, or raises it."""

    def __init__(self):
        self.said, self.tails, self.closed = queue.Queue(), [], False

    def logs(self, allocation, task, kind, tail):
        if kind == "stderr":
            return Replay([self.stderr])
        self.tails.append(tail)
        return self

    def __iter__(self):
        for each in iter(self.said.get, None):
            if isinstance(each, Exception):
                raise each
            yield each

    def close(self):
        self.closed = True
        self.said.put(None)


@pytest.fixture
def task():
    return Talking()


@pytest.fixture
def app(task):
    return console_on(Scene(operations=task))


async def open_logs(pilot):
    await go(pilot, "allocs", "db.app")
    await press(pilot, "l")
    await until(pilot, "cannot reach db")


def numbered(first, last):
    return "".join(f"line {number}.\n" for number in range(first, last + 1)).encode()


async def test_a_pause_holds_the_text_through_a_flood(app, task, monkeypatch):
    monkeypatch.setattr(scrollback, "KEPT_LINES", 500)
    monkeypatch.setattr(logs, "BACKLOG_S", 3600)
    async with running(app) as pilot:
        await open_logs(pilot)
        task.said.put(numbered(1, 100))
        await until(pilot, "line 100.")
        await press(pilot, "p")
        await until(pilot, "paused")
        task.said.put(numbered(101, 20_000))
        await until(pilot, "paused, 19,900 new")
        assert "line 100." in body(app)
        await press(pilot, "p")
        await until(pilot, "line 20000.")
        assert len(app.screen.entries) == 500


async def test_stdout_stderr_search_and_save(app, task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running(app) as pilot:
        await open_logs(pilot)
        task.said.put(b"\x1b[31mAlpha\x1b[0m [b]x[/]\x1b]0;title\x07\nbeta\n")
        await until(pilot, "│ Alpha [b]x[/] ")
        await press(pilot, "tab")
        await until(pilot, lambda: "cannot reach db" not in body(app))
        await press(pilot, "/", *"alp", "enter", "&")
        await until(pilot, lambda: "beta" not in body(app))
        await press(pilot, "ctrl+s", "enter")
        await until(pilot, "Saved")
        await press(pilot, "escape", "tab")
        await until(pilot, lambda: "cannot reach db" in body(app) and "Alpha" not in body(app))
        await press(pilot, "escape")
        await until(pilot, lambda: task.closed)
    assert (tmp_path / "db.app-0-.log").read_text() == "│ Alpha [b]x[/]\n"


async def test_a_broken_connection_is_noted_and_taken_up_again(app, task, monkeypatch):
    monkeypatch.setattr(logs, "RECONNECT_S", 0.01)
    async with running(app) as pilot:
        await open_logs(pilot)
        for each in (b"before", NomadtuiError("it was reset"), b"after\n"):
            task.said.put(each)
        await until(pilot, "│ after")
        assert "│ before" in body(app)
        assert "[stdout: it was reset; lines written meanwhile are missing]" in body(app)
        assert task.tails == [logs.TAIL_BYTES, 0]


async def test_a_jobs_new_allocations_join_its_logs():
    cluster = Scene()
    async with running(console_on(cluster)) as pilot:
        await go(pilot, "jobs", "db")
        await press(pilot, "l")
        await until(pilot, "GET /cart")
        cluster.become(
            cluster.state.derive(allocations=[scene.allocation(9, scene.DB, 1, "node-1")])
        )
        await until(pilot, "99999999 │ GET /cart")
