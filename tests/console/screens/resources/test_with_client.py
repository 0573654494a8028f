"""Each action, from its key to its effect, on a real server whose real client runs real tasks."""

import re
from contextlib import asynccontextmanager, suppress

import pytest

from console.screens.commit.rollout import RolloutDialog
from console.screens.resources import allocation_page
from tests.support.console import console_on, running, screen_text
from tests.support.lab import wait_for
from tests.support.tasks import (
    CLIENT,
    QUICK_UPDATE,
    cluster_of,
    lab_with_client,
    running_allocations,
    shell_job,
    wait_until_running,
)
from tests.support.views import body, go, pick, press, until


@pytest.fixture(scope="module")
def lab():
    with lab_with_client() as lab:
        yield lab


@asynccontextmanager
async def console(lab, *specs):
    for spec in specs:
        lab.run(spec)
    for spec in specs:
        if spec["Type"] == "service":
            wait_until_running(lab, spec)
            wait_for(lambda spec=spec: job_of(lab, spec["ID"])["Stable"], "stable job")
    async with running(console_on(cluster_of(lab)), (100, 24)) as pilot:
        yield pilot


def job_of(lab, job_id):
    with suppress(RuntimeError):
        return lab.api("GET", f"/v1/job/{job_id}")
    return None


async def commit(pilot, *previewed):
    """Agree to the preview once it shows, and leave the report of what followed."""
    for text in previewed:
        await until(pilot, text)
    dialog = pilot.app.screen

    def agreed():
        """It asks again if the cluster has changed meanwhile."""
        if pilot.app.screen is dialog:
            dialog.action_commit()
        return isinstance(pilot.app.screen, RolloutDialog)

    await until(pilot, agreed)
    await press(pilot, "escape")
    await until(pilot, lambda: hasattr(pilot.app.screen, "table"))


async def test_scale_stop_start_and_purge(lab):
    async with console(lab, shell_job("cycle")) as pilot:
        await go(pilot, "jobs", "cycle")
        await press(pilot, "S")
        await until(pilot, "Scale cycle.app")
        await press(pilot, "+", "1", "enter")
        await commit(pilot, "scale cycle.app from 1 to 2")
        await until(pilot, "2/2")
        await pick(pilot, "cycle running")
        await until(pilot, lambda: len(running_allocations(lab, "cycle")) == 2)
        await press(pilot, "r")
        await commit(pilot, "evaluate cycle again")
        await press(pilot, "x")
        await commit(pilot, "stop cycle")
        await pick(pilot, "cycle stopped")
        assert running_allocations(lab, "cycle") == []
        await press(pilot, "t")
        await commit(pilot, "run cycle")
        await until(pilot, lambda: len(running_allocations(lab, "cycle")) == 2)
        await press(pilot, "X")
        await commit(pilot, "purge cycle")
        assert job_of(lab, "cycle") is None
        await go(pilot, "history")
        await until(pilot, "5 rows")


async def test_a_job_is_restarted_in_turn_until_the_operator_stops_it(lab):
    update = {"Update": QUICK_UPDATE | {"MaxParallel": 2, "MinHealthyTime": 3 * 10**9}}
    async with console(lab, shell_job("turns", count=2, group=update)) as pilot:
        await go(pilot, "jobs", "turns")
        await until(pilot, lambda: not deployment_runs(pilot, "turns"))
        await press(pilot, "B")
        await until(pilot, "one at a time")
        await press(pilot, "y")
        await until(pilot, "Restart no more")
        await press(pilot, "enter")
        await until(pilot, "not committed: restart turns.app[1]")
        restarts = [a["TaskStates"]["main"]["Restarts"] for a in running_allocations(lab, "turns")]
        assert restarts[-1] == 0


def deployment_runs(pilot, name):
    return not pilot.app.workspace.state.deployments["default", name].has_ended


async def test_revert_to_a_version(lab):
    async with console(lab, shell_job("back", "echo first; exec sleep 600")) as pilot:
        lab.run(shell_job("back", "echo second; exec sleep 600"))
        await until(pilot, lambda: job_of(lab, "back")["Stable"])
        await go(pilot, "jobs", "back")
        await press(pilot, "enter", "tab", "tab")
        await until(pilot, "Config.args")
        await until(pilot, "2 rows")
        await press(pilot, "G", "V")
        await commit(pilot, "revert back to version 0", "replace")
        job = job_of(lab, "back")
        assert job["Version"] == 2
        assert "first" in job["TaskGroups"][0]["Tasks"][0]["Config"]["args"][1]


async def test_dispatch_and_a_forced_run(lab):
    terms = {"Type": "batch", "ParameterizedJob": {"MetaRequired": ["day"]}}
    cron = {"Type": "batch", "Periodic": {"Spec": "0 3 29 2 *", "SpecType": "cron"}}
    specs = (
        shell_job("report", "echo it is $NOMAD_META_day", job=terms),
        shell_job("nightly", "true", job=cron),
    )
    async with console(lab, *specs) as pilot:
        await go(pilot, "jobs", "nightly")
        await press(pilot, "N")
        await commit(pilot, "launch a run of nightly")
        await press(pilot, "enter")
        await until(pilot, "Children")
        await pick(pilot, "nightly/periodic- complete")
        await go(pilot, "jobs", "report")
        await press(pilot, "A", *"day=monday", "enter")
        await commit(pilot, "launch a run of report")
        await press(pilot, "enter")
        await until(pilot, "Children")
        await pick(pilot, "report/dispatch- complete")
        await press(pilot, "l")
        await until(pilot, "it is monday")


async def test_promote_one_deployment_and_fail_the_next(lab):
    def version(number):
        update = QUICK_UPDATE | {"Canary": 1, "AutoRevert": True}
        return shell_job("canary", f"exec sleep 60{number}", group={"Update": update})

    def statuses():
        deployments = lab.api("GET", "/v1/job/canary/deployments")
        return {each["JobVersion"]: each["Status"] for each in deployments}

    async with console(lab, version(0)) as pilot:
        lab.run(version(1))
        await go(pilot, "deployments", "canary awaiting")
        await press(pilot, "P")
        await commit(pilot, "promote the canaries of canary")
        await until(pilot, lambda: statuses()[1] == "successful")
        await pick(pilot, "canary successful")
        lab.run(version(2))
        await pick(pilot, "canary awaiting")
        await press(pilot, "F")
        await until(pilot, "Once settled")
        assert statuses()[2] == "running"
        await commit(pilot, "fail the deployment of canary, which reverts it to version 1")
        await until(pilot, lambda: (statuses()[2], statuses().get(3)) == ("failed", "successful"))
        reverted = job_of(lab, "canary")["TaskGroups"][0]["Tasks"][0]["Config"]["args"][1]
        assert reverted == "exec sleep 601"


async def test_restart_signal_and_reschedule_marked_allocations(lab):
    script = "trap 'echo reloaded' HUP; echo started; while :; do sleep 0.1 & wait; done"

    def restarts():
        return [each["TaskStates"]["main"]["Restarts"] for each in running_allocations(lab, "pair")]

    def ids():
        return {each["ID"] for each in running_allocations(lab, "pair")}

    async with console(lab, shell_job("pair", script, 2)) as pilot:
        before = ids()
        await go(pilot, "allocs", "pair.app[0]")
        await press(pilot, "space", "space", "K", *"hup", "enter")
        await commit(pilot, "send SIGHUP to pair.app[0]", "send SIGHUP to pair.app[1]")
        await press(pilot, "l")
        for each in before:
            await until(pilot, f"{each[:8]} │ reloaded")
        await press(pilot, "escape", "R")
        await commit(pilot, "restart pair.app[0]", "restart pair.app[1]")
        await until(pilot, lambda: restarts() == [1, 1])
        await press(pilot, "M")
        await commit(pilot, "reschedule pair.app[0]", "reschedule pair.app[1]")
        await until(pilot, lambda: len(ids() - before) == 2)


async def test_logs_files_stats_and_a_shell(lab, monkeypatch):
    monkeypatch.setattr(allocation_page, "SAMPLE_S", 0.5)
    script = r"""printf '\033[31mred\033[0m [b]x[/] \033]0;t\007日本語\n'; echo oops >&2
        echo hello > local/note; exec sleep 600"""
    printed = []

    def lend_terminal(app, session, where):
        session.write(b"cat local/note; exit\n")
        printed.append(b"".join(session.output()))

    monkeypatch.setattr("console.screens.resources.allocation_actions.hand_over", lend_terminal)
    async with console(lab, shell_job("talk", script)) as pilot:
        await go(pilot, "allocs", "talk.app")
        await press(pilot, "enter")
        await until(pilot, lambda: re.search(r"[▁-█] +[1-9]\d*/64", body(pilot.app)))
        await press(pilot, "l")
        await until(pilot, "│ red [b]x[/] 日本語")
        await until(pilot, "! oops")
        await press(pilot, "escape", "o")
        for name in ("local", "note"):
            await until(pilot, name)
            await pick(pilot, name)
            await press(pilot, "enter")
        await until(pilot, "│ hello")
        await press(pilot, "escape", "escape", "escape", "s")
        await until(pilot, "Run in main of talk.app[0]")
        await press(pilot, "enter")
        await until(pilot, lambda: printed)
        assert b"hello" in printed[0]


async def test_a_crash_loop_needs_attention_and_is_in_the_event_stream(lab):
    slow = {"RestartPolicy": {"Attempts": 9, "Delay": 60 * 10**9, "Interval": 3600 * 10**9}}
    async with console(lab) as pilot:
        await go(pilot, "events")
        lab.run(shell_job("loop", "exit 3", group=slow))
        await pick(pilot, "JobRegistered loop")
        await go(pilot, "overview", "restarted loop.app[0]")
        assert "Exit Code: 3; 1 restart" in screen_text(pilot.app)


async def test_eligibility_a_drain_and_its_cancelling(lab):
    def node():
        return lab.api("GET", f"/v1/node/{lab.client_id}")

    async with console(lab, shell_job("moved", count=2)) as pilot:
        await go(pilot, "nodes", CLIENT)
        await press(pilot, "I")
        await commit(pilot, f"make {CLIENT} ineligible")
        assert node()["SchedulingEligibility"] == "ineligible"
        await pick(pilot, "ineligible")
        await press(pilot, "D", *"never", "enter")
        await commit(pilot, f"drain {CLIENT} with no deadline", "DOES NOT FIT")
        # The second waits for a replacement of the first, which has nowhere to go.
        await until(pilot, lambda: len(running_allocations(lab, "moved")) == 1)
        await pick(pilot, "draining")
        await press(pilot, "C")
        await commit(pilot, f"cancel the drain of {CLIENT}")
        await until(pilot, lambda: len(running_allocations(lab, "moved")) == 2)
        assert (node()["Drain"], node()["SchedulingEligibility"]) == (False, "eligible")
