"""The console, opened on a folder."""

from pathlib import Path

import pytest

from console.app.console_app import ConsoleApp
from console.app.options import Launch
from console.clusters.choice import ClusterChoice
from console.proposing.repository.gathering import gather
from console.proposing.variables import Variables
from embedded_agent.jobspec.edits import apply_settings
from tests.support.console import running, screen_text, settled
from tests.support.repositories import counted_by, job, write
from tests.support.views import go, press, until

SCALING = "scaling {\n min = 1\n max = 9\n}"


@pytest.fixture
def console(run, tmp_path):
    def opened(**variables):
        choice = ClusterChoice(embedded=True, sysroot=str(tmp_path / "sysroot"))
        repository = gather(["jobs"], Variables(**variables))
        return ConsoleApp(choice.open(), Launch(choice, repository.sources, repository=repository))

    return opened


async def test_drift_follows_the_files_and_a_job_opens_as_its_file(run, console):
    write({f"jobs/{name}.nomad": job(name) for name in ("api", "web")} | {"x.nomad": job("stray")})
    run("apply", "jobs", "x.nomad", "--yes")
    app = console()
    async with running(app) as pilot:
        await until(pilot, "only in cluster")
        write({"jobs/web.nomad": job("web", 2), "jobs/bad.nomad": "job {"})
        await until(pilot, "unreadable")
        await go(pilot, "jobs", "web")
        await until(pilot, "web ▲ drifted")
        assert "stray ▲ no file" in screen_text(app)
        assert "api ▲" not in screen_text(app)

        await press(pilot, "e")
        await until(pilot, lambda: app.workspace.run)
        assert app.workspace.run.source.path == "jobs/web.nomad"
        await settled(pilot)
        await press(pilot, "c")
        await until(pilot, "Once settled")
        await press(pilot, "y")
        await until(
            pilot, lambda: [each.job.id for each in app.workspace.drift.drifted] == ["stray"]
        )


async def test_only_changed_jobs_are_staged_and_a_cut_is_loud(run, console):
    write({"jobs/auto.nomad": job("auto", group=SCALING), "jobs/same.nomad": job("same")})
    run("apply", "jobs", "--set", "auto:g.count=3", "--yes")
    write({"jobs/bad.nomad": "job {"})
    app = console()
    async with running(app, (120, 40)) as pilot:
        assert [each.job.id for each in app.workspace.draft.jobs] == ["auto"]
        await until(pilot, "Left out jobs/bad.nomad")
        await press(pilot, "c")
        await until(pilot, "A COUNT THAT NO FILE HAS SET IS CUT")


async def test_writing_a_shared_variable_names_the_other_jobs(console):
    write({"jobs/a.nomad": counted_by("a"), "jobs/b.nomad": counted_by("b"), "v.hcl": "n = 1\n"})
    app = console(var_files=("v.hcl",))
    async with running(app, (120, 40)) as pilot:
        app.workspace.stage(*apply_settings([app.workspace.run], ["g.count=2"]))
        await settled(pilot)
        await press(pilot, "ctrl+s")
        await until(pilot, "Where to write")
        await press(pilot, "enter")
        await until(pilot, "also changes, in jobs/b.nomad")
        await press(pilot, "y")
        await until(
            pilot, lambda: [run.job.total_count for run in app.workspace.draft.jobs] == [2, 2]
        )
    assert Path("v.hcl").read_text() == "n = 2\n"
