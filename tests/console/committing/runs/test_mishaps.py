"""Runs that meet a colleague, a full disk or a stray answer at the worst moment."""

import io
import time
from types import SimpleNamespace

import pytest
from msgspec import structs

from console.api import Client
from console.cli.running import Terminal
from console.clusters.demo import DemoCluster
from console.clusters.run_support import LockValue
from console.committing.runs import journal, unfinished
from console.committing.runs.journal import HeldCount, HeldNode, RunRecord, Tally
from console.committing.runs.maintenance import emptying
from console.committing.runs.run import Run, abort_preview
from console.committing.runs.work import Work
from console.formats import encode
from embedded_agent.model.draft import ScaleGroup
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.outline import SpecsNeeded
from embedded_agent.scheduler.planner import preview
from tests.support import build
from tests.support.cli import nomadtui


@pytest.fixture
def cluster(quick_plans):
    cluster = DemoCluster()
    cluster.state = build.cluster(list(map(build.node, "abc")), build.job("lone", CPU=100))
    return cluster


def run_of(cluster, take_step):
    class Scripted(Work):
        kind = "scripted"

        def step(self, steps):
            return take_step(steps)

        def tally(self):
            return Tally()

    return Run.start(cluster, Scripted()).proceed()


def test_a_count_that_a_colleague_raised_first_is_not_put_back(cluster, monkeypatch):
    review = cluster.review

    def scale_first(draft, plan):
        if any(isinstance(each, ScaleGroup) and each.count == 2 for each in draft.changes):
            cluster.state = preview(cluster.state, draft).after
        return review(draft, plan)

    proposal = Client(cluster).maintenance(command="true", surge=True)
    monkeypatch.setattr(cluster, "review", scale_first)
    assert Client(cluster).run(proposal.work).status == "successful"
    assert [job.total_count for job in cluster.state.jobs.values()] == [2]


def test_steered_nodes_reopen_though_the_journal_cannot_be_written(cluster, monkeypatch):
    def full_disk(record):
        raise NomadtuiError("no space left")

    def step(steps):
        steps.steer(["a"])
        assert not cluster.state.nodes["a"].eligible
        monkeypatch.setattr(journal, "save", full_disk)
        return True

    record = run_of(cluster, step)
    assert (record.status, record.summary) == ("interrupted", "no space left")
    assert cluster.state.nodes["a"].eligible


def test_a_step_that_meets_an_unread_job_is_decided_again(cluster, monkeypatch):
    read = []
    monkeypatch.setattr(cluster, "read_specs", read.extend)

    def step(steps):
        if not read:
            raise SpecsNeeded(cluster.state.jobs)
        return False

    assert run_of(cluster, step).status == "successful"
    assert read == list(cluster.state.jobs)


def test_a_second_abort_from_elsewhere_sees_what_the_run_holds_now(cluster, monkeypatch):
    earlier = RunRecord(
        id=journal.new_id(), kind="maintenance", time=1.0, by="there", cluster=cluster.identity
    )
    journal.save(earlier)
    now = structs.replace(earlier, nodes={"a": HeldNode(1, unsafe=True)})
    lock = LockValue({"record": encode(now).decode()})
    monkeypatch.setattr(cluster, "run_support", lambda: SimpleNamespace(read_lock=lambda: lock))
    assert unfinished.find(cluster, earlier.id).nodes == now.nodes


@pytest.mark.parametrize(
    ("typed", "is_done"), [("\n", True), ("wait\ny\n", True), ("stop\n", False), ("no\n", False)]
)
def test_only_a_yes_says_that_a_node_is_patched(monkeypatch, typed, is_done):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert Terminal().confirm("a is drained") is is_done


@pytest.mark.parametrize(("sick", "warnings"), [(0, 1), (1, 0)])
def test_an_abort_warns_if_scaling_back_stops_the_only_healthy_instance(cluster, sick, warnings):
    key = JobKey("default", "lone")
    state = preview(cluster.state, build.draft(ScaleGroup(key, "app", 2))).after
    judged = [structs.replace(a, healthy=a.index != sick) for a in state.allocations_of(key)]
    cluster.state = state.derive(allocations=judged)
    surged = HeldCount(key, "app", 1, 2, 0)
    record = structs.replace(
        Run.start(cluster, Client(cluster).maintenance().work).record, counts=(surged,)
    )
    found = abort_preview(cluster, record)
    assert found.changes == [ScaleGroup(key, "app", 1)]
    warning = "lone.app goes down: only lone.app[1] is healthy, and it stops"
    assert found.warnings == (warning,) * warnings


def test_a_drain_that_nomad_has_overlooked_is_finished(site, proxy, monkeypatch):
    """With drains a moment apart, n1's last allocation ends while Nomad is marking n2's."""
    site.gather("web", "n1")
    site.clear(["n1", "n2"], site.allocations("web")[1:])
    site.gather("lone", "n2")
    monkeypatch.setattr(emptying, "OVERLOOKED_S", 3)
    proxy.fault = lambda request: time.sleep(0.3) if request.path.endswith("/drain") else None
    args = "maintenance", "--run", "--yes", "n1", "n2", "--exec", "true", "--timeout", "15s"
    result = nomadtui(*args, *site.flags(proxy.address))
    assert result.code == 0, result
    site.assert_as_it_was()
