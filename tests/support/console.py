"""Driving the console in tests, and reading what it shows."""

import asyncio
import time
from contextlib import asynccontextmanager
from pathlib import Path

from textual import events
from textual.keys import _character_to_key

from console.app.console_app import ConsoleApp
from console.app.options import Launch
from console.clusters.choice import ClusterChoice

EXAMPLES = Path(__file__).parents[2] / "examples"
PATIENCE_S = 30


def console_on(cluster, *job_paths, variables=None, **launch):
    """The console on a cluster, loaded or not. `launch` is the rest of `Launch`."""
    sources = ()
    if job_paths:
        from embedded_agent.jobspec.sources import load_source

        sources = tuple(load_source(str(path), variables or {}) for path in job_paths)
    return ConsoleApp(cluster, Launch(ClusterChoice(), sources, **launch))


def screen_text(app):
    """What is on the screen, dialogs and toasts included."""
    strips = app.screen._compositor.render_strips(app.size)
    return "\n".join(strip.text.rstrip() for strip in strips)


async def until(pilot, wanted, seconds=PATIENCE_S):
    """Wait for some text to be on the screen, or for a function to return something true."""
    deadline = time.monotonic() + seconds
    while True:
        await pilot.pause(0)
        if wanted() if callable(wanted) else wanted in screen_text(pilot.app):
            return
        if pilot.app.failure:
            raise pilot.app.failure
        assert time.monotonic() < deadline, f"waited for {wanted!r}:\n{screen_text(pilot.app)}"
        await asyncio.sleep(0.02)


async def settled(pilot):
    """Until the cluster is loaded, and the draft has its final plan."""
    workspace = pilot.app.workspace

    def planned():
        checking = workspace.plan and workspace.plan.checking
        return workspace.loaded and not workspace.planning and not checking

    await until(pilot, planned)
    await pilot.pause()


async def advised(pilot):
    """Until the advice beside the plan is complete too."""
    await settled(pilot)
    await until(pilot, lambda: not pilot.app.advisor.busy, 4 * PATIENCE_S)
    await pilot.pause()


@asynccontextmanager
async def running(app, size=(80, 24), *, wait=True):
    """Gives a pilot. Toasts are drawn, as they are in real use."""
    async with app.run_test(size=size, notifications=True) as pilot:
        if wait:
            await settled(pilot)
        yield pilot


def save_png(app, path):
    import resvg_py

    svg = app.export_screenshot().replace("Fira Code", "DejaVu Sans Mono")
    Path(path).write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))


async def type_text(pilot, text):
    """In one burst, as keys arrive over a slow link. A line break is Enter."""
    for character in text:
        key = "enter" if character == "\n" else _character_to_key(character)
        pilot.app.post_message(events.Key(key, None if character == "\n" else character))
    await pilot.pause()


def job_file(folder, resources="cpu = 500", *, head="", job="", count=2, task="", name="shop"):
    """A job that is new to the demo, and fits there."""
    path = folder / f"{name}.nomad.hcl"
    path.write_text(
        f'{head}job "{name}" {{\n  {job}\n  group "app" {{\n    count = {count} # how many\n'
        f'    task "main" {{\n      driver = "docker"\n      {task}\n'
        f"      resources {{\n        {resources}\n      }}\n    }}\n  }}\n}}\n"
    )
    return path


def edits_of(app):
    return {str(edit.field): edit.value for edit in app.workspace.run.edits}
