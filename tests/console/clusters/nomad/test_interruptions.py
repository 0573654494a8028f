"""The journal tells the truth, whatever befalls a commit."""

import random
import signal
import subprocess
import threading

import pytest

from console.clusters.nomad import sending
from console.committing import journal
from tests.support.cli import PROGRAM, job_file, nomadtui
from tests.support.lab import wait_for
from tests.support.proxy import AFTER_PASSING_ON
from tests.support.terminal import Terminal

SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL


class Change:
    """A commit of three writes: it stops a job, and runs two."""

    def __init__(self, site, proxy, folder, tag):
        self.site, self.names = site, [f"{site.name}-{tag}{letter}" for letter in "sab"]
        site.lab.run(site.job(0, suffix=f"-{tag}s"))
        self.files = [
            job_file(folder, name, 0, job=f'datacenters = ["{site.name}"]')
            for name in self.names[1:]
        ]
        self.cluster = "--address", proxy.address, "--token", site.lab.token
        self.args = "apply", "-y", "--detach", "--stop", self.names[0], *self.files, *self.cluster
        self.words = [f"stop {self.names[0]}", *(f"run {name}" for name in self.names[1:])]

    def made(self):
        jobs = {each["ID"]: each for each in self.site.lab.api("GET", "/v1/jobs")}
        truths = jobs[self.names[0]]["Stop"], *(name in jobs for name in self.names[1:])
        return [words for words, is_made in zip(self.words, truths, strict=True) if is_made]

    def assert_true(self, done, unknown, not_done):
        assert sorted(done + unknown + not_done) == sorted(self.words)
        assert set(done) <= set(self.made()) <= set(done + unknown)

    def history(self):
        """It settles first, as any connection does."""
        latest = nomadtui("history", *self.cluster, "--format", "json").json["commits"][0]
        self.assert_true(latest["done"], latest["unknown"], latest["not_done"])
        return latest


def journaled():
    entry = journal.read(journal.saved()[0])
    return entry.status, *map(entry.changes, ("done", "unknown", "not_done"))


class Hold:
    """Holds one request of a commit in the proxy: the first write is step 0."""

    def __init__(self, proxy, step, counts=lambda request: True):
        self.reached, self._released = threading.Event(), threading.Event()
        self._proxy, self._left, self._begun = proxy, step, False
        proxy.fault = lambda request: self._fault(request) if counts(request) else None

    def _fault(self, request):
        self._begun |= request.is_write
        if not self._begun or self.reached.is_set():
            return None
        self._left -= 1
        if self._left >= 0:
            return None
        self.request = request
        self.reached.set()
        self._released.wait(60)
        return self._fate

    def release(self, arrives):
        self._fate = "lost" if arrives else "reset"
        self._released.set()


# Stop; register, read back; register, read back.
@pytest.mark.parametrize(("step", "done"), [(0, 0), (1, 1), (2, 2), (3, 2), (4, 3)])
def test_a_commit_is_killed_at_every_step_with_each_signal(site, proxy, tmp_path, step, done):
    arrivals = random.Random(step).sample([True, True, False, False], 4)
    for number, arrives in zip(SIGNALS, arrivals, strict=True):
        change, hold = Change(site, proxy, tmp_path, number.name.lower()), Hold(proxy, step)
        process = subprocess.Popen(
            [*PROGRAM, *map(str, change.args)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        assert hold.reached.wait(60)
        process.send_signal(number)
        _, said = process.communicate(timeout=60)

        in_flight = change.words[done : done + hold.request.is_write]
        rest = change.words[done + len(in_flight) :]
        assert journaled() == ("interrupted", change.words[:done], in_flight, rest)
        if number != signal.SIGKILL:
            assert process.returncode == 255
            assert all(f"Unknown: {words}." in said.decode() for words in in_flight)

        assert change.history()["unknown"] == []
        hold.release(arrives)
        if arrives and in_flight:  # after its sender has gone, and after a look for it
            wait_for(lambda: in_flight[0] in change.made(), "the late write")  # noqa: B023
        latest = change.history()
        assert (latest["status"], latest["done"]) == ("interrupted", change.made())


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_the_console_is_killed_in_the_middle_of_a_commit(site, proxy, tmp_path, number):
    change, hold = Change(site, proxy, tmp_path, ""), Hold(proxy, 1, lambda each: each.is_write)
    third = job_file(tmp_path, "third", 0)
    with Terminal(*change.files, third, *change.cluster) as terminal:
        terminal.expect("FITS")
        terminal.send("c")
        terminal.expect("Nomad's diff")
        terminal.send("y")
        wait_for(lambda: terminal.read(0.05) is None or hold.reached.is_set(), "the second write")
        terminal.process.send_signal(number)
        code = terminal.exit_code()
    hold.release(arrives=False)
    assert journaled() == ("interrupted", change.words[1:2], change.words[2:], ["run third"])
    if number != signal.SIGKILL:
        assert (code, f"Unknown: {change.words[2]}.".encode() in terminal.output) == (255, True)


@pytest.mark.parametrize("seed", range(3))
def test_a_faulty_gateway_makes_no_report_untrue(site, proxy, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(sending, "LOOK_PAUSES_S", (0, 0.02))
    chance = random.Random(seed)
    faults = [*AFTER_PASSING_ON, "lost", "cut", "reset", "500", "429", "gateway 429", None, None]
    for number in range(5):
        change = Change(site, proxy, tmp_path, number)
        proxy.fault = lambda request: chance.choice(faults) if request.is_write else None
        result = nomadtui(*change.args, "--format", "json")
        commit = result.json["commit"]
        change.assert_true(commit["done"], commit["unknown"], commit["not_done"])
        assert result.code == (0 if commit["done"] == change.words else 255)
        assert change.history()["done"] == change.made()


@pytest.mark.parametrize("fault", AFTER_PASSING_ON)
def test_a_write_that_a_gateway_passed_on_and_then_disowned_is_done(site, proxy, tmp_path, fault):
    change = Change(site, proxy, tmp_path, "")
    proxy.fault = lambda request: fault if request.is_write else None
    assert nomadtui(*change.args, "--format", "json").json["commit"]["done"] == change.words
    assert len(proxy.writes) == 3


def test_history_lists_the_journal_as_it_stands_when_the_cluster_is_away(site, proxy, tmp_path):
    change = Change(site, proxy, tmp_path, "")
    proxy.fault = lambda request: "reset" if request.is_write else None
    assert "not known whether" in nomadtui(*change.args).error
    proxy.fault = lambda request: "401"
    listed = nomadtui("history", *change.cluster, "--format", "json").json
    assert listed["commits"][0]["unknown"] == change.words[:1]
    assert [each["code"] for each in listed["notices"]] == ["cluster-unreachable"]
    proxy.fault = lambda request: None
    assert "was not made" in nomadtui("status", *change.cluster).err


def test_the_debug_log_has_each_request_and_write_and_no_secret(site, proxy, tmp_path):
    path = job_file(tmp_path, site.name, 0, task='env { KEY = "planted" }')
    command = *PROGRAM, "apply", "-y", "--detach", path, "--debug", "--token", site.lab.token
    address = proxy.address.replace("//", "//me:planted@")
    log = subprocess.run([*command, "--address", address], capture_output=True, text=True).stderr
    assert "POST /v1/jobs: 200" in log
    assert f"run {site.name}: done" in log
    assert "planted" not in log
    assert site.lab.token not in log
